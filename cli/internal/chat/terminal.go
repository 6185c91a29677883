package chat

import (
	"context"
	"errors"
	"strings"
	"sync"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
)

// terminal is the front for a person. It leaves what is final to the terminal's own scrollback, and redraws only the rows below that.
type terminal struct {
	program *tea.Program
	model   *model
}

// work is something that the user has asked for. It is done apart from the program, which never waits for the store.
type work func(context.Context, *chat) error

// maxQueued bounds the work that waits while the store does not answer.
const maxQueued = 64

func newTerminal(config Config) *terminal {
	m := newModel(config.Screen, make(chan work, maxQueued))
	return &terminal{model: m, program: tea.NewProgram(m, tea.WithInput(config.In), tea.WithOutput(config.Out), tea.WithoutSignalHandler())}
}

// print goes a row at a time, since the program can only insert as many as there is room for above its own.
func (t *terminal) print(lines string) {
	for line := range strings.SplitSeq(lines, "\n") {
		for row := range strings.SplitSeq(ansi.Wrap(line, t.model.columns()-1, ""), "\n") {
			t.program.Send(tea.Println(row + ansi.ResetStyle)()) // an empty line would be dropped
		}
	}
}

func (t *terminal) show(s status) { t.program.Send(s) }

func (t *terminal) run(ctx context.Context, c *chat) error {
	working, stop := context.WithCancel(ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop()
	workers.Go(func() {
		t.program.Send(c.offers())
		t.program.Send(earlier(c.Earlier(working)))
	})
	workers.Go(func() {
		defer t.program.Send(leaving{})
		for {
			select {
			case <-working.Done():
				return
			case do := <-t.model.work:
				if err := do(working, c); errors.Is(err, errLeave) {
					return
				} else if err != nil {
					c.view.fail(err)
				}
			}
		}
	})
	_, err := t.program.Run()
	return err
}
