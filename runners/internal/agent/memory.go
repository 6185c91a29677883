package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/text/excerpt"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/contain"
	"github.com/spool-runtime/spool/runners/internal/host"
	"github.com/spool-runtime/spool/sandbox"
)

const (
	memoryTimeout = 2 * time.Second
	maxMemory     = 16 << 10
)

// builtinMemory returns the event that brings the slot up to date with what the model has noted and published, if one is needed.
func (p *planner) builtinMemory(s *projections.State) []events.Payload {
	if p.Host.HasMemoryProvider(s) {
		return nil
	}
	var text events.Text
	for _, note := range s.Context.Noted {
		text += "- " + note.Text + "\n"
	}
	if names := s.Context.Published; len(names) > 0 {
		text += events.Text(fmt.Sprintf("Published outputs: %q\n", names))
	}
	return pin(text, s.Context.Memory)
}

func pin(text, current events.Text) []events.Payload {
	if strings.TrimSpace(string(text)) == "" {
		text = ""
	}
	if text == current {
		return nil
	}
	return []events.Payload{events.MemoryPinned{Text: text}}
}

// occasion tells one request of a session from the others.
type occasion struct{ run, turn, attempt int }

func occasionOf(s *projections.State) occasion {
	return occasion{s.Run, s.Turns + 1, s.Request.Attempts + 1}
}

// consult asks the provider. It is an effect, so that the last results are durable before it takes its time.
func (p *planner) consult(s *projections.State) func(context.Context) []events.Payload {
	provider, session, current, at := p.Host.Memory, s.Session, s.Context.Memory, occasionOf(s)
	if s.Settings.WorkingMemory != "" {
		provider = memoryCommand(p.Shell, string(s.Settings.WorkingMemory))
	}
	return func(ctx context.Context) []events.Payload {
		p.consulted = at
		ctx, cancel := context.WithTimeout(ctx, memoryTimeout)
		defer cancel()
		text, err := contain.Call(ctx, 0, func() (string, error) { return provider(ctx, session, at.run, at.turn) })
		if err == nil && len(text) > maxMemory {
			err = fmt.Errorf("its text is over %d KiB", maxMemory>>10)
		}
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = fmt.Errorf("it took over %s", memoryTimeout)
		}
		if err != nil {
			p.Logger.Warn("the working-memory provider failed, so the slot stays as it was", "error", err)
			return nil
		}
		return pin(events.Text(text), current)
	}
}

// memoryCommand runs in the session's sandbox, since the agent may be able to change what it runs.
func memoryCommand(shell *sandbox.Shell, command string) host.Memory {
	return func(ctx context.Context, session events.SessionID, run, turn int) (string, error) {
		if shell == nil {
			return "", errors.New("a command needs a workspace")
		}
		out := excerpt.HeadWriter{Limit: maxMemory + 1} // enough to tell that it is too long
		// A session's id has no character that the shell would act on.
		script := fmt.Sprintf("export SPOOL_SESSION=%s SPOOL_RUN=%d SPOOL_TURN=%d; exec 2>/dev/null\n%s", session, run, turn, command)
		exit, err := shell.Run(ctx, sandbox.Command{Script: script, Output: &out})
		if err == nil && exit.Code != 0 {
			err = fmt.Errorf("exit status %d", exit.Code)
		}
		return out.String(), err
	}
}
