package stream

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/spool-runtime/spool/events"
)

// everyone takes the place of a session among the subjects of pings. No session can have this id.
const everyone events.SessionID = "~all"

// AskRunners returns the answers that come from the namespace's runners within a wait.
func (s *Store) AskRunners(ctx context.Context, wait time.Duration) (answers [][]byte, err error) {
	sub, err := s.conn.SubscribeSync(s.conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = sub.Unsubscribe() }() // fails only if the connection is closed
	if err := s.conn.PublishRequest(s.signalSubject(ownerPrefix, everyone), sub.Subject, nil); err != nil {
		return nil, errors.Join(ErrUnavailable, err)
	}
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for {
		msg, err := sub.NextMsgWithContext(waiting)
		if err != nil { // the time is up, or nobody listens
			return answers, ctx.Err()
		}
		answers = append(answers, msg.Data)
	}
}

// AnswerStatus sends what answer returns to each [Store.AskRunners], until stop.
func (s *Store) AnswerStatus(answer func() [][]byte) (stop func(), err error) {
	sub, err := s.conn.Subscribe(s.signalSubject(ownerPrefix, everyone), func(msg *nats.Msg) {
		for _, data := range answer() {
			_ = msg.Respond(data) // the next call asks again
		}
	})
	return func() { _ = sub.Unsubscribe() }, err
}
