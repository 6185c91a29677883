package runners

import (
	"context"
	"errors"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/embedded"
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
