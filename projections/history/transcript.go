package history

import (
	"context"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/projections"
)

// Transcript returns all of a session's messages, whole: those that compactions
// have cut or shortened too, and those that it inherits, but not those that were rewound.
func Transcript(ctx context.Context, store *stream.Store, id events.SessionID) ([]projections.Message, error) {
	cursor, err := Open(store, id)
	if err != nil {
		return nil, err
	}
	var all []projections.Message
	err = cursor.Read(ctx, Hooks{Inherited: true, After: func(s *projections.State, _ events.Event) error {
		all = append(all, s.TakeMessages()...)
		return nil
	}})
	return append(cursor.State.Current(all), cursor.State.Queued...), err
}
