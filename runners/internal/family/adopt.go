package family

import (
	"context"
	"slices"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/history"
)

// Conflict says why a portable child's changes were not applied, if they were not.
func Conflict(c projections.Child) *events.Failure {
	if len(c.Conflict) == 0 {
		return nil
	}
	const named = 20
	return events.Failuref(events.CodeConflict,
		"none of the changes of session %s were applied, because these paths have changed meanwhile or could not be stored: %q. `spool diff %[1]s` has its patch",
		c.Child, c.Conflict[:min(len(c.Conflict), named)])
}

// Changes returns what ended children, and all below them, have changed in the workspace that they share.
func Changes(ctx context.Context, store *stream.Store, children []events.SessionID) ([]events.Change, error) {
	var ledgers []*projections.Ledger
	for queue := slices.Clone(children); len(queue) > 0; queue = queue[1:] {
		ledger, _, err := history.Ledger(ctx, store, queue[0])
		if err != nil {
			return nil, err
		}
		queue, ledgers = append(queue, ledger.Adopted...), append(ledgers, ledger)
	}
	return projections.Joined(ledgers), nil
}
