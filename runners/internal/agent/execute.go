package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/recording"
	"github.com/spool-runtime/spool/runners/tools"
	"github.com/spool-runtime/spool/sandbox"
)

const (
	// maxParallelReads bounds the reads of one session that run at once.
	maxParallelReads = 16
	// stopGrace is how long a model or tool has to return after its context ends.
	stopGrace = 3 * time.Second
)

// ErrHandOver is the cause of an effect's end when another runner will
// carry on with the run. Calls that are safe to repeat are then left to it.
var ErrHandOver = errors.New("the runner is stopping")

var errAbandoned = errors.New("it did not stop when asked")

func (a *Agent) execute(s *projections.State, indexes []int) func(context.Context) []events.Payload {
	// A recording's calls never reach a real tool, whatever the model is by now.
	if s.Reply.Model.Provider() == events.RecordedProvider {
		var results []recording.Result
		if p, ok := a.model.(*playback); ok && s.ModelTurns > 0 && s.ModelTurns <= len(p.Turns) {
			results = p.Turns[s.ModelTurns-1].Results
		}
		receipts := played(results, s.Reply.Calls, indexes)
		return func(context.Context) []events.Payload { return receipts }
	}
	in := a.scope(s)
	if s.Checkpoint.At != 0 {
		p, j := a.place(s), jobOf(s, indexes[0])
		return func(ctx context.Context) []events.Payload {
			return p.survey(ctx, j.afterwards(ctx, in, a.kit.run(ctx, j, in)))
		}
	}
	jobs := make([]job, len(indexes))
	for n, i := range indexes {
		jobs[n] = jobOf(s, i)
	}
	return func(ctx context.Context) []events.Payload {
		results := make([][]events.Payload, len(jobs))
		var all sync.WaitGroup
		slots := make(chan struct{}, maxParallelReads)
		for n, j := range jobs {
			slots <- struct{}{}
			run := func() {
				defer func() { <-slots }()
				results[n] = j.afterwards(ctx, in, a.kit.run(ctx, j, in))
			}
			if len(jobs) == 1 {
				run()
			} else {
				all.Go(run)
			}
		}
		all.Wait()
		return slices.Concat(results...)
	}
}

type job struct {
	projections.Call
	index   int
	context tools.Call
	after   hookRun
}

func jobOf(s *projections.State, i int) job {
	return job{index: i, Call: s.Reply.Calls[i], context: tools.Call{
		Operation: s.Session.Operation(s.Run, s.Turns, i), Session: s.Session, Workspace: string(s.Workspace),
	}, after: hookRunOf(s, events.HookStarted{On: events.OnAfterTool, Call: i})}
}

// run returns the call's events, which end with its receipt, or none if it is left to the next owner.
func (k *Kit) run(ctx context.Context, j job, in scope) []events.Payload {
	in.record, in.spend = make(chan events.Payload, 1), new(atomic.Pointer[events.Spend])
	ctx = sandbox.WithShell(sandbox.WithPolicy(context.WithValue(ctx, scopeKey{}, &in), in.policy), in.shell)
	results := in.hidden.ForCall(ctx, j.context.Workspace, in.policy, in.redactor, j.Arguments)
	ctx = sandbox.WithRedactor(ctx, results)
	var read atomic.Pointer[events.FileRead]
	receipt := events.ToolFinished{Call: j.index, Tool: j.Tool, Outcome: events.OutcomeOK}
	start := time.Now()
	output, err := contain(ctx, stopGrace, func() (string, error) {
		tool, ok := in.tool(j.Tool)
		// The mode and the rules for a crash were applied to the tool as it was offered.
		if spec, _ := tool.Spec(); !ok || spec.Effect != j.Effect {
			return "", fmt.Errorf("not run: this runner has no tool named %s with the effect %s", j.Tool, j.Effect)
		}
		if err := ctx.Err(); err != nil {
			return "", err
		}
		if rel, arguments, inside := sharedPath(j.Call); inside {
			return in.shared(ctx, tool, j, rel, arguments)
		}
		return tool.Run(sandbox.WithReading(ctx, &read), j.context, j.Arguments)
	})
	receipt.Duration, receipt.Spend = time.Since(start), in.spend.Load()
	var note string
	switch {
	case err == nil:
		receipt.Read = read.Load()
	case ctx.Err() == nil:
		receipt.Outcome, note = events.OutcomeError, "Error: "+err.Error()
	case errors.Is(context.Cause(ctx), ErrHandOver) && j.Effect != events.EffectOnce:
		return nil
	case j.Effect == events.EffectRead:
		receipt.Outcome, note = events.OutcomeInterrupted, textReadInterrupted
	case errors.Is(err, errAbandoned):
		receipt.Outcome, note = events.OutcomeUnknown, textUnknown
	default:
		receipt.Outcome, note = events.OutcomeInterrupted, textInterrupted
	}
	if note != "" && output != "" && !strings.HasSuffix(output, "\n") {
		output += "\n"
	}
	receipt.Output = bounded(results.Text(output + note))
	if len(in.record) > 0 {
		return []events.Payload{<-in.record, receipt}
	}
	return []events.Payload{receipt}
}

// bounded keeps the head and the tail of a result that is over the limit.
func bounded(text string) events.Text {
	if len(text) <= events.MaxTextSize {
		return events.Text(text)
	}
	keep := events.MaxTextSize/2 - 100
	return events.Text(fmt.Sprintf("%s\n[%d bytes left out: a result is limited to %d MiB]\n%s",
		text[:keep], len(text)-2*keep, events.MaxTextSize>>20, text[len(text)-keep:]))
}

// contain keeps a user's model or tool from taking the runner down with a
// panic, or from holding a session for ever by ignoring its context.
func contain[T any](ctx context.Context, grace time.Duration, fn func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		r := result{err: errors.New("it ended its goroutine")}
		defer func() {
			if p := recover(); p != nil {
				r.err = fmt.Errorf("panic: %v", p)
			}
			done <- r
		}()
		r.value, r.err = fn()
	}()
	r := result{err: errAbandoned}
	select {
	case r = <-done:
	case <-ctx.Done():
		select {
		case r = <-done:
		case <-time.After(grace):
		}
	}
	return r.value, r.err
}
