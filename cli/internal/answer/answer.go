// Package answer lists the approvals and questions that are open, and reads the answers that a person types.
package answer

import (
	"slices"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
)

// Open lists each approval of the sessions once, the oldest first.
func Open(all []projections.Summary) []projections.Approval {
	open := []projections.Approval{}
	for _, s := range topmost(all) {
		open = append(open, s.Approvals...)
	}
	slices.SortStableFunc(open, func(a, b projections.Approval) int { return a.Time.Compare(b.Time) })
	return open
}

// OpenQuestions does the same for the questions that agents have asked.
func OpenQuestions(all []projections.Summary) []projections.Wait {
	open := []projections.Wait{}
	for _, s := range topmost(all) {
		open = append(open, s.Questions()...)
	}
	slices.SortStableFunc(open, func(a, b projections.Wait) int { return a.Time.Compare(b.Time) })
	return open
}

// topmost leaves out the sessions whose parent is under way, since that has their waits too.
func topmost(all []projections.Summary) []projections.Summary {
	busy := map[events.SessionID]bool{}
	for _, s := range all {
		busy[s.Session] = s.UnderWay()
	}
	return slices.DeleteFunc(slices.Clone(all), func(s projections.Summary) bool { return busy[s.Parent] })
}
