package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/report"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/store"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

// lastSession stands for the newest session of the directory.
const lastSession = "last"

func (a *app) projectionsDir() string { return filepath.Join(a.config.Data, "projections") }

// query holds the projections only while ask runs, so that a slow reader of the output keeps nobody waiting.
func query[T any](ctx context.Context, a *app, rt *runners.Runtime, opts store.Options, ask func(*store.DB) (T, error)) (T, error) {
	db, err := store.Dial(ctx, a.projectionsDir(), rt.Store(), opts)
	if err != nil {
		var none T
		return none, err
	}
	answer, err := ask(db)
	return answer, errors.Join(err, db.Close())
}

func (a *app) sessions(ctx context.Context, rt *runners.Runtime) ([]projections.Summary, error) {
	return query(ctx, a, rt, store.Options{}, (*store.DB).Sessions)
}

// rootSessions returns the agents and workflows that no other session has started.
func (a *app) rootSessions(ctx context.Context, rt *runners.Runtime) ([]projections.Summary, error) {
	all, err := a.sessions(ctx, rt)
	return slices.DeleteFunc(all, func(s projections.Summary) bool { return s.Parent != "" || s.Kind.PullsData() }), err
}

// sessionID reads a session's id from the command line.
func (a *app) sessionID(ctx context.Context, rt *runners.Runtime, arg string) (events.SessionID, error) {
	if id := events.SessionID(arg); id != lastSession {
		return id, id.Validate()
	}
	all, err := a.rootSessions(ctx, rt)
	if err != nil {
		return "", err
	}
	for _, s := range all {
		if a.startedHere(ctx, rt, s) {
			return s.Session, nil
		}
	}
	return "", fmt.Errorf("%w: none has run in %s", client.ErrNotFound, a.dir)
}

// startedHere reports whether a session works in this directory, or in a worktree of it.
func (a *app) startedHere(ctx context.Context, rt *runners.Runtime, s projections.Summary) bool {
	// A worktree is named for its session, so the others' logs need not be read.
	if here := string(s.Workspace) == a.dir; here || !strings.Contains(string(s.Workspace), "/"+string(s.Session)) {
		return here
	}
	origin, err := rt.Session(s.Session).Origin(ctx)
	return err == nil && projectOf(origin) == a.dir
}

// knownSession is sessionID for a session that must exist.
func (a *app) knownSession(ctx context.Context, rt *runners.Runtime, arg string) (events.SessionID, error) {
	id, err := a.sessionID(ctx, rt, arg)
	if err == nil {
		_, err = rt.Session(id).Origin(ctx)
	}
	return id, err
}

// withSession is withRuntime for a command whose first argument is a session.
func (a *app) withSession(act func(ctx context.Context, rt *runners.Runtime, s *client.Session, args []string) error) func(*cobra.Command, []string) error {
	return a.withRuntime(func(ctx context.Context, rt *runners.Runtime, args []string) error {
		id, err := a.sessionID(ctx, rt, args[0])
		if err != nil {
			return err
		}
		return act(ctx, rt, rt.Session(id), args[1:])
	})
}

// querySession returns a session's summary and rows. A session whose first
// prompt is still in the inbox has a summary and no rows.
func querySession[T any](ctx context.Context, a *app, rt *runners.Runtime, s *client.Session,
	ask func(*store.DB, events.SessionID) ([]T, error),
) (summary projections.Summary, rows []T, err error) {
	var found bool
	rows, err = query(ctx, a, rt, store.Options{}, func(db *store.DB) (_ []T, err error) {
		summary, found, err = db.Session(s.ID())
		if !found {
			return nil, err
		}
		return ask(db, s.ID())
	})
	if err == nil && !found {
		summary, err = s.Summary(ctx)
	}
	return summary, rows, err
}

// damaged fails a command that could show only the sound part of a session.
func damaged(s projections.Summary, inJSON bool) error {
	if s.Damage == "" {
		return nil
	}
	return &exitError{status: exitFailed, code: report.Damaged, inJSON: inJSON,
		message: fmt.Sprintf("session %s is shown up to event %d only (%s): %s", s.Session, s.Events, s.Damage, report.WayOutOfDamage)}
}
