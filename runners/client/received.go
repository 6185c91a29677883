package client

import (
	"context"
	"slices"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/history"
)

// Received reports whether a command is in the session's inbox or log. A session that does not exist has received none.
func (s *Session) Received(ctx context.Context, command events.CommandID) (bool, error) {
	// A command moves from the inbox to the log, so reading them in that order cannot miss it.
	letters, err := s.client.store.Inbox(ctx, s.id, 0)
	if err != nil {
		return false, err
	}
	if slices.ContainsFunc(letters, func(l stream.InboxMessage) bool { return l.Command.ID == command }) {
		return true, nil
	}
	cursor, err := s.latest(ctx)
	if err != nil {
		return false, err
	}
	err = cursor.Read(ctx, history.Hooks{Commit: func(state *projections.State) error {
		state.TakeMessages()
		return nil
	}})
	return cursor.Recorded(command), err
}
