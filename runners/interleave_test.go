package runners_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
	"github.com/spool-runtime/spool/runners/model"
	"github.com/spool-runtime/spool/runners/tools"
)

// These are commands that arrive at awkward moments.

func (p *process) awaits(t events.Type) {
	p.world.eventually(string(t), func() bool { return strings.Contains(fmt.Sprint(p.commits("s")), string(t)) })
}

// playUntil plays tinyRecording as session "s", and crashes after the nth commit.
func playUntil(t *testing.T, w *world, n int64) {
	victim := w.start(w.data)
	var commits atomic.Int64
	victim.onCommit.Store(new(func() (bool, bool) { return true, commits.Add(1) == n }))
	settings := events.Settings{Model: events.ModelRef("recorded/" + tinyRecording(t)), Mode: events.ModeAuto}
	if _, err := victim.Run(w.ctx, runners.Task{Session: "s", Settings: settings}); err == nil {
		t.Fatal("the recording did not reach its crash")
	}
	victim.stop()
	watcher := w.start("")
	w.eventually("the last commit", func() bool { return len(watcher.commits("s")) == int(n) })
}

func TestARecordedCallNeverReachesARealTool(t *testing.T) {
	t.Parallel()
	var runs atomic.Int64
	w := newWorld(t, turns(), tool("ls", tools.Read, func(context.Context, tools.Call) (string, error) { return fmt.Sprint(runs.Add(1)), nil }))
	playUntil(t, w, 2)
	p := w.start(w.data)
	equal(t, "result", must(p.Resume(w.ctx, runners.Task{Session: "s", Settings: auto})).Result, "done")
	equal(t, "outcomes", outcomes(p.log("s")), "[error error]")
	equal(t, "runs", runs.Load(), 0)
}

func TestARecordingsPromptsAreNotRepeatedAfterACancel(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	playUntil(t, w, 4)
	p := w.start(w.data)
	must(p.Session("s").Cancel(w.ctx, client.Options{}))
	must(0, p.Settle(w.ctx, "s"))
	must(p.Resume(w.ctx, runners.Task{Session: "s"}))
	equal(t, "prompts", fmt.Sprint(promptTexts(p.log("s"))), "[List it. Thanks.]")
}

func TestAPromptTooLargeDoesNotBlockItsSession(t *testing.T) {
	t.Parallel()
	w := newWorld(t, turns())
	p := w.start("")
	p.run("s", with(events.Settings{ContextWindow: 8000}))
	equal(t, "code", must(p.Run(w.ctx, runners.Task{Session: "s", Prompt: strings.Repeat("log line ", 5000)})).Error.Code, events.CodeContextTooLarge)
	equal(t, "status", p.run("s", events.Settings{}).Status, events.StatusCompleted)
}

func TestARequestThatIsGivenUpStillCounts(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	entered := make(chan none, 8)
	w.models["own/stalls"] = model.Func(func(ctx context.Context, _ model.Request, _ func(model.Delta)) (model.Reply, error) {
		entered <- none{}
		<-ctx.Done()
		return model.Reply{Usage: events.Usage{InputTokens: 1000}}, ctx.Err()
	})
	p := w.start("")
	ctx, cancel := context.WithCancel(w.ctx)
	go func() { <-entered; cancel() }()
	summary, _ := p.Run(ctx, runners.Task{Session: "s", Prompt: "go", Settings: events.Settings{Model: "own/stalls"}})
	equal(t, "after a cancel", fmt.Sprint(summary.Status, summary.Usage.InputTokens), fmt.Sprint(events.StatusCancelled, 1000))
	summary = p.run("s", events.Settings{TokenBudget: 1500, IdleTimeout: time.Millisecond})
	equal(t, "after a timeout", fmt.Sprint(summary.Error.Code, summary.Usage.InputTokens), fmt.Sprint(events.CodeTokenBudget, 2000))
}

func TestOneModelsFailureDoesNotBindTheNext(t *testing.T) {
	t.Parallel()
	for name, failure := range map[string]*model.Error{
		"a wait":      {Message: "slow down", Retryable: true, RetryAfter: 10 * time.Minute},
		"an overflow": {Code: events.CodeContextOverflow, Message: "This model's maximum context length is 4096 tokens."},
		"a wrong key": {Code: events.CodeAuth, Message: "bad key"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, turns())
			fail := make(chan none)
			w.models["own/old"] = model.Func(func(context.Context, model.Request, func(model.Delta)) (model.Reply, error) {
				<-fail
				return model.Reply{}, failure
			})
			p := w.start("")
			session := must(p.Submit(w.ctx, runners.Task{Session: "s", Prompt: "go", Settings: events.Settings{Model: "own/old"}}, ""))
			p.serve(runners.ServeOptions{})
			p.awaits(events.TypeModelRequested)
			if failure.Retryable {
				close(fail)
				p.awaits(events.TypeModelFailed)
			}
			command := must(session.Resume(w.ctx, client.Options{Settings: auto}))
			p.awaits(events.TypeSessionResumed)
			if !failure.Retryable {
				close(fail)
			}
			summary := must(session.Wait(w.ctx, command, client.Observer{}))
			equal(t, "result and window", fmt.Sprint(summary.Result, summary.ContextWindow), "done0")
		})
	}
}

func TestAWaitEndsWithItsOwnRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, turns())
	p := w.start("")
	p.run("s", auto)
	session := p.Session("s")
	idle := must(session.Cancel(w.ctx, client.Options{}))
	must(session.Send(w.ctx, "more", client.Options{}))
	must(0, p.Settle(w.ctx, "s"))
	equal(t, "a cancel that found nothing", must(session.Wait(w.ctx, idle, client.Observer{})).Status, events.StatusCompleted)
}

func TestACancelStopsTheCheckOfAPassByHand(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	ctx, cancel := context.WithCancel(w.ctx)
	defer cancel()
	w.models["own/checks"] = model.Func(func(ctx context.Context, req model.Request, _ func(model.Delta)) (model.Reply, error) {
		if req.MaxTokens > 0 {
			cancel()
			<-ctx.Done()
		}
		return model.Reply{Blocks: events.Blocks{{Kind: events.BlockText, Text: "an answer"}}}, ctx.Err()
	})
	p := w.start("")
	for range 4 {
		p.run("s", events.Settings{Model: "own/checks", Compaction: events.StrategyVerified})
	}
	must(p.Compact(ctx, runners.Task{Session: "s"}))
	state := must(p.Session("s").State(w.ctx))
	equal(t, "busy, and passes", fmt.Sprint(state.Busy(), state.Context.Passes), "false 0")
}
