package runners

import (
	"context"
	"errors"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/embedded"
	"github.com/spool-runtime/spool/projections"
)

// Incident is damage that was found in the embedded store's files.
type Incident = embedded.Incident

// Incidents reads all files of the embedded store, marks the sessions that have lost something, and returns
// the damage found so far. An incident is listed until its directory is deleted. An external store has none.
func (rt *Runtime) Incidents(ctx context.Context) ([]Incident, error) {
	if rt.node == nil {
		return nil, nil
	}
	return rt.node.Inspect(ctx)
}

// CancelDamaged sends a cancel to a session whose log cannot be read, not even its start, and returns the pool
// that it went to. A runner, or [Runtime.Settle], then drops the session's commands and tells its parent that it has failed.
func (rt *Runtime) CancelDamaged(ctx context.Context, id events.SessionID) (events.Pool, error) {
	letters, err := rt.store.Letters(ctx, id, 0)
	if err != nil {
		return "", err
	}
	pool := id.OwnPool()
	if len(letters) > 0 {
		pool = letters[0].Pool
	} else if origin, err := rt.Session(id).Origin(ctx); err == nil && origin.Pool != "" {
		pool = origin.Pool
	} else if err != nil && !errors.Is(err, events.ErrCorrupt) {
		return "", err
	}
	return pool, rt.store.Send(ctx, id, pool, events.Command{ID: events.NewID[events.CommandID](), Verb: events.VerbCancel, Actor: rt.Actor()})
}

// SummaryFor returns the summary of a session that is to be forked at a moment. If its log is damaged after that, it is that of the sound part.
func (rt *Runtime) SummaryFor(ctx context.Context, id events.SessionID, at Moment) (projections.Summary, error) {
	state, damage, err := rt.Session(id).SoundState(ctx)
	if err != nil {
		return projections.Summary{}, err
	}
	if damage != nil && at == (Moment{}) {
		return projections.Summary{}, damage
	}
	return state.Summary(), nil
}

// isWithin reports whether the moment lies in the sound part of a damaged log, which may be nil.
func (at Moment) isWithin(sound *projections.State) bool {
	switch {
	case sound == nil:
		return false
	case at.Turn != nil:
		return *at.Turn <= sound.Turns
	default:
		return at.Seq != 0 && at.Seq <= sound.Seq
	}
}
