package timeline

import "github.com/spool-runtime/spool/events"

// warnings finds each of the prompt's warnings once, hooks that failed, and changes that no rewind can take back.
type warnings struct {
	seen map[events.Text]bool
	// undone says that if the open checkpoint fails, its changes are put back.
	undone bool
}

func (w *warnings) apply(e events.Event) (texts []string) {
	switch data := e.Data.(type) {
	case events.PromptBuilt:
		if w.seen == nil {
			w.seen = map[events.Text]bool{}
		}
		for _, warning := range data.Warnings {
			if !w.seen[warning] {
				w.seen[warning] = true
				texts = append(texts, string(warning))
			}
		}
	case events.HookFinished:
		return hookFailures(data)
	case events.CheckpointPrepared:
		w.undone = data.Tracking != events.TrackTree
	case events.CheckpointCompensating:
		w.undone = true
	case events.CheckpointFailed:
		if len(data.Left) > 0 {
			return []string{"a change failed half-way, and no rewind covers what is left of it: check " + Paths(data.Left)}
		}
		if !w.undone && data.Error.Code != events.CodeCheckpointCut {
			return []string{"a call has no checkpoint: " + string(data.Error.Message)}
		}
	}
	return texts
}
