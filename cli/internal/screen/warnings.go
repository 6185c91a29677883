package screen

import (
	"github.com/spool-runtime/spool/events"
)

// Warnings returns a reader of events that reports what the user must know, whatever a view leaves out:
// each of the prompt's warnings once, hooks that failed, and changes that no rewind can take back.
func Warnings(warn func(string)) func(events.Event) {
	seen := map[events.Text]bool{}
	// undone says that if the open checkpoint fails, its changes are put back.
	var undone bool
	return func(e events.Event) {
		switch data := e.Data.(type) {
		case events.PromptBuilt:
			for _, warning := range data.Warnings {
				if !seen[warning] {
					seen[warning] = true
					warn(string(warning))
				}
			}
		case events.HookFinished:
			for _, failure := range HookFailures(data) {
				warn(failure)
			}
		case events.CheckpointPrepared:
			undone = data.Tracking != events.TrackTree
		case events.CheckpointCompensating:
			undone = true
		case events.CheckpointFailed:
			if len(data.Left) > 0 {
				warn("a change failed half-way, and no rewind covers what is left of it: check " + Paths(data.Left))
			} else if !undone && data.Error.Code != events.CodeCheckpointCut {
				warn("a call has no checkpoint: " + string(data.Error.Message))
			}
		}
	}
}
