package client

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
)

// rollCallWait is how long a foreground process has to say that it still serves its session.
const rollCallWait = 300 * time.Millisecond

// Route says which pool is to run a session after an operation. With the zero value the session stays in its pool,
// except that a new run, once the foreground process has gone, goes back to the pool in which the session started.
type Route struct {
	// Pool moves the session there.
	Pool events.Pool
	// Fallback takes a session that last ran in the foreground, once that process has gone.
	Fallback events.Pool
}

// choosePool returns the pool in which a session goes on.
func (s *Session) choosePool(ctx context.Context, state *projections.State, route Route) (events.Pool, error) {
	if route.Pool != "" {
		return route.Pool, nil
	}
	if !state.Pool.IsOwn() {
		return state.Pool, nil
	}
	fallback := route.Fallback
	if fallback == "" && !state.Running() {
		origin, err := s.Origin(ctx)
		if err != nil {
			return "", err
		}
		fallback = origin.Pool
	}
	if fallback == "" || fallback == state.Pool {
		return state.Pool, nil
	}
	served, err := s.client.isServed(ctx, state.Pool)
	if err != nil || served {
		return state.Pool, err
	}
	return fallback, nil
}

// defaultPool returns the pool for a command that names none.
func (s *Session) defaultPool(ctx context.Context, verb events.Verb, origin events.SessionStarted) (events.Pool, error) {
	state, err := s.State(ctx)
	switch {
	case err != nil && verb == events.VerbCancel: // a log that cannot be read is no reason to refuse a cancel
		return origin.Pool, nil
	case err != nil:
		return "", err
	case startsRun(verb):
		return s.choosePool(ctx, state, Route{})
	default:
		return state.Pool, nil
	}
}

func startsRun(verb events.Verb) bool { return verb == events.VerbSend || verb == events.VerbResume }

// isServed reports whether a live runner takes sessions from a pool.
func (c *Client) isServed(ctx context.Context, pool events.Pool) (bool, error) {
	answers, err := c.store.AskRunners(ctx, rollCallWait)
	return slices.ContainsFunc(answers, func(data []byte) bool {
		var runner struct {
			Pool events.Pool `json:"pool"`
		}
		return json.Unmarshal(data, &runner) == nil && runner.Pool == pool
	}), err
}
