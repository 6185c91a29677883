// Package chat is the conversation of `spool chat`. It is a client and a runner side by side: what is
// typed becomes a command, and what is shown comes from the log, so other clients can join in.
package chat

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spool-runtime/spool/cli/internal/answer"
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/cli/internal/slash"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

// Config configures [Run].
type Config struct {
	Runtime *runners.Runtime
	// Task names the session, and has what goes with the first prompt.
	Task runners.Task
	In   *os.File
	// Out is where the conversation is shown, and Screen describes it.
	Out    *os.File
	Screen *screen.Screen
	// Earlier returns the prompts of earlier conversations, the oldest first.
	Earlier func(context.Context) []string
	// Always keeps the rules of an answer for later sessions.
	Always func(context.Context, []events.Rule) error
	// Divert sends the process's warnings to a writer, until it is called with nil.
	Divert func(io.Writer)
}

// frontEnd takes the user's input and shows the conversation.
type frontEnd interface {
	// run returns when the user leaves or ctx ends.
	run(ctx context.Context, c *chat) error
	// print adds lines for good, and show replaces what is below them.
	print(lines string)
	show(status)
}

type chat struct {
	Config
	session *client.Session
	pool    events.Pool
	view    *view
	// recalled is closed once the view has shown what came before.
	recalled chan struct{}
	// skills are looked up where the session works.
	skills runners.Task
	// announcedUndo is the token of the undo that the user has been cautioned of.
	announcedUndo string
	// doubtful is the last prompt, if sending it failed in a way that may have stored it all the same.
	doubtful struct{ prompt, key string }
}

// Run holds the conversation, and returns the session as it was left. That is empty if nothing was said.
func Run(ctx context.Context, config Config) (projections.Summary, error) {
	c := &chat{Config: config, session: config.Runtime.Session(config.Task.Session), pool: config.Task.Session.OwnPool(), skills: config.Task, recalled: make(chan struct{})}
	state, err := c.session.State(ctx)
	if errors.Is(err, client.ErrNotFound) {
		state, err = &projections.State{}, nil
	}
	if err == nil {
		err = c.Runtime.Configure(ctx, c.Task)
	}
	if err != nil {
		return projections.Summary{}, err
	}
	if state.Session != "" {
		state.Settings = state.Settings.With(config.Task.Settings)
		c.Task, c.skills = runners.Task{Session: c.Task.Session, Attachments: c.Task.Attachments}, slash.Sources(state)
	}
	f := newFront(config)
	c.view = newView(config.Screen, f, events.DefaultSettings().With(c.skills.Settings))

	alive, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop(nil)
	workers.Go(func() {
		stop(c.Runtime.Serve(alive, runners.ServeOptions{Pool: c.pool, Slots: 2 * events.MaxConcurrency}))
	})
	workers.Go(func() {
		c.view.recall(alive, c.session, state.Seq)
		close(c.recalled)
		stop(c.session.Watch(alive, state.Seq, c.view.observer(), c.view.changed))
	})
	talking, hangUp := context.WithCancel(ctx)
	defer hangUp()
	defer context.AfterFunc(alive, hangUp)()
	c.Divert(c.view)
	err = f.run(talking, c)
	c.Divert(nil)
	if alive.Err() != nil {
		return projections.Summary{}, context.Cause(alive)
	}
	summary, left := c.leave(alive)
	return summary, cmp.Or(err, left)
}

// leave stops a run that is at work in this process. One that waits for an answer goes on waiting.
func (c *chat) leave(ctx context.Context) (projections.Summary, error) {
	ctx, stop := context.WithTimeout(ctx, client.Patience)
	defer stop()
	state, err := c.session.State(ctx)
	switch {
	case errors.Is(err, client.ErrNotFound):
		return projections.Summary{}, nil
	case err != nil:
		return projections.Summary{}, err
	case state.Summary().Status != events.StatusRunning || cmp.Or(state.Pool, c.pool) != c.pool:
		return state.Summary(), nil
	}
	return c.session.Stop(ctx, client.StopOptions{})
}

// errLeave is how a command ends the conversation.
var errLeave = errors.New("leave")

// handleLine acts on a line. asked or question is what was on show when it was entered, if anything.
func (c *chat) handleLine(ctx context.Context, line string, asked *projections.Approval, question *projections.Wait) error {
	if asked != nil {
		if given, ok := answer.Read(line, *asked); ok {
			return c.decide(ctx, given)
		}
	}
	if name, rest, ok := slash.Parse(line); ok {
		c.view.echo(line)
		return c.command(ctx, name, rest)
	}
	if question != nil {
		c.view.echo(line)
		_, err := c.session.Respond(ctx, client.Response{Question: question.ID, Text: answer.Choose(line, *question)}, client.Route{Pool: c.pool})
		return err
	}
	return c.send(ctx, line)
}

// ignore says why a line that looks like an answer has done nothing.
func (c *chat) ignore(line string) {
	c.view.write(func(s *screen.Screen) {
		s.Line(screen.Dim, "(%q was ignored: it was not typed at an open question)", line)
	})
}

// send gives a prompt that is tried again its first key, so that it is stored once. Lines added below it are a prompt of their own.
func (c *chat) send(ctx context.Context, prompt string) error {
	if added, ok := strings.CutPrefix(prompt, c.doubtful.prompt+"\n"); ok && c.doubtful.key != "" {
		if err := c.send(ctx, c.doubtful.prompt); err != nil {
			return err
		}
		prompt = added
	}
	if prompt != c.doubtful.prompt {
		c.doubtful.prompt, c.doubtful.key = prompt, rand.Text()
	}
	task := c.Task
	task.Prompt, task.IdempotencyKey = prompt, c.doubtful.key
	_, err := c.Runtime.Submit(ctx, task, c.pool)
	if err == nil || errors.Is(err, events.ErrInvalid) {
		c.doubtful.prompt, c.doubtful.key = "", ""
	}
	if err == nil {
		c.Task = runners.Task{Session: task.Session}
	}
	return err
}

// decide brings the session to the chat, as a prompt does.
func (c *chat) decide(ctx context.Context, given client.Answer) error {
	decision, err := c.session.Resolve(ctx, given, client.Route{Pool: c.pool})
	if err != nil || len(decision.Always) == 0 {
		return err
	}
	return c.Always(ctx, slices.Clone(decision.Always))
}

func (c *chat) interrupt(ctx context.Context) error {
	_, err := c.session.Cancel(ctx, client.Options{Pool: c.pool})
	return err
}
