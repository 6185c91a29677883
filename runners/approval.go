package runners

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/history"
	"github.com/spool-runtime/spool/runners/client"
)

// Decide answers an approval, and returns once the answer is in the log. A second
// or unknown answer is [events.ErrInvalid]. It runs nothing: the session's pool
// carries on, or [Runtime.Resume] does. With credentials that may not write logs, it waits for a runner to record the answer.
func (rt *Runtime) Decide(ctx context.Context, id events.SessionID, answer client.Answer) error {
	session := rt.Session(id)
	command, err := session.Decide(ctx, answer, client.Options{})
	if err != nil {
		return err
	}
	if rt.store.Permit(ctx, stream.WriteLogs) != nil {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeoutCause(ctx, client.Patience, fmt.Errorf(
			"the answer is stored, but no runner has recorded it in %s: check that session %s has one", client.Patience, id))
		defer stop()
	} else if err := rt.Settle(ctx, id); err != nil {
		return err
	}
	for e, err := range session.Follow(ctx) {
		switch {
		case err != nil:
			return cmp.Or(context.Cause(ctx), err)
		case e.Cause != command:
		case e.Type() == events.TypeApprovalIgnored:
			return session.NotAwaited(ctx, answer.ID)
		default:
			return rt.settleAbove(ctx, id)
		}
	}
	return context.Cause(ctx)
}

// settleAbove passes a child's news up to the root, which would otherwise go on showing a question that has its answer.
func (rt *Runtime) settleAbove(ctx context.Context, id events.SessionID) error {
	origin, err := rt.Session(id).Origin(ctx)
	if err != nil || origin.Parent == "" {
		return err
	}
	if err := rt.Settle(ctx, origin.Parent); err != nil {
		return err
	}
	return rt.settleAbove(ctx, origin.Parent)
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
