package api

import (
	"net/http"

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
		Always bool `json:"always"`
	}](c)
	yes := client.Answer{ApprovalDecided: events.ApprovalDecided{ID: events.ApprovalID(c.PathValue("approval")), Decision: events.Approved}}
	if err == nil && body.Always {
		yes.Always, err = answer.Always(c.Context(), s.Runtime.Session(c.id), yes.ID)
	}
	if err != nil {
		return err
	}
	return s.decide(c, yes)
}

func (s *server) deny(c *call) error {
	body, err := read[struct {
		Reason events.Text `json:"reason"`
	}](c)
	if err != nil {
		return err
	}
	return s.decide(c, client.Answer{ApprovalDecided: events.ApprovalDecided{ID: events.ApprovalID(c.PathValue("approval")), Decision: events.Denied, Reason: body.Reason}})
}

func (s *server) decide(c *call, given client.Answer) error {
	ctx := c.Context()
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
		if pool, moves, err = s.poolFor(ctx, taker, ""); err != nil {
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
