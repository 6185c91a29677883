package runners

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/history"
	"github.com/spool-runtime/spool/runners/client"
)

// Decide answers an approval, and returns once the answer is in the log. A second
// or unknown answer is [events.ErrInvalid]. It runs nothing: the session's pool
// carries on, or [Runtime.Resume] does.
func (rt *Runtime) Decide(ctx context.Context, id events.SessionID, answer client.Answer) error {
	session := rt.Session(id)
	command, err := session.Decide(ctx, answer, client.Options{})
	if err == nil {
		err = rt.Settle(ctx, id)
	}
	if err != nil {
		return err
	}
	for e, err := range session.Follow(ctx) {
		switch {
		case err != nil:
			return err
		case e.Cause != command:
		case e.Type() == events.TypeApprovalIgnored:
			return session.NotAwaited(ctx, answer.ID)
		default:
			return nil
		}
	}
	return ctx.Err()
}

// ask puts an approval to the task's asker, and reports whether it has been
// settled, by the asker or meanwhile by another client.
func (rt *Runtime) ask(ctx context.Context, task Task, approval projections.Approval, pool events.Pool) (bool, error) {
	session := rt.Session(task.Session)
	cursor, err := history.Open(rt.store, task.Session)
	if err == nil {
		err = cmp.Or(cursor.Skip(ctx), cursor.Read(ctx, history.Hooks{}))
	}
	if err != nil || !cursor.State.Awaits(approval.ID) {
		return true, err
	}
	asking, stop := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer stop(nil)
	watcher.Go(func() {
		stop(cursor.Follow(asking, history.Hooks{After: func(s *projections.State, _ events.Event) error {
			if !s.Awaits(approval.ID) {
				return client.ErrNotAwaited
			}
			return nil
		}}))
	})
	answer, err := task.Ask(asking, approval)
	switch answer.ID = approval.ID; {
	case asking.Err() != nil:
		err = context.Cause(asking)
	case errors.Is(err, context.Canceled):
		_, err = session.Cancel(ctx, client.Options{Pool: pool})
	case err != nil:
		return false, nil
	default:
		_, err = session.Decide(ctx, answer, client.Options{Pool: pool})
	}
	if errors.Is(err, client.ErrNotAwaited) {
		err = nil
	}
	return true, err
}
