package api

import (
	"context"
	"errors"
	"iter"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
)

var errEnough = errors.New("the reader has stopped")

// eventsAfter reads or follows a log from the last snapshot before an event, so that its end costs less than all of it.
func (s *server) eventsAfter(ctx context.Context, id events.SessionID, after uint64, read func(*stream.Log, context.Context, func(events.Commit) error) error) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		log, err := s.Runtime.Store().Log(id)
		if err == nil {
			seek(ctx, log, after)
			err = read(log, ctx, func(c events.Commit) error {
				for _, e := range c.Events {
					if e.Seq > after && !yield(e, nil) {
						return errEnough
					}
				}
				return nil
			})
		}
		if err != nil && !errors.Is(err, errEnough) {
			yield(events.Event{}, err)
		}
	}
}

// seek goes back from snapshot to snapshot. Where that fails, as in a log that has moved, the log stays at its start.
func seek(ctx context.Context, log *stream.Log, after uint64) {
	for want, later := stream.Live, stream.Position(0); after > 0 && want != 0; {
		commit, at, err := log.Get(ctx, want)
		if err != nil || at == 0 || later != 0 && at >= later {
			return
		}
		if commit.Head().Seq <= after {
			log.Seek(commit, at)
			return
		}
		want, later = stream.Position(commit.SnapshotHint), at
	}
}
