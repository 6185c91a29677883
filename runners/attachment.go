package runners

import (
	"context"
	"errors"
	"slices"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/history"
	"github.com/spool-runtime/spool/runners/internal/inference"
)

// Attachment returns an image or a PDF that a session has or inherits, by its [events.Part.Blob].
// It gives no other blob, so a name that somebody has guessed does not open a file of a workspace.
func (rt *Runtime) Attachment(ctx context.Context, id events.SessionID, blob events.Hash) (events.Part, []byte, error) {
	var found events.Parts
	_, err := rt.fold(ctx, id, history.Hooks{Inherited: true, After: func(s *projections.State, e events.Event) error {
		s.TakeMessages()
		parts := events.PartsOf(e.Data)
		if i := slices.IndexFunc(parts, func(p events.Part) bool { return p.Blob == blob }); i >= 0 {
			found = parts[i : i+1]
			return errFound
		}
		return nil
	}})
	if err == nil {
		err = events.Invalidf("session %s has no attachment %s: give the blob of one of the parts in its events", id, blob)
	}
	if !errors.Is(err, errFound) {
		return events.Part{}, nil, err
	}
	// An imported log may give a part any type, and callers pass that on to browsers and editors.
	if err := found.Validate(); err != nil {
		return events.Part{}, nil, err
	}
	content, err := inference.LoadContent(ctx, rt.store, found, nil)
	return found[0], content[blob], err
}
