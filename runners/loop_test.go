package runners_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
	"github.com/spool-runtime/spool/runners/model"
	"github.com/spool-runtime/spool/runners/model/scripted"
	"github.com/spool-runtime/spool/runners/tools"
)

func ok(context.Context, tools.Call) (string, error) { return "ok", nil }

func TestCommitsOfATurn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, turns(calls("change"), calls("read", "read"), calls("change", "change")),
		tool("change", tools.Once, ok), tool("read", tools.Read, ok))
	p := w.start("")
	p.run("s", auto)
	equal(t, "commits", strings.Join(p.commits("s"), "\n"), strings.Join([]string{
		"[session.started message.user session.claimed prompt.built model.requested]",
		"[message.assistant tool.started]",
		"[tool.finished model.requested]",
		"[message.assistant tool.started tool.started]",
		"[tool.finished tool.finished model.requested]",
		"[message.assistant tool.started]",
		"[tool.finished tool.started]",
		"[tool.finished model.requested]",
		"[message.assistant run.finished session.released]",
	}, "\n"))
	for i, intent := range payloads[events.ModelRequested](p.log("s")) {
		equal(t, "digest of what the server received", intent.Digest, events.Sum(w.asked()[i].Body))
	}
	p.inboxEmpties("s")
}

func TestReadsRunTogetherAndChangesInOrder(t *testing.T) {
	t.Parallel()
	var together sync.WaitGroup
	together.Add(3)
	var value atomic.Int64
	w := newWorld(t, turns(calls("meet", "meet", "meet", "add", "get", "add", "get")),
		tool("meet", tools.Read, func(context.Context, tools.Call) (string, error) {
			together.Done()
			together.Wait()
			return fmt.Sprint(value.Load()), nil
		}),
		tool("add", tools.Once, func(context.Context, tools.Call) (string, error) { return fmt.Sprint(value.Add(1)), nil }),
		tool("get", tools.Read, func(context.Context, tools.Call) (string, error) { return fmt.Sprint(value.Load()), nil }))
	p := w.start("")
	p.run("s", auto)
	var got events.Text
	for _, receipt := range payloads[events.ToolFinished](p.log("s")) {
		got += receipt.Output
	}
	equal(t, "results", got, "0001122")
}

func TestCallsThatDoNotRun(t *testing.T) {
	t.Parallel()
	type args struct {
		N int `json:"n,omitempty"`
	}
	for name, test := range map[string]struct {
		reply  scripted.Reply
		mode   events.Mode
		want   events.Outcome
		output string
		runs   int64
	}{
		"empty arguments": {reply: scripted.Reply{Calls: []scripted.Call{{Tool: "change"}}}, want: events.OutcomeOK, output: "ran", runs: 1},
		"cut off": {reply: scripted.Reply{Calls: []scripted.Call{{Tool: "change", Arguments: `{"n":`}}, Finish: "length"},
			want: events.OutcomeError, output: "cut off"},
		"whole but in a reply that was cut off": {reply: scripted.Reply{Calls: []scripted.Call{{Tool: "change", Arguments: `{}`}}, Finish: "length"},
			want: events.OutcomeError, output: "cut off"},
		"bad arguments": {reply: scripted.Reply{Calls: []scripted.Call{{Tool: "change", Arguments: `{"n":"x"}`}}}, want: events.OutcomeError, output: "bad arguments"},
		"no such tool":  {reply: calls("other"), want: events.OutcomeError, output: "The tools are: change, panics, recall, remember"},
		"panic":         {reply: calls("panics"), want: events.OutcomeError, output: "panic: boom"},
		"mode ask":      {reply: calls("change"), mode: events.ModeAsk, want: events.OutcomeRefused, output: "nobody to ask"},
		"mode edits":    {reply: calls("change"), mode: events.ModeEdits, want: events.OutcomeRefused, output: "nobody to ask"},
		"mode plan":     {reply: calls("change"), mode: events.ModePlan, want: events.OutcomeRefused, output: "plan mode"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var runs atomic.Int64
			w := newWorld(t, turns(test.reply),
				tools.New(tools.Spec{Name: "change"}, func(context.Context, tools.Call, args) (string, error) { runs.Add(1); return "ran", nil }),
				tool("panics", tools.Once, func(context.Context, tools.Call) (string, error) { panic("boom") }))
			p := w.start("")
			equal(t, "status", p.run("s", auto.With(events.Settings{Mode: test.mode, Permissions: events.Permissions{OnAsk: events.OnAskDeny}})).Status, events.StatusCompleted)
			equal(t, "outcome", outcomes(p.log("s")), fmt.Sprint([]events.Outcome{test.want}))
			equal(t, "runs", runs.Load(), test.runs)
			if told := w.asked()[1].Last().Content; !strings.Contains(told, test.output) {
				t.Errorf("the model was told %q, without %q", told, test.output)
			}
		})
	}
}

func TestSteeringJoinsTheNextRequest(t *testing.T) {
	t.Parallel()
	g := newGate()
	w := newWorld(t, turns(calls("gate", "gate")), g.tool(tools.Once))
	p := w.start("")
	wait := p.background(w.ctx, "s")
	<-g.entered
	for _, text := range []string{"first", "second"} {
		must(w.start("").Session("s").Send(w.ctx, text, client.Options{}))
	}
	w.eventually("the steering", func() bool { return len(payloads[events.UserMessage](p.log("s"))) == 3 })
	close(g.open)
	equal(t, "status", must(wait()).Status, events.StatusCompleted)
	var got []string
	for _, m := range w.asked()[1].Messages {
		got = append(got, m.Role+":"+m.Content)
	}
	equal(t, "request", fmt.Sprint(got), "[user:go assistant: tool:through tool:through user:first user:second]")
	equal(t, "runs", len(payloads[events.RunFinished](p.log("s"))), 1)
	p.inboxEmpties("s")
}

func TestSteeringDuringTheLastReplyIsAnswered(t *testing.T) {
	t.Parallel()
	asked, steered := make(chan none), make(chan none)
	w := newWorld(t, func(req scripted.Request) scripted.Reply {
		if req.Turn == 1 {
			close(asked)
			<-steered
		}
		return scripted.Reply{Text: "about " + req.Last().Content}
	})
	p := w.start("")
	wait := p.background(w.ctx, "s")
	<-asked
	must(p.Session("s").Send(w.ctx, "more", client.Options{}))
	w.eventually("the steering", func() bool { return len(payloads[events.UserMessage](p.log("s"))) == 2 })
	close(steered)
	equal(t, "result", must(wait()).Result, "about more")
}

func TestCancelInterruptsAndResumeGoesOn(t *testing.T) {
	t.Parallel()
	for name, cancel := range map[string]func(*process, context.CancelFunc) error{
		"by command": func(p *process, _ context.CancelFunc) error {
			must(p.Session("s").Cancel(p.world.ctx, client.Options{}))
			return nil
		},
		"by context": func(_ *process, stop context.CancelFunc) error { stop(); return context.Canceled },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newGate()
			w := newWorld(t, turns(calls("gate", "gate")), g.tool(tools.Once))
			p := w.start("")
			ctx, stop := context.WithCancel(w.ctx)
			defer stop()
			wait := p.background(ctx, "s")
			<-g.entered
			want := cancel(p, stop)
			summary, err := wait()
			equal(t, "error", err, want)
			equal(t, "status", summary.Status, events.StatusCancelled)
			equal(t, "outcomes", outcomes(p.log("s")), "[interrupted skipped]")

			equal(t, "result", must(p.Resume(w.ctx, runners.Task{Session: "s"})).Result, "done")
			told := w.asked()[1].Messages[2].Content
			if !strings.HasPrefix(told, "so far\n") || !strings.Contains(told, "started") || !strings.Contains(told, "may have had effects") {
				t.Errorf("the model was told %q", told)
			}
			equal(t, "further entries", len(g.entered), 0)
		})
	}
}

func TestCancelAbandonsAToolThatIgnoresIt(t *testing.T) {
	t.Parallel()
	entered, end := make(chan none), make(chan none)
	defer close(end)
	w := newWorld(t, turns(calls("deaf")), tool("deaf", tools.Once, func(context.Context, tools.Call) (string, error) {
		close(entered)
		<-end
		return "late", nil
	}))
	p := w.start("")
	wait := p.background(w.ctx, "s")
	<-entered
	must(p.Session("s").Cancel(w.ctx, client.Options{}))
	equal(t, "status", must(wait()).Status, events.StatusCancelled)
	equal(t, "outcomes", outcomes(p.log("s")), "[unknown]")
}

func TestFailedAttempts(t *testing.T) {
	t.Parallel()
	partial := scripted.Reply{Text: "half ", Calls: calls("change").Calls}
	for name, test := range map[string]struct {
		first    scripted.Reply
		settings events.Settings
		code     events.Code
		min, max time.Duration
	}{
		"overloaded":  {first: scripted.Reply{Status: 503, Text: "busy"}, code: events.CodeUnavailable, min: 375 * time.Millisecond, max: 500 * time.Millisecond},
		"Retry-After": {first: scripted.Reply{Status: 429, Text: "Too many tokens", Header: http.Header{"Retry-After": {"1"}}}, code: events.CodeRateLimit, min: time.Second, max: time.Second},
		"cut stream":  {first: scripted.Reply{Text: partial.Text, Calls: partial.Calls, Break: true}, code: events.CodeBrokenStream, min: 1, max: time.Second},
		"silent": {first: scripted.Reply{Text: partial.Text, Calls: partial.Calls, Pace: time.Hour},
			settings: events.Settings{IdleTimeout: 2 * time.Second}, code: events.CodeIdleTimeout, min: 1, max: time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var attempts atomic.Int64
			w := newWorld(t, func(scripted.Request) scripted.Reply {
				if attempts.Add(1) == 1 {
					return test.first
				}
				return scripted.Reply{Text: "whole"}
			}, tool("change", tools.Once, ok))
			p := w.start("")
			equal(t, "result", p.run("s", auto.With(test.settings)).Result, "whole")
			log := p.log("s")
			equal(t, "replies", len(payloads[events.AssistantMessage](log)), 1)
			equal(t, "calls", len(payloads[events.ToolStarted](log)), 0)
			equal(t, "second request", string(w.asked()[1].Body), string(w.asked()[0].Body))
			failed, again := log[5].Data.(events.ModelFailed), log[6].Data.(events.ModelRequested)
			equal(t, "code", failed.Error.Code, test.code)
			equal(t, "attempt", again.Attempt, 2)
			if failed.RetryIn < test.min || failed.RetryIn > test.max || log[6].Time.Before(log[5].Time.Add(failed.RetryIn)) {
				t.Errorf("failed at %v, to retry in %v; asked again at %v", log[5].Time, failed.RetryIn, log[6].Time)
			}
		})
	}
}

func TestAFailedRunCanBeResumed(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		reply    scripted.Reply
		code     events.Code
		requests int
	}{
		"wrong key":       {scripted.Reply{Status: 401, Text: "bad key"}, events.CodeAuth, 1},
		"out of attempts": {scripted.Reply{Status: 500, Text: "oops", Header: http.Header{"Retry-After-Ms": {"1"}}}, events.CodeUnavailable, 7},
		"endless wait":    {scripted.Reply{Status: 429, Text: "later", Header: http.Header{"Retry-After": {"3600"}}}, events.CodeRateLimit, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var mended atomic.Bool
			w := newWorld(t, func(scripted.Request) scripted.Reply {
				if mended.Load() {
					return scripted.Reply{Text: "done"}
				}
				return test.reply
			})
			p := w.start("")
			summary := p.run("s", with(events.Settings{MaxAttempts: 7}))
			equal(t, "status", summary.Status, events.StatusFailed)
			equal(t, "code", summary.Error.Code, test.code)
			equal(t, "requests", len(w.asked()), test.requests)
			mended.Store(true)
			equal(t, "result", must(p.Resume(w.ctx, runners.Task{Session: "s"})).Result, "done")
		})
	}
}

func TestMaxTurns(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(scripted.Request) scripted.Reply { return calls("read") }, tool("read", tools.Read, ok))
	p := w.start("")
	equal(t, "code", p.run("s", auto.With(events.Settings{MaxTurns: 2})).Error.Code, events.CodeMaxTurns)
	equal(t, "turns after a plain resume", must(p.Resume(w.ctx, runners.Task{Session: "s"})).Turns, 2)
	equal(t, "turns with a higher limit", must(p.Resume(w.ctx, runners.Task{Session: "s", Settings: events.Settings{MaxTurns: 3}})).Turns, 3)
	equal(t, "turns after a new prompt", p.run("s", events.Settings{}).Turns, 6)
}

func TestPiecesAreShownAndNotStored(t *testing.T) {
	t.Parallel()
	answer := strings.Repeat("word ", 10_000)
	w := newWorld(t, nil)
	seen := make(chan none)
	w.models["own/slow"] = model.Func(func(_ context.Context, _ model.Request, emit func(model.Delta)) (model.Reply, error) {
		emit(model.Delta{Text: "word "})
		<-seen // the reply cannot end before a piece has been shown
		for range 9_000 {
			emit(model.Delta{Text: "word "})
		}
		return model.Reply{Blocks: events.Blocks{{Kind: events.BlockText, Text: events.Text(answer)}}}, nil
	})
	p := w.start("")
	var shown strings.Builder
	first := sync.OnceFunc(func() { close(seen) })
	summary := must(p.Run(w.ctx, runners.Task{
		Session: "s", Prompt: "go", Settings: events.Settings{Model: "own/slow"},
		Observer: client.Observer{Text: func(piece string) { shown.WriteString(piece); first() }},
	}))
	equal(t, "the text shown is the answer", shown.String() == answer, true)
	equal(t, "commits", len(p.commits("s")), 2)
	equal(t, "output tokens", summary.Usage.OutputTokens, int64(len(answer)/4))
	equal(t, "estimated", summary.Usage.Estimated, true)
}

func TestLargeAndBinaryResultsSurvive(t *testing.T) {
	t.Parallel()
	output := strings.Repeat("\xff\x00 bytes ", 200_000)
	w := newWorld(t, turns(calls("big")), tool("big", tools.Read, func(context.Context, tools.Call) (string, error) { return output, nil }))
	p := w.start("")
	equal(t, "status", p.run("s", auto).Status, events.StatusCompleted)
	equal(t, "the receipt is exact", string(payloads[events.ToolFinished](w.start("").log("s"))[0].Output) == output, true)
}

func TestAWorkspaceThatIsGoneStopsTheSession(t *testing.T) {
	t.Parallel()
	w := newWorld(t, turns())
	p := w.start("")
	dir := filepath.Join(t.TempDir(), "project")
	must(0, os.Mkdir(dir, 0o700))
	must(p.Run(w.ctx, runners.Task{Session: "s", Prompt: "go", Dir: dir, Settings: auto}))
	must(0, errors.Join(os.Remove(dir), os.Symlink(t.TempDir(), dir)))
	equal(t, "code", p.run("s", auto).Error.Code, events.CodeWorkspaceChanged)
	equal(t, "requests", len(w.asked()), 1)
}

func TestBadInputStoresNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, turns())
	p := w.start("")
	for name, task := range map[string]runners.Task{
		"no prompt":    {Session: "s", Prompt: " \n", Settings: auto},
		"no model":     {Session: "s", Prompt: "go"},
		"bad provider": {Session: "s", Prompt: "go", Settings: events.Settings{Model: "nobody/x"}},
		"no recording": {Session: "s", Settings: events.Settings{Model: "recorded/nowhere.jsonl"}},
		"bad id":       {Session: "s.>", Prompt: "go", Settings: auto},
		"bad dir":      {Session: "s", Prompt: "go", Dir: filepath.Join(t.TempDir(), "nowhere"), Settings: auto},
		"huge prompt":  {Session: "s", Prompt: strings.Repeat("x", events.MaxTextSize+1), Settings: auto},
	} {
		if _, err := p.Run(w.ctx, task); !errors.Is(err, events.ErrInvalid) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if _, err := p.Resume(w.ctx, runners.Task{Session: "s"}); !errors.Is(err, client.ErrNotFound) {
		t.Errorf("resume: got %v", err)
	}
}
