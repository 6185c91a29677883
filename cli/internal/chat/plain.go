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
	"github.com/spool-runtime/spool/runners/client"
)

func newFront(config Config) front {
	if config.Screen.Terminal && term.IsTerminal(int(config.In.Fd())) && os.Getenv("TERM") != "dumb" {
		return newTerminal(config)
	}
	return &plain{out: config.Out, changed: make(chan struct{}, 1)}
}

// plain is the front for a pipe, or a terminal that cannot be redrawn. It takes a line whenever the session has come to rest.
type plain struct {
	out     io.Writer
	changed chan struct{}
}

func (p *plain) print(lines string) { fmt.Fprintln(p.out, lines) }

func (p *plain) show(status) {
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

func (p *plain) run(ctx context.Context, c *chat) error {
	lines, input := make(chan string), bufio.NewScanner(c.In)
	input.Buffer(nil, events.MaxTextSize+2)
	go func() { // a read cannot be interrupted, so it ends with the process
		defer close(lines)
		for input.Scan() {
			lines <- strings.TrimRight(strings.TrimPrefix(input.Text(), "\ufeff"), " \t")
		}
	}()
	<-c.recalled
	for p.settle(ctx, c) {
		asked := c.view.current().asked()
		if asked != nil {
			p.print("Allow? " + answer.Choices(*asked))
		}
		select {
		case <-ctx.Done():
		case line, more := <-lines:
			switch {
			case !more && input.Err() != nil:
				return events.Invalidf("cannot read a line of at most %d MiB: %v", events.MaxTextSize>>20, input.Err())
			case !more:
				return nil
			case line == "":
				continue
			}
			if err := c.hear(ctx, line, asked); errors.Is(err, errLeave) {
				return nil
			} else if err != nil {
				c.view.fail(err)
			}
		}
	}
	return ctx.Err()
}

// settle waits until the session has no work and the view has shown all of it. It reports whether ctx still lasts.
func (p *plain) settle(ctx context.Context, c *chat) bool {
	for ctx.Err() == nil {
		letters, _ := c.Runtime.Store().Letters(ctx, c.session.ID(), 0) // reading the state meets the same error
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
