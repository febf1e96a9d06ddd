import { lazy, type ComponentType } from "react";
import type { Repo, Session } from "@/api/protocol.gen";
import type { EntryOf } from "@/api/transcript";
import { PullStrip } from "@/features/pulls/PullStrip";
import { ShareButton } from "@/features/sharing/ShareButton";

// Places in the frame that features fill. Each component renders nothing when it has nothing to say, and is loaded
// with lazy() unless it is tiny.

/** Strips pinned over the chat. */
export const pinned: ComponentType[] = [PullStrip];

/** Controls in a session's header. */
export const sessionHeader: ComponentType[] = [ShareButton];

/** MenuItems in the menu of the open session. */
export const sessionMenu: ComponentType<{ session: Session }>[] = [lazy(() => import("@/features/branch/BranchItems"))];

/** Small buttons on the line that closes a turn. */
export const turnActions: ComponentType<{ entry: EntryOf<"turn"> }>[] = [
  lazy(() => import("@/features/branch/TurnMenu")),
];

/** Sections of a repository's settings. */
export const repoSettings: ComponentType<{ repo: Repo }>[] = [
  lazy(() => import("@/features/secrets/RepoSecrets")),
  lazy(() => import("@/features/egress/RepoNetwork")),
  lazy(() => import("@/features/forges/RepoForge")),
];

/** Ways to find a repository, under the field for its address. Query is what that field holds. */
export const repoPickers: ComponentType<{ query: string; onPick: (url: string) => void }>[] = [
  lazy(() => import("@/features/forges/RepoPicker")),
];

/** Ways to pay for a model other than an API key, in the first run and under Accounts. */
export const accountMethods: ComponentType<{ onDone?: () => void }>[] = [lazy(() => import("@/features/agents/Plans"))];
