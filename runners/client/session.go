package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/history"
)

// Patience is how long to wait for a runner to act on a command. It allows for a takeover from one that has died.
const Patience = 15 * time.Second

// errEnough ends a read early.
var errEnough = errors.New("read enough")

// Session is a handle on one session.
type Session struct {
	client *Client
	id     events.SessionID
}

// ID returns the session's id.
func (s *Session) ID() events.SessionID { return s.id }

// Options go with a command. All are optional, except that a new session needs a model.
type Options struct {
	// Settings changes the fields that it sets, from this command on.
	Settings events.Settings
	// Workspace is the directory of a new session: absolute, with links resolved.
	Workspace string
	// Roots are a new session's global instruction roots, also absolute.
	Roots []events.Text
	// Pool is where the command goes. The default is the pool in which the
	// session started, or [events.DefaultPool] for a new one. An answer
	// or a cancel goes to the pool that has the session now.
	Pool events.Pool
	// Portable gives a new session a workspace that lives in the log.
	Portable *events.Portable
	// Host is the machine that has a new session's workspace. With none, any runner tries it.
	Host string
	// Labels go on a new session.
	Labels []events.Label
	// Worktree gives a new session a workspace of its own, in place of Workspace.
	Worktree *events.Worktree
	// ID makes the command safe to send again: a repeat has no effect. The default is random.
	ID events.CommandID
}

// Send adds a prompt, and starts the session if it is new. During a run the
// prompt steers: the model sees it on its next turn. Like every command, it is
// durable when the call returns, whether or not a runner is about.
func (s *Session) Send(ctx context.Context, prompt string, opts Options) (events.CommandID, error) {
	return s.command(ctx, events.Command{Verb: events.VerbSend, Text: events.Text(prompt)}, opts)
}

// Launch starts a new session that runs a workflow.
func (s *Session) Launch(ctx context.Context, workflow events.WorkflowStarted, opts Options) (events.CommandID, error) {
	return s.command(ctx, events.Command{Verb: events.VerbLaunch, Workflow: &workflow}, opts)
}

// Resume carries on with a run that is unfinished, has failed or was cancelled.
func (s *Session) Resume(ctx context.Context, opts Options) (events.CommandID, error) {
	return s.command(ctx, events.Command{Verb: events.VerbResume}, opts)
}

// Cancel stops the current run, if there is one.
func (s *Session) Cancel(ctx context.Context, opts Options) (events.CommandID, error) {
	if opts.Pool == "" {
		// A log that cannot be read is no reason to refuse a cancel.
		if state, err := s.State(ctx); err == nil {
			opts.Pool = state.Pool
		}
	}
	return s.command(ctx, events.Command{Verb: events.VerbCancel}, opts)
}

// Configure changes the settings that opts sets, also in the middle of a run. It starts none.
func (s *Session) Configure(ctx context.Context, opts Options) (events.CommandID, error) {
	if opts.Pool == "" {
		state, err := s.State(ctx)
		if err != nil {
			return "", err
		}
		opts.Pool = state.Pool
	}
	return s.command(ctx, events.Command{Verb: events.VerbUpdate}, opts)
}

// Compact asks for a compaction pass, at the next point between two turns.
func (s *Session) Compact(ctx context.Context, opts Options) (events.CommandID, error) {
	return s.command(ctx, events.Command{Verb: events.VerbCompact}, opts)
}

// Rewind asks for a rewind that has been previewed where the workspace is.
func (s *Session) Rewind(ctx context.Context, req events.RewindRequested, opts Options) (events.CommandID, error) {
	return s.command(ctx, events.Command{Verb: events.VerbRewind, Rewind: &req}, opts)
}

func (s *Session) command(ctx context.Context, cmd events.Command, opts Options) (events.CommandID, error) {
	cmd.ID, cmd.Actor = cmp.Or(opts.ID, events.NewID[events.CommandID]()), s.client.actor
	cmd.Workspace, cmd.Roots, cmd.Settings = events.Text(opts.Workspace), opts.Roots, opts.Settings
	cmd.Host, cmd.Labels, cmd.Portable = opts.Host, opts.Labels, opts.Portable
	cmd.Worktree, cmd.Moves = opts.Worktree, opts.Pool != "" && (cmd.Verb == events.VerbSend || cmd.Verb == events.VerbResume)
	if err := cmp.Or(cmd.Validate(), guard.Check(cmd.Settings)); err != nil {
		return "", err
	}
	origin, err := s.Origin(ctx)
	switch isNew := errors.Is(err, ErrNotFound) && cmd.Starts(); {
	case isNew && cmd.Verb == events.VerbSend && opts.Settings.Model == "":
		return "", events.Invalidf("session %s is new, so it needs a model: name one as PROVIDER/NAME", s.id)
	case isNew:
		if err := s.client.store.Room(ctx); err != nil {
			return "", err
		}
	case err != nil:
		return "", err
	case origin.Kind == events.KindSource && cmd.Verb != events.VerbSource:
		return "", events.Invalidf("session %s is a source: use `spool source pull` or `spool source rm`", s.id)
	case cmd.Verb == events.VerbLaunch && origin.Kind != events.KindWorkflow:
		return "", events.Invalidf("session %s exists: choose another id", s.id)
	case origin.Kind == events.KindWorkflow && (cmd.Verb == events.VerbSend || cmd.Verb == events.VerbCompact):
		return "", events.Invalidf("session %s is a workflow, which has no conversation: name one of its agents", s.id)
	}
	cmd = guard.NewRedactor(guard.Secrets(os.Getenv, origin.Settings.With(cmd.Settings))).With(s.client.secrets).Command(cmd)
	if cmd, err = s.client.signer.Sign(s.client.store.Namespace(), s.id, cmd); err != nil {
		return "", err
	}
	return cmd.ID, s.client.store.Send(ctx, s.id, cmp.Or(opts.Pool, origin.Pool, events.DefaultPool), cmd)
}

// Origin returns how the session started, or will start if its first prompt is still in the inbox.
func (s *Session) Origin(ctx context.Context) (events.SessionStarted, error) {
	origin, err := s.started(ctx)
	if !errors.Is(err, ErrNotFound) {
		return origin, err
	}
	letters, err := s.client.store.Letters(ctx, s.id, 0)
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

// Events yields the events that are in the log now, and ends after an error.
func (s *Session) Events(ctx context.Context) iter.Seq2[events.Event, error] {
	return s.events(ctx, false)
}

// Follow is [Session.Events] that goes on with new events until ctx ends.
func (s *Session) Follow(ctx context.Context) iter.Seq2[events.Event, error] {
	return s.events(ctx, true)
}

func (s *Session) events(ctx context.Context, follow bool) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		each := func(c events.Commit) error {
			for _, e := range c.Events {
				if !yield(e, nil) {
					return errEnough
				}
			}
			return nil
		}
		log, err := s.client.store.Log(s.id)
		if err == nil && follow {
			err = log.Follow(ctx, each)
		} else if err == nil {
			err = log.Read(ctx, each)
		}
		if err != nil && !errors.Is(err, errEnough) {
			yield(events.Event{}, err)
		}
	}
}

// State folds the log, and leaves out the messages. A session with a prompt, a
// resume or an answer that no runner has recorded yet counts as running.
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
		state.Portable = origin.Portable
	}
	if state.Seq == 0 || queued != "" {
		state.Status, state.Error = events.StatusRunning, nil
	}
	state.Take()
	return state, nil
}

// Summary is the session's [Session.State] at a glance.
func (s *Session) Summary(ctx context.Context) (projections.Summary, error) {
	state, err := s.State(ctx)
	if err != nil {
		return projections.Summary{}, err
	}
	return state.Summary(), nil
}

// load also returns the newest command that asks for work and is not in the log yet.
func (s *Session) load(ctx context.Context) (*history.Cursor, events.CommandID, error) {
	letters, err := s.client.store.Letters(ctx, s.id, 0)
	if err != nil {
		return nil, "", err
	}
	cursor, err := s.latest(ctx)
	if err == nil {
		err = cursor.Read(ctx, history.Hooks{Commit: func(state *projections.State) error { state.Take(); return nil }})
	}
	if err == nil && cursor.State.Seq == 0 && len(letters) == 0 {
		err = fmt.Errorf("%w: %s", ErrNotFound, s.id)
	}
	if err != nil {
		return nil, "", err
	}
	var queued events.CommandID
	for _, letter := range letters {
		switch cmd := letter.Command; {
		case cursor.Recorded(cmd.ID):
		case cmd.Starts(), cmd.Verb == events.VerbResume:
			queued = cmd.ID
		case cmd.Verb == events.VerbDecide && cursor.State.Awaits(cmd.Answer.ID):
			queued = cmd.ID
			cursor.State.Expect(*cmd.Answer)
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
