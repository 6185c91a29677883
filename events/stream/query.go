package stream

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/spool-runtime/spool/events"
)

const (
	queryPrefix = "spool.query."
	// MaxAnswer is the size of a query's answer that fits in one message on any server that [Open] accepts.
	MaxAnswer = pieceSize
)

// Projector names a process that answers queries.
type Projector events.SessionID

func (s *Store) querySubject(to Projector) string {
	if to == "" {
		return queryPrefix + string(s.namespace)
	}
	return queryPrefix + string(s.namespace) + "." + string(to)
}

// Query asks one projector or, for "", any. It makes one attempt, and fails at once if none listens.
func (s *Store) Query(ctx context.Context, to Projector, question []byte, timeout time.Duration) ([]byte, error) {
	if to != "" {
		if err := events.SessionID(to).Validate(); err != nil {
			return nil, err
		}
	}
	attempt, cancel := s.attempt(ctx, timeout)
	defer cancel()
	reply, err := s.conn.RequestWithContext(attempt, s.querySubject(to), question)
	if err != nil {
		return nil, err
	}
	return reply.Data, nil
}

// AnswerQueries passes to handle the queries for this projector, and its share of those for any, until stop.
// handle must not block. It may call reply later, once.
func (s *Store) AnswerQueries(as Projector, handle func(question []byte, reply func([]byte))) (stop func(), err error) {
	if err := events.SessionID(as).Validate(); err != nil {
		return nil, err
	}
	receive := func(msg *nats.Msg) {
		handle(msg.Data, func(answer []byte) { _ = msg.Respond(answer) }) // the asker has projections of its own to turn to
	}
	own, ownErr := s.conn.Subscribe(s.querySubject(as), receive)
	shared, sharedErr := s.conn.QueueSubscribe(s.querySubject(""), "projectors", receive)
	stop = func() { _, _ = shared.Unsubscribe(), own.Unsubscribe() } // fails only if there is nothing to end
	if err := errors.Join(ownErr, sharedErr); err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}
