package client

import (
	"context"
	"fmt"
	"sync"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
)

// TailOptions configure [Client.Tail].
type TailOptions struct {
	// Session limits the tail to one session, which need not exist yet.
	Session events.SessionID
	// FromStart includes the events that are already stored.
	FromStart bool
	// Durable names a place that is kept in the store. A tail with that name carries on from there,
	// whatever FromStart says. It misses no event, and after a kill or an error may repeat the last ones.
	Durable string
	// Ready is called once the starting point is fixed: no later event is missed.
	Ready func()
	// Damage is told of a commit that does not decode, and the tail goes on.
	// Without it, that ends the tail.
	Damage func(error)
}

// Tail passes the namespace's events to fn, one at a time, until ctx ends or fn
// fails. Each session's events come in order; sessions have none among themselves.
func (c *Client) Tail(ctx context.Context, opts TailOptions, fn func(events.Event) error) error {
	follow := stream.FollowOptions{Session: opts.Session, FromStart: opts.FromStart, Ready: opts.Ready}
	if opts.Durable != "" {
		if events.SessionID(opts.Durable).Validate() != nil {
			return events.Invalidf("%.80q cannot name a durable tail: use 1 to %d letters, digits, hyphens and underscores", opts.Durable, events.MaxIDLength)
		}
		follow.Durable = stream.Register("tail." + opts.Durable)
	}
	var mu sync.Mutex
	var failed error
	return c.store.Follow(ctx, follow, func(_ context.Context, r stream.Record) error {
		mu.Lock()
		defer mu.Unlock()
		if failed == nil && r.Damage != nil {
			if err := fmt.Errorf("session %s: %w", r.Session, r.Damage); opts.Damage != nil {
				opts.Damage(err)
			} else {
				failed = err
			}
		}
		for i := 0; i < len(r.Commit.Events) && failed == nil; i++ {
			failed = fn(r.Commit.Events[i])
		}
		return failed
	})
}
