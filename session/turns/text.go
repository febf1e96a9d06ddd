package turns

import (
	"strings"
	"time"
	"unicode/utf16"

	"shipit/session/agent"
	"shipit/shared/protocol"
	"shipit/shared/protocol/workerapi"
)

const (
	// saveEvery is how much of a text in flight a crash can cost.
	saveEvery = time.Second
	// sendEvery is the least time between two deltas. A page draws no more often, and pays for each frame.
	sendEvery = 25 * time.Millisecond
)

// flight is the text that is being streamed.
type flight struct {
	key   string
	voice agent.Voice
	text  strings.Builder
	// sent and units are how much of the text has gone out, in bytes and in UTF-16.
	sent, units      int
	sentAt           time.Time
	sendDue, saveDue bool
}

// unsent returns the text that has yet to go out, which from now on counts as sent.
func (f *flight) unsent() protocol.Delta {
	delta := protocol.Delta{EntryID: f.key, Offset: f.units, Text: f.text.String()[f.sent:]}
	f.sent, f.sentAt = f.text.Len(), time.Now()
	for _, char := range delta.Text {
		f.units += utf16.RuneLen(char)
	}
	return delta
}

func (r *record) emitText(key string, voice agent.Voice, entry protocol.AssistantEntry) {
	if voice == agent.Reasoning {
		r.emit(workerapi.Event{Key: key, Thinking: (*protocol.ThinkingEntry)(&entry)})
	} else {
		r.emit(workerapi.Event{Key: key, Assistant: &entry})
	}
}

func (r *record) stream(voice agent.Voice, delta string) {
	r.with(func() {
		if delta == "" {
			return
		}
		if r.flight != nil && r.flight.voice != voice {
			r.land()
		}
		if r.flight == nil {
			r.flight = &flight{key: r.newKey("text"), voice: voice}
			r.flight.text.WriteString(delta)
			r.emitText(r.flight.key, voice, protocol.AssistantEntry{Text: r.flight.unsent().Text, Streaming: true})
			return
		}
		f := r.flight
		f.text.WriteString(delta)
		if wait := sendEvery - time.Since(f.sentAt); wait > 0 {
			r.later(f, &f.sendDue, wait, r.sendDelta)
		} else {
			r.sendDelta()
		}
		r.later(f, &f.saveDue, saveEvery, r.save)
	})
}

// later runs do after a wait, unless that is due already or the text lands first.
func (r *record) later(f *flight, due *bool, wait time.Duration, do func()) {
	if *due {
		return
	}
	*due = true
	time.AfterFunc(wait, func() {
		r.with(func() {
			if *due = false; r.flight == f {
				do()
			}
		})
	})
}

func (r *record) sendDelta() {
	if r.flight.sent < r.flight.text.Len() {
		r.log.Send(workerapi.Event{TurnID: r.turnID, Delta: new(r.flight.unsent())})
	}
}

func (r *record) save() {
	r.sendDelta()
	r.emitText(r.flight.key, r.flight.voice, protocol.AssistantEntry{Text: r.flight.text.String(), Streaming: true})
}

// land completes the text in flight as it stands.
func (r *record) land() {
	if r.flight != nil {
		r.landAs(r.flight.text.String())
	}
}

func (r *record) landAs(text string) {
	r.emitText(r.flight.key, r.flight.voice, protocol.AssistantEntry{Text: text})
	r.flight = nil
}

func (r *record) say(voice agent.Voice, text, parent string) {
	r.with(func() {
		switch {
		case strings.TrimSpace(text) == "":
		case parent == "" && r.flight != nil && r.flight.voice == voice:
			r.landAs(text)
		default:
			r.emitText(r.newKey("text"), voice, protocol.AssistantEntry{Text: text, ParentID: parent})
		}
	})
}
