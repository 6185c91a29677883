package loop

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/projections/history"
)

// cancelDamaged carries out a cancel for a session whose log can record nothing more. It tells the parent that the
// session has failed, and takes the session's commands out of the inbox. With no cancel waiting, it returns the damage.
func (r *Runner) cancelDamaged(ctx context.Context, id events.SessionID, damage error) error {
	messages, err := r.store.Inbox(ctx, id, 0)
	if err != nil {
		return err
	}
	cancelled := slices.ContainsFunc(messages, func(l stream.InboxMessage) bool { return l.Command.Verb == events.VerbCancel })
	// An owner that came before the damage was found obeys the cancel itself.
	if !cancelled || r.store.Ping(ctx, id) == stream.Working {
		return damage
	}
	parent, err := r.parentOfDamaged(ctx, id, messages)
	if err == nil && parent != "" {
		err = r.reportDamage(ctx, id, parent, damage)
	}
	// The cancel goes last, so that this is done again if it is cut short.
	for _, isCancel := range []bool{false, true} {
		for _, message := range messages {
			if err == nil && isCancel == (message.Command.Verb == events.VerbCancel) {
				err = r.store.Remove(ctx, message)
			}
		}
	}
	return err
}

// parentOfDamaged asks the commands too, since the session's first commit may be gone.
func (r *Runner) parentOfDamaged(ctx context.Context, id events.SessionID, messages []stream.InboxMessage) (events.SessionID, error) {
	for _, message := range messages {
		sender, isSession := strings.CutPrefix(string(message.Command.Actor), string(events.SessionID("").Actor()))
		if isSession && message.Command.Direction != nil {
			return events.SessionID(sender), nil
		}
	}
	log, err := r.store.Log(id)
	if err != nil {
		return "", err
	}
	first, at, err := log.Get(ctx, 0)
	if at == 0 || errors.Is(err, events.ErrCorrupt) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	started, _ := first.Events[0].Data.(events.SessionStarted)
	return started.Parent, nil
}

// reportDamage sends the child's last report for it, if the parent is waiting for one.
func (r *Runner) reportDamage(ctx context.Context, id, parent events.SessionID, damage error) error {
	cursor, err := history.Open(r.store, parent)
	if err == nil {
		err = cursor.Skip(ctx)
	}
	if err == nil {
		err = cursor.Read(ctx, history.Hooks{})
	}
	if errors.Is(err, events.ErrCorrupt) {
		return nil
	} else if err != nil {
		return err
	}
	child := cursor.State.Child(id)
	if child == nil || child.Ended() {
		return nil
	}
	return r.store.Send(ctx, parent, cursor.State.Pool, events.Command{
		ID: events.CommandID(fmt.Sprintf("child-%.20s-damaged", events.Sum([]byte(id)))), Verb: events.VerbReport, Actor: r.id.Actor(),
		Report: &events.ChildReported{
			Child: id, Seq: math.MaxInt32, Heard: child.Directed, Status: events.StatusFailed, Spend: child.Report.Spend,
			Error: events.Failuref(events.CodeLogDamaged, "the agent was stopped, and what it has done is not known: %v", damage),
		},
	})
}
