package stream

import (
	"context"
	"fmt"

	"github.com/spool-runtime/spool/events"
)

// ScanRaw passes to fn the stored bytes of each commit that is there now. It decodes and checks nothing.
func (src Source) ScanRaw(ctx context.Context, fn func(session events.SessionID, data []byte) error) error {
	end, err := src.End(ctx)
	if err != nil {
		return err
	}
	sc := scan{Source: src, until: end}
	sc.deliver = func(subject string, _ Position, data []byte) error {
		session := sessionOf(subject)
		if session.Validate() != nil || subject != src.store.logSubject(session) {
			src.store.logger.Warn("ignored a message that is in no session's log", "subject", subject)
			return nil
		}
		return fn(session, data)
	}
	return sc.run(ctx)
}

// RawLog is a cursor in one session's log that takes commits as bytes. Their chain is the caller's to check.
type RawLog struct{ log *Log }

// RawLog returns a cursor at the start of a session's log, which need not exist yet.
func (s *Store) RawLog(id events.SessionID) (RawLog, error) {
	log, err := s.Log(id)
	return RawLog{log}, err
}

// Next returns the commit after the cursor and moves past it. At the end it returns nil.
func (r RawLog) Next(ctx context.Context) ([]byte, error) {
	msg, err := r.log.store.next(ctx, r.log.from, r.log.subject, r.log.at)
	if msg == nil {
		return nil, err
	}
	r.log.at = Position(msg.Sequence)
	return append([]byte{}, msg.Data...), nil
}

// Append stores a commit right after the cursor, or returns [ErrConflict]. Its blobs must be stored first.
func (r RawLog) Append(ctx context.Context, data []byte) error {
	at, err := r.log.put(ctx, data, nil)
	if err != nil {
		return fmt.Errorf("append to session %s: %w", r.log.session, err)
	}
	r.log.at = at
	return nil
}
