package retention

import (
	"context"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
)

// damagedLog is a log that cannot be folded, with a cursor at its very end.
type damagedLog struct {
	*stream.Log
	id events.SessionID
	// held goes by the holds that can still be read.
	held bool
	// baselines names the states of the workspace that its calls began with.
	baselines []string
}

func salvage(ctx context.Context, store *stream.Store, id events.SessionID) (damagedLog, error) {
	log, err := store.Log(id)
	if err != nil {
		return damagedLog{}, err
	}
	damaged := damagedLog{Log: log, id: id}
	err = log.Salvage(ctx, func(commit events.Commit) {
		for _, e := range commit.Events {
			switch data := e.Data.(type) {
			case events.HoldPlaced:
				damaged.held = true
			case events.HoldReleased:
				damaged.held = false
			case events.CheckpointPrepared:
				damaged.baselines = append(damaged.baselines, data.Baseline)
			}
		}
	})
	return damaged, err
}

// removable returns why the session cannot be erased now, or nil. No runner can take it, so
// whatever its log says, it is running only if an owner that came before the damage still answers.
func (d damagedLog) removable(ctx context.Context, store *stream.Store) error {
	switch {
	case d.held:
		return heldFailure(d.id)
	case store.Ping(ctx, d.id) == stream.Working:
		return events.Failuref(events.CodeSessionRunning, "session %s is running: wait for it, or stop it with `spool cancel %[1]s`", d.id)
	default:
		return nil
	}
}
