package retention

import (
	"context"
	"errors"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/runners/client"
)

// Hold records an [events.HoldPlaced] or an [events.HoldReleased], unless that would change nothing.
// It needs no runner. An owner takes it as it takes any event that another has appended.
func (k Keeper) Hold(ctx context.Context, id events.SessionID, change events.Payload) error {
	state, err := client.New(k.Store, client.Config{Actor: k.Actor}).Session(id).State(ctx)
	switch {
	case err != nil:
		return err
	case state.Seq == 0:
		return events.Invalidf("session %s has no log until a runner takes it: hold it then", id)
	case state.Retention.Held == (change.Type() == events.TypeHoldPlaced):
		return nil
	}
	log, err := k.Store.Log(id)
	if err != nil {
		return err
	}
	for {
		if err = log.SeekEnd(ctx); err == nil {
			err = log.Note(ctx, k.Actor, 0, change)
		}
		if !errors.Is(err, stream.ErrConflict) {
			return err
		}
	}
}
