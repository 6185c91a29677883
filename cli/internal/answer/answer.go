// Package answer finds the approvals that are open, and where and how each is answered.
package answer

import (
	"context"
	"slices"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/client"
)

// Open lists each approval of the sessions once, the oldest first.
func Open(all []projections.Summary) []projections.Approval {
	busy := map[events.SessionID]bool{}
	for _, s := range all {
		busy[s.Session] = s.UnderWay()
	}
	open := []projections.Approval{}
	for _, s := range all {
		if !busy[s.Parent] { // a parent that is under way has its children's
			open = append(open, s.Approvals...)
		}
	}
	slices.SortStableFunc(open, func(a, b projections.Approval) int { return a.Time.Compare(b.Time) })
	return open
}

// Always returns the rules that "always" saves for an approval.
func Always(ctx context.Context, s *client.Session, id events.ApprovalID) ([]events.Rule, error) {
	state, err := s.State(ctx)
	if err != nil {
		return nil, err
	}
	for _, open := range state.Approvals() {
		switch {
		case open.ID != id:
		case len(open.Always) == 0:
			return nil, events.Invalidf("no allow rule would cover approval %s (%s): approve it for this once", id, open.Rule)
		default:
			return open.Always, nil
		}
	}
	return nil, s.NotAwaited(ctx, id)
}

// Taker returns a child's root if the approval has reached it, so that the whole tree learns of the answer and its rules.
func Taker(ctx context.Context, c *client.Client, s *client.Session, id events.ApprovalID) (*client.Session, error) {
	origin, err := s.Origin(ctx)
	if err != nil || origin.Parent == "" {
		return s, err
	}
	root := c.Session(origin.Root)
	if state, err := root.State(ctx); err == nil && state.Awaits(id) {
		return root, nil
	}
	return s, nil
}
