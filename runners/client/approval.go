package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spool-runtime/spool/events"
)

// ErrNotAwaited marks an answer to an approval that is unknown, or no longer open. It comes with [events.ErrInvalid].
var ErrNotAwaited = errors.New("the approval is not open")

// Answer is the reply to an approval.
type Answer struct {
	events.ApprovalDecided
	// Always is added to the session's allow rules, if the answer counts.
	Always []events.Rule
	// Command, if set, is the id of the command that carries the answer, for [Session.Received].
	Command events.CommandID
}

// Decide answers an open approval. An answer to any other is [ErrNotAwaited].
// Of two that cross, the first to be stored counts: the log shows the other as approval.ignored.
func (s *Session) Decide(ctx context.Context, answer Answer, opts Options) (events.CommandID, error) {
	if err := answer.Validate(); err != nil {
		return "", err
	}
	opts.Settings = opts.Settings.With(events.Settings{Permissions: events.Permissions{Allow: answer.Always}})
	state, err := s.State(ctx)
	if err != nil {
		return "", err
	}
	if !state.Awaits(answer.ID) {
		return "", s.NotAwaited(ctx, answer.ID)
	}
	opts.Pool, opts.ID = cmp.Or(opts.Pool, state.Pool), cmp.Or(opts.ID, answer.Command)
	return s.command(ctx, events.Command{Verb: events.VerbDecide, Answer: &answer.ApprovalDecided}, opts)
}

// NotAwaited returns the error that says why an approval takes no answer.
func (s *Session) NotAwaited(ctx context.Context, id events.ApprovalID) error {
	why := "is not known"
	for e, err := range s.Events(ctx) {
		switch data := e.Data.(type) {
		case nil:
			return err
		case events.ApprovalRequested:
			if data.ID == id {
				why = "is no longer open"
			}
		case events.ApprovalDecided:
			if data.ID == id {
				why = fmt.Sprintf("was already %s by %s", data.Decision, e.Actor)
			}
		}
	}
	return notAwaited{events.Invalidf("approval %s of session %s %s: `spool approvals %[2]s` lists those that wait", id, s.id, why)}
}

type notAwaited struct{ error }

func (e notAwaited) Unwrap() []error { return []error{e.error, ErrNotAwaited} }
