package stream

import (
	"context"
	"fmt"

	"github.com/spool-runtime/spool/events"
)

// Backlog counts the commands of a pool that are still in the inbox.
type Backlog struct {
	// Waiting have never been delivered. Taken are in a runner's hands, or have been given back.
	Waiting, Taken uint64
}

// Backlog makes one attempt. It fails for a pool that no runner has ever joined.
func (s *Store) Backlog(ctx context.Context, pool events.Pool) (Backlog, error) {
	attempt, cancel := s.attempt(ctx, firstTimeout)
	defer cancel()
	consumer, err := s.inbox.Consumer(attempt, fmt.Sprintf("%s+%s+%s", Commands, s.namespace, pool))
	if err != nil {
		return Backlog{}, err
	}
	info := consumer.CachedInfo()
	return Backlog{Waiting: info.NumPending, Taken: uint64(info.NumAckPending)}, nil
}
