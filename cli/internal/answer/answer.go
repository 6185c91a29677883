// Package answer lists the approvals that are open, and reads the answers that a person types.
package answer

import (
	"slices"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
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
