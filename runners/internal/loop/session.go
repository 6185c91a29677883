package loop

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/history"
	"github.com/spool-runtime/spool/runners/internal/agent"
)

const absencePause = 500 * time.Millisecond

// session is one runner's view of a session's log and inbox.
type session struct {
	id     events.SessionID
	runner events.RunnerID
	store  *stream.Store
	kit    *agent.Kit
	logger *slog.Logger
	*history.Cursor

	letters []stream.Letter
	seen    stream.Position
}

func (r *Runner) open(ctx context.Context, id events.SessionID) (*session, error) {
	cursor, err := history.Open(r.store, id)
	if err == nil {
		err = cursor.Skip(ctx)
	}
	return &session{id: id, runner: r.id, store: r.store, kit: r.kit, logger: r.logger.With("session", id), Cursor: cursor}, err
}

// refresh reads what is new in the inbox and in the log.
func (s *session) refresh(ctx context.Context) error {
	letters, err := s.store.Letters(ctx, s.id, s.seen)
	if err != nil {
		return err
	}
	if err := s.Read(ctx, history.Hooks{Strict: true}); err != nil {
		return err
	}
	for _, letter := range letters {
		if errors.Is(letter.Unreadable, events.ErrNewerFormat) {
			return nil // commands count in order, so those behind it wait too
		}
		if err := s.admit(ctx, letter); err != nil {
			return err
		}
		s.seen = letter.Position
	}
	return nil
}

// admit removes a letter that no log could record, before it can be taken for a later session's.
func (s *session) admit(ctx context.Context, letter stream.Letter) error {
	reason := letter.Unreadable
	if reason == nil && letter.Command.Verb != events.VerbSend && s.State.Seq == 0 && len(s.letters) == 0 {
		// A server that is shutting down answers "not found" for what it has, so absence is checked again.
		time.Sleep(absencePause)
		if err := s.Read(ctx, history.Hooks{Strict: true}); err != nil {
			return err
		}
		if s.State.Seq == 0 {
			reason = errors.New("there is no such session")
		}
	}
	if reason == nil {
		s.letters = append(s.letters, letter)
		return nil
	}
	s.logger.Warn("dropped a command", "reason", reason)
	return s.store.Remove(ctx, letter)
}

// sweep removes the spent letters other than the one in hand. Any that it
// misses is delivered again, and found spent.
func (s *session) sweep(ctx context.Context, inHand stream.Position) {
	for _, letter := range s.letters {
		if letter.Position != inHand && s.Spent(letter.Command.ID) && s.store.Remove(ctx, letter) != nil {
			return
		}
	}
}

// draft is the next commit, and the state that it would lead to.
type draft struct {
	of     *session
	state  *projections.State
	events []events.Event
	now    time.Time
}

// draft starts with the given facts and then the commands that are not in the log yet.
func (s *session) draft(facts ...events.Payload) *draft {
	// The clock is cut to what the log keeps, so that this state equals one folded later.
	d := &draft{of: s, state: s.State.Draft(), now: time.Now().UTC().Truncate(time.Microsecond)}
	d.record(facts...)
	for _, letter := range s.letters {
		if d.state.Rewind != nil { // what comes after a rewind is about the session as the rewind leaves it
			break
		}
		id := letter.Command.ID
		if !s.Recorded(id) && !slices.ContainsFunc(d.events, func(e events.Event) bool { return e.Cause == id }) {
			d.obey(letter)
		}
	}
	return d
}

func (d *draft) record(list ...events.Payload) {
	for _, data := range list {
		d.add(d.of.runner.Actor(), "", data)
	}
}

// obey records a command. Even one that changes nothing leaves an event, or a
// later delivery of it would act on a later run.
func (d *draft) obey(letter stream.Letter) {
	cmd := d.of.kit.Redactor(d.state.Settings.With(letter.Command.Settings)).Command(letter.Command)
	add := func(data events.Payload) { d.add(cmd.Actor, cmd.ID, data) }
	if d.state.Seq == 0 {
		add(cmd.Start(d.of.id, letter.Pool))
	}
	// The rules that come with an answer count only if the answer does.
	if cmd.Verb == events.VerbDecide && !d.state.Awaits(cmd.Answer.ID) {
		add(events.ApprovalIgnored(*cmd.Answer))
		return
	} else if cmd.Verb == events.VerbDecide {
		add(*cmd.Answer)
	}
	if settings := d.state.Settings.With(cmd.Settings); !settings.Equal(d.state.Settings) {
		add(events.SessionConfigured{Settings: settings})
	}
	if notice := d.state.Notice; notice != "" && (cmd.Verb == events.VerbSend || cmd.Verb == events.VerbResume && d.state.Status != events.StatusCompleted) {
		add(events.UserMessage{Text: notice})
	}
	switch cmd.Verb {
	case events.VerbRewind:
		refusal := d.state.Unsettled()
		if add(*cmd.Rewind); refusal != nil {
			d.record(events.RewindRefused{Command: cmd.ID, Error: *refusal})
		}
	case events.VerbSend:
		add(events.UserMessage{Text: cmd.Text})
	case events.VerbResume:
		add(events.SessionResumed{})
	case events.VerbCompact:
		add(events.CompactionRequested{})
	case events.VerbCancel:
		add(events.CancelRequested{})
	}
}

func (d *draft) add(actor events.Actor, cause events.CommandID, data events.Payload) {
	d.events = append(d.events, d.state.Record(events.Event{
		Namespace: d.of.store.Namespace(), Session: d.of.id, Time: d.now, Actor: actor, Cause: cause, Data: data,
	}))
}

// commit makes the draft the session's state, or leaves the session as it was.
func (d *draft) commit(ctx context.Context, fence events.Fence) error {
	if len(d.events) == 0 {
		return nil
	}
	return d.of.Append(ctx, d.of.runner, fence, d.events, d.state)
}
