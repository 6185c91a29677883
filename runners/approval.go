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

// Decide is [client.Session.Resolve] for a session that stays in its pool. It runs nothing: that pool carries on, or [Runtime.Resume] does.
func (rt *Runtime) Decide(ctx context.Context, id events.SessionID, answer client.Answer) error {
	_, err := rt.Session(id).Resolve(ctx, answer, client.Route{})
	return err
}

// errMessageArrived ends a question that must be put again, with the message.
var errMessageArrived = errors.New("a message has arrived since the question was asked")

// ask puts an approval to the task's asker, and reports whether it has been
// settled, by the asker or meanwhile by another client.
func (rt *Runtime) ask(ctx context.Context, task Task, approval projections.Approval, pool events.Pool) (bool, error) {
	for {
		settled, err := rt.askOnce(ctx, task, approval.ID, pool)
		if !errors.Is(err, errMessageArrived) {
			return settled, err
		}
	}
}

func (rt *Runtime) askOnce(ctx context.Context, task Task, id events.ApprovalID, pool events.Pool) (bool, error) {
	session := rt.Session(task.Session)
	cursor, err := history.Open(rt.store, task.Session)
	if err == nil {
		err = cmp.Or(cursor.Skip(ctx), cursor.Read(ctx, history.Hooks{}))
	}
	if err != nil {
		return true, err
	}
	approval, open := cursor.State.OpenApproval(id)
	if !open {
		return true, nil
	}
	asking, stop := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer stop(nil)
	watcher.Go(func() {
		stop(cursor.Follow(asking, history.Hooks{After: func(s *projections.State, _ events.Event) error {
			switch now, open := s.OpenApproval(id); {
			case !open:
				return client.ErrNotAwaited
			case !now.SameQuestion(approval):
				return errMessageArrived
			default:
				return nil
			}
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
