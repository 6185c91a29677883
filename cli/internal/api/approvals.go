package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/spool-runtime/spool/cli/internal/answer"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/store"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

func (s *server) listApprovals(c *call) error {
	all, err := view(c.Context(), s, (*store.DB).Sessions)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, struct {
		Approvals []projections.Approval `json:"approvals"`
	}{answer.Open(all)})
}

func (s *server) approve(c *call) error {
	body, err := read[struct {
		keyed
		Always bool `json:"always"`
	}](c)
	if err != nil {
		return err
	}
	return s.decide(c, body.keyed, events.ApprovalDecided{Decision: events.Approved}, body.Always)
}

func (s *server) deny(c *call) error {
	body, err := read[struct {
		keyed
		Reason events.Text `json:"reason"`
	}](c)
	if err != nil {
		return err
	}
	return s.decide(c, body.keyed, events.ApprovalDecided{Decision: events.Denied, Reason: body.Reason}, false)
}

func (s *server) decide(c *call, key keyed, decision events.ApprovalDecided, always bool) error {
	ctx := c.Context()
	decision.ID = events.ApprovalID(c.PathValue("approval"))
	given := client.Answer{ApprovalDecided: decision, Command: key.command(fmt.Sprintf("%s %s ", decision.Decision, decision.ID))}
	repeat, err := s.answeredBefore(c, given)
	if err != nil {
		return err
	}
	if repeat {
		return s.replySession(c, http.StatusOK, c.id)
	}
	if always {
		if given.Always, err = answer.Always(ctx, s.Runtime.Session(c.id), given.ID); err != nil {
			return err
		}
	}
	rt, err := s.acting(c)
	if err != nil {
		return err
	}
	taker, err := answer.Taker(ctx, rt.Client, rt.Session(c.id), given.ID)
	if err != nil {
		return err
	}
	// A terminal's session would otherwise stand still until somebody resumed it.
	pool, moves := s.Pool, false
	if s.Runs {
		state, err := taker.State(ctx)
		if err != nil {
			return err
		}
		if pool, moves, err = s.poolFor(ctx, state, ""); err != nil {
			return err
		}
	}
	if err = rt.Decide(ctx, taker.ID(), given); err == nil && moves {
		err = rt.Resubmit(ctx, runners.Task{Session: taker.ID()}, pool)
	}
	if err != nil {
		return err
	}
	return s.replySession(c, http.StatusOK, c.id)
}

// answeredBefore reports whether the same request has settled the approval. A child's answer may have gone to its root.
func (s *server) answeredBefore(c *call, given client.Answer) (bool, error) {
	if given.Command == "" {
		return false, nil
	}
	origin, err := s.Runtime.Session(c.id).Origin(c.Context())
	if err != nil {
		return false, err
	}
	for _, id := range slices.Compact([]events.SessionID{c.id, cmp.Or(origin.Root, c.id)}) {
		received, err := s.repeated(c, id, given.Command)
		if err != nil {
			return false, err
		}
		if received {
			return true, counted(c.Context(), s.Runtime.Session(id), given)
		}
	}
	return false, nil
}

// counted refuses an answer that another one had overtaken, as its first request was refused.
func counted(ctx context.Context, session *client.Session, given client.Answer) error {
	for e, err := range session.Events(ctx) {
		if err != nil {
			return err
		}
		if e.Cause == given.Command && e.Type() == events.TypeApprovalIgnored {
			return session.NotAwaited(ctx, given.ID)
		}
	}
	return nil
}
