package stream

import (
	"context"
	"fmt"
	"time"

	"github.com/spool-runtime/spool/events"
)

// Erased reports whether the cursor is after a tombstone.
func (l *Log) Erased() bool { return l.erased }

// Note appends one event on behalf of somebody who is no runner.
func (l *Log) Note(ctx context.Context, actor events.Actor, fence events.Fence, data events.Payload) error {
	return l.Append(ctx, events.NewID[events.RunnerID](), fence, []events.Event{{Time: time.Now(), Actor: actor, Data: data}})
}

// Purge removes all that the streams hold of a session that has a tombstone, but for that and its blobs.
// The commits go last, so that a log of one commit means that the rest is done. [Store.Scrub] sees to the files.
func (s *Store) Purge(ctx context.Context, id events.SessionID) error {
	return s.purgeSession(ctx, id, s.purgeContent)
}

// PurgeOnly is [Store.Purge] that has an external server overwrite nothing.
func (s *Store) PurgeOnly(ctx context.Context, id events.SessionID) error {
	return s.purgeSession(ctx, id, s.purge)
}

func (s *Store) purgeSession(ctx context.Context, id events.SessionID, remove removal) error {
	log, err := s.Log(id)
	if err == nil {
		err = log.SeekEnd(ctx)
	}
	if err != nil {
		return err
	}
	if !log.erased {
		return fmt.Errorf("session %s has no tombstone, so it cannot be purged", id)
	}
	for _, subject := range []string{s.timerSubject("*", id, "*"), s.inboxSubject(anyPrefix, "*", id)} {
		if err := s.purge(ctx, s.inbox, subject, 0); err != nil {
			return err
		}
	}
	if err := s.purgeRelayed(ctx, id, remove); err != nil {
		return fmt.Errorf("purge session %s from %s: %w", id, AuditStream, err)
	}
	return remove(ctx, log.from, log.subject, log.at)
}
