package cli

import (
	"context"

	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
)

// relocate takes -C for the new place of a session's workspace, if that is gone.
func (a *app) relocate(ctx context.Context, rt *runners.Runtime, id events.SessionID) error {
	if a.dirFlag == nil || !a.dirFlag.Changed {
		return nil
	}
	moved, err := rt.Relocate(ctx, id, a.dir)
	if moved && !a.json {
		a.progress.Line(screen.Plain, "session %s now works in %s", id, screen.Visible(a.dir))
	}
	return err
}
