package cli

import (
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
)

// withWarnings reports what the user must know, whatever the view leaves out:
// each of the prompt's warnings once, hooks that failed, and changes that no rewind can take back.
func (a *app) withWarnings(next func(events.Event)) func(events.Event) {
	seen := map[events.Text]bool{}
	// undone says that if the open checkpoint fails, its changes are put back.
	var undone bool
	return func(e events.Event) {
		next(e)
		switch data := e.Data.(type) {
		case events.PromptBuilt:
			for _, warning := range data.Warnings {
				if !seen[warning] {
					seen[warning] = true
					a.warn(string(warning))
				}
			}
		case events.HookFinished:
			for _, failure := range screen.HookFailures(data) {
				a.warn(failure)
			}
		case events.CheckpointPrepared:
			undone = data.Tracking != events.TrackTree
		case events.CheckpointCompensating:
			undone = true
		case events.CheckpointFailed:
			if len(data.Left) > 0 {
				a.warn("a change failed half-way, and no rewind covers what is left of it: check " + screen.Paths(data.Left))
			} else if !undone && data.Error.Code != events.CodeCheckpointCut {
				a.warn("a call has no checkpoint: " + string(data.Error.Message))
			}
		}
	}
}
