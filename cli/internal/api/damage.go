package api

import (
	"context"
	"errors"
	"net/http"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/store"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

// cancelDamaged stops a session whose log cannot record that.
func (s *server) cancelDamaged(c *call, rt *runners.Runtime) error {
	all, err := view(c.Context(), s, (*store.DB).Sessions)
	if err != nil {
		return err
	}
	ctx, stop := context.WithTimeout(c.Context(), client.Patience)
	defer stop()
	if err := stopDamaged(ctx, rt, c.id, all); err != nil {
		return err
	}
	return s.replySession(c, http.StatusOK, c.id)
}

// stopDamaged stops the children one by one, since their parent cannot tell them.
// It ignores a failure to settle: the cancel is stored, and a runner carries it out.
func stopDamaged(ctx context.Context, rt *runners.Runtime, id events.SessionID, all []projections.Summary) error {
	var faults error
	for _, child := range all {
		switch {
		case child.Parent != id:
		case child.Damage != "":
			faults = errors.Join(faults, stopDamaged(ctx, rt, child.Session, all))
		case child.UnderWay():
			_, err := rt.Session(child.Session).Cancel(ctx, client.Options{})
			faults = errors.Join(faults, err)
			_ = rt.Settle(ctx, child.Session)
		}
	}
	_, err := rt.CancelDamaged(ctx, id)
	_ = rt.Settle(ctx, id)
	return errors.Join(faults, err)
}
