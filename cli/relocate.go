package cli

import (
	"context"

	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
)

// workspaceMove takes -C for the new place of a session's workspace.
func (a *app) workspaceMove() runners.Move {
	if a.dirFlag == nil || !a.dirFlag.Changed {
		return runners.Move{}
	}
	return runners.Move{Dir: a.dir, Trusted: a.config.Trusted()}
}

// relocate lets a session follow -C, if its workspace has been moved.
func (a *app) relocate(ctx context.Context, rt *runners.Runtime, id events.SessionID) error {
	moved, err := rt.Relocate(ctx, id, a.workspaceMove())
	if moved && !a.json {
		a.progress.Line(screen.Plain, "session %s now works in %s", id, screen.Visible(a.dir))
	}
	return err
}
