import { lazy } from "react";
import { usePullStatus } from "./pull";

const PinnedPull = lazy(() => import("./PinnedPull"));

/** Spares a session that has nothing to pin the fetching of the strip's script. */
export function PullStrip() {
  const status = usePullStatus();
  return (status?.pull ?? status?.canOpen) ? <PinnedPull /> : null;
}
