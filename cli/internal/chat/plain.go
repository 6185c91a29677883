package chat

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/spool-runtime/spool/cli/internal/answer"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/text"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/client"
)

func newFront(config Config) frontEnd {
	typed := term.IsTerminal(int(config.In.Fd()))
	if config.Screen.Terminal && typed && os.Getenv("TERM") != "dumb" {
		return newTerminal(config)
	}
	return &plain{out: config.Out, changed: make(chan struct{}, 1), typed: typed}
}

// plain is the front for a pipe, or a terminal that cannot be redrawn. It takes a line whenever the session has come to rest.
type plain struct {
	out     io.Writer
	changed chan struct{}
	// typed says that a person writes the lines. A script's answers come before their questions by design, and a person's by mistake.
	typed bool
	pacer answer.Pacer
	// asked is the last question that was put, and askedAt is when.
	asked   projections.Approval
	askedAt time.Time
	// question is the last that an agent asked. askedAt holds for it too.
	question events.WaitID
}

// inputLine is a line of input, and when it arrived.
type inputLine struct {
	text string
	at   time.Time
}

func (p *plain) print(lines string) { fmt.Fprintln(p.out, lines) }

func (p *plain) show(status) {
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

func (p *plain) run(ctx context.Context, c *chat) error {
	// Lines that a person types ahead are read at once, so that each has its true time.
	ahead := 0
	if p.typed {
		ahead = maxQueued
	}
	lines, input := make(chan inputLine, ahead), bufio.NewScanner(c.In)
	input.Buffer(nil, events.MaxTextSize+2)
	go func() { // a read cannot be interrupted, so it ends with the process
		defer close(lines)
		for input.Scan() {
			lines <- inputLine{strings.TrimRight(text.Decode(input.Text()), " \t"), time.Now()}
		}
	}()
	<-c.recalled
	for p.waitUntilIdle(ctx, c) {
		current := c.view.current()
		asked, question := current.asked(), current.question()
		if asked != nil {
			p.ask(ctx, *asked)
		} else if question != nil {
			p.askQuestion(ctx, question.ID)
		}
		select {
		case <-ctx.Done():
		case line, more := <-lines:
			switch {
			case !more && input.Err() != nil:
				return events.Invalidf("cannot read a line of at most %d MiB: %v", events.MaxTextSize>>20, input.Err())
			case !more:
				return nil
			case line.text == "":
				continue
			}
			if err := p.handleLine(ctx, c, line, asked, question); errors.Is(err, errLeave) {
				return nil
			} else if err != nil {
				c.view.fail(err)
			}
		}
	}
	return ctx.Err()
}

func (p *plain) ask(ctx context.Context, asked projections.Approval) {
	if !asked.SameQuestion(p.asked) {
		_ = p.pacer.Wait(ctx) // the caller sees the end of ctx next
		p.asked, p.askedAt = asked, time.Now()
	}
	p.print("Allow? " + answer.Choices(asked))
}

func (p *plain) askQuestion(ctx context.Context, id events.WaitID) {
	if id != p.question {
		_ = p.pacer.Wait(ctx) // the caller sees the end of ctx next
		p.question, p.askedAt = id, time.Now()
	}
	p.print(answerPrompt)
}

// handleLine keeps a line that a person typed before a question from answering it.
func (p *plain) handleLine(ctx context.Context, c *chat, line inputLine, asked *projections.Approval, question *projections.Wait) error {
	if !p.typed {
		return c.handleLine(ctx, line.text, asked, question)
	}
	open := asked != nil || question != nil
	early := p.pacer.Paused(line.at) || open && line.at.Before(p.askedAt)
	switch {
	case early && answer.Bare(line.text):
		c.ignore(line.text)
		return nil
	case early:
		asked, question = nil, nil
	case open:
		p.pacer.Ended()
	}
	return c.handleLine(ctx, line.text, asked, question)
}

// waitUntilIdle waits until the session has no work and the view has shown all of it. It reports whether ctx still lasts.
func (p *plain) waitUntilIdle(ctx context.Context, c *chat) bool {
	for ctx.Err() == nil {
		letters, _ := c.Runtime.Store().Inbox(ctx, c.session.ID(), 0) // reading the state meets the same error
		state, err := c.session.State(ctx)
		if errors.Is(err, client.ErrNotFound) || err == nil && len(letters) == 0 && state.Seq == c.view.current().Events &&
			!state.Busy() && state.Summary().Status != events.StatusRunning {
			return true
		}
		select {
		case <-p.changed:
		case <-time.After(lookEvery):
		case <-ctx.Done():
		}
	}
	return false
}

// lookEvery is for the inbox, which a spent command leaves with no event.
const lookEvery = 20 * time.Millisecond
