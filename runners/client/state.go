package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/history"
)

// Origin returns how the session started, or will start if its first prompt is still in the inbox.
func (s *Session) Origin(ctx context.Context) (events.SessionStarted, error) {
	origin, err := s.started(ctx)
	if !errors.Is(err, ErrNotFound) {
		return origin, err
	}
	letters, err := s.client.store.Inbox(ctx, s.id, 0)
	if err != nil {
		return origin, err
	}
	for _, letter := range letters {
		if letter.Unreadable == nil && letter.Command.Starts() {
			return letter.Command.Start(s.id, letter.Pool), nil
		}
	}
	// A runner may have moved the prompt from the inbox to the log in between.
	return s.started(ctx)
}

func (s *Session) started(ctx context.Context) (events.SessionStarted, error) {
	for e, err := range s.Events(ctx) {
		if _, erased := e.Data.(events.SessionErased); erased {
			err = events.Erased(s.id)
		}
		started, _ := e.Data.(events.SessionStarted)
		return started, err
	}
	return events.SessionStarted{}, fmt.Errorf("%w: %s", ErrNotFound, s.id)
}

// State folds the log, and leaves out the messages. A session with a prompt, a
// resume or an answer that no runner has recorded yet counts as running, and as in the pool to which that moves it.
func (s *Session) State(ctx context.Context) (*projections.State, error) {
	cursor, queued, err := s.load(ctx)
	if err != nil {
		return nil, err
	}
	state := cursor.State
	if state.Seq == 0 {
		origin, err := s.Origin(ctx)
		if err != nil {
			return nil, err
		}
		state.Session, state.Kind, state.Settings, state.Workspace = s.id, origin.Kind, origin.Settings, origin.Workspace
		state.Portable, state.Pool = origin.Portable, origin.Pool
	}
	state.Pool = cmp.Or(queued.pool, state.Pool)
	if state.Seq == 0 || queued.command != "" {
		state.Status, state.Error = events.StatusRunning, nil
	}
	state.TakeMessages()
	return state, nil
}

// SoundState is [Session.State] as far as the log is sound. If that is not all of it, damage says why.
// A log that is damaged before its first run has no state.
func (s *Session) SoundState(ctx context.Context) (state *projections.State, damage, err error) {
	if state, err = s.State(ctx); !errors.Is(err, events.ErrCorrupt) {
		return state, nil, err
	}
	state = &projections.State{}
	for e, err := range s.Events(ctx) {
		if err == nil {
			state.Apply(e)
		}
	}
	if state.Run == 0 {
		return nil, nil, err
	}
	return state, err, nil
}

// Summary is the session's [Session.State] at a glance.
func (s *Session) Summary(ctx context.Context) (projections.Summary, error) {
	state, err := s.State(ctx)
	if err != nil {
		return projections.Summary{}, err
	}
	return state.Summary(), nil
}

// queuedWork is what a session's inbox has and its log lacks.
type queuedWork struct {
	// command is the newest that asks for work, and pool is where the newest that moves the session takes it.
	command events.CommandID
	pool    events.Pool
}

// load returns a cursor at the end of the log.
func (s *Session) load(ctx context.Context) (*history.Cursor, queuedWork, error) {
	var queued queuedWork
	letters, err := s.client.store.Inbox(ctx, s.id, 0)
	if err != nil {
		return nil, queued, err
	}
	cursor, err := s.latest(ctx)
	if err == nil {
		err = cursor.Read(ctx, history.Hooks{Commit: func(state *projections.State) error { state.TakeMessages(); return nil }})
	}
	if err == nil && cursor.State.Seq == 0 && len(letters) == 0 {
		err = fmt.Errorf("%w: %s", ErrNotFound, s.id)
	}
	if err != nil {
		return nil, queued, err
	}
	for _, letter := range letters {
		switch cmd := letter.Command; {
		case cursor.Recorded(cmd.ID):
		case cmd.Starts(), cmd.Verb == events.VerbResume:
			queued.command = cmd.ID
			if cmd.Moves {
				queued.pool = letter.Pool
			}
		case cursor.State.Expect(cmd):
			queued.command = cmd.ID
		}
	}
	return cursor, queued, nil
}

// latest returns a cursor at the latest snapshot.
func (s *Session) latest(ctx context.Context) (*history.Cursor, error) {
	cursor, err := history.Open(s.client.store, s.id)
	if err != nil {
		return nil, err
	}
	return cursor, cursor.Skip(ctx)
}
