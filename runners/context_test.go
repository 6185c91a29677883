package runners_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
	"github.com/spool-runtime/spool/runners/model"
	"github.com/spool-runtime/spool/runners/model/scripted"
	"github.com/spool-runtime/spool/runners/tools"
)

const (
	summaryHeader = "[COMPACTED CONTEXT]"
	memoryHeader  = "[WORKING MEMORY]"
)

// wordy answers with 2,000 bytes that name their call.
var wordy = tool("wordy", tools.Read, func(_ context.Context, call tools.Call) (string, error) {
	return fmt.Sprintf("result of %s\n%s\nneedle-%s\n%[2]s", call.Operation, strings.Repeat("filler ", 140), call.Operation), nil
})

// counted numbers the requests for turns itself, since a compacted request no longer shows them all.
func counted(reply func(turn int, req scripted.Request) scripted.Reply) scripted.Script {
	var turn atomic.Int64
	return func(req scripted.Request) scripted.Reply { return reply(int(turn.Add(1)), req) }
}

func works(turns int) func(int, scripted.Request) scripted.Reply {
	return func(turn int, _ scripted.Request) scripted.Reply {
		if turn > turns {
			return scripted.Reply{Text: "done"}
		}
		return calls("wordy", "wordy")
	}
}

func callWith(name, arguments string) scripted.Reply {
	return scripted.Reply{Calls: []scripted.Call{{ID: "c", Tool: name, Arguments: arguments}}}
}

func slot(req scripted.Request) string {
	var found []string
	for _, m := range req.Messages {
		if m.Role == "system" && strings.HasPrefix(m.Content, memoryHeader) {
			found = append(found, strings.TrimSpace(strings.TrimPrefix(m.Content, memoryHeader)))
		}
	}
	return strings.Join(found, "|")
}

func maxTokens(req scripted.Request) int {
	var body struct {
		MaxTokens int `json:"max_tokens"`
	}
	must(0, json.Unmarshal(req.Body, &body))
	return body.MaxTokens
}

func with(change events.Settings) events.Settings { return auto.With(change) }

func TestLong_ALongRunInASmallWindow(t *testing.T) {
	t.Parallel()
	const task = "Port the parser.\n  Keep <this> & \"that\"."
	w := newWorld(t, counted(func(turn int, req scripted.Request) scripted.Reply {
		switch turn {
		case 2:
			return callWith("remember", `{"text":"The port is 8123."}`)
		case 200:
			return callWith("recall", `{"query":"needle-s.1.1.0"}`)
		case 201:
			return callWith("recall", `{"seq":9}`)
		}
		return works(201)(turn, req)
	}), wordy)
	p := w.start("")
	summary := must(p.Run(w.ctx, runners.Task{Session: "s", Prompt: task, Settings: with(events.Settings{ContextWindow: 4000})}))
	equal(t, "result", summary.Result, "done")
	passes := payloads[events.CompactionCompleted](p.log("s"))
	if len(passes) < 50 {
		t.Fatalf("only %d passes", len(passes))
	}
	asked := w.asked()
	for n, req := range asked {
		compacted := strings.HasPrefix(req.Messages[min(1, len(req.Messages)-1)].Content, summaryHeader)
		first := req.Messages[0].Content
		if compacted {
			first = req.Messages[1].Content
			equal(t, "the slot", slot(req), "- The port is 8123.")
		} else {
			equal(t, "the slot before a pass", slot(req), "")
		}
		if !strings.Contains(first, task) || len(req.Body)/4 > 4000 {
			t.Fatalf("request %d has %d bytes and starts %q", n+1, len(req.Body), first)
		}
	}
	for _, n := range []int{200, 201} {
		if found := asked[n].Last().Content; !strings.Contains(found, "needle-s.1.1.0") {
			t.Errorf("recall gave %q", found)
		}
	}
	equal(t, "requests replayed", must(p.Replay(w.ctx, "s")), len(asked))
}

func TestChangesAreAppendedUntilACompactionMovesThemToTheHead(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	rules := filepath.Join(dir, "AGENTS.md")
	must(0, os.WriteFile(rules, []byte("Use tabs."), 0o600))
	w := newWorld(t, turns(calls("rewrite"), callWith("remember", `{"text":"a fact"}`), calls("rewrite")),
		tool("rewrite", tools.Once, func(context.Context, tools.Call) (string, error) {
			return memoryHeader + " is ordinary text here", os.WriteFile(rules, []byte("Use spaces."), 0o600)
		}))
	p := w.start("")
	must(p.Run(w.ctx, runners.Task{Session: "s", Prompt: "go", Dir: dir, Settings: auto}))
	asked := w.asked()
	for n := 1; n < len(asked); n++ {
		before := asked[n-1].Messages
		equal(t, "prefix", fmt.Sprint(asked[n].Messages[:len(before)]), fmt.Sprint(before))
	}
	equal(t, "rules during the run", strings.Contains(asked[3].Messages[0].Content, "Use tabs."), true)

	p.run("s", events.Settings{})
	next := w.asked()[4]
	equal(t, "head of the next run", next.Messages[0].Content, asked[0].Messages[0].Content)
	equal(t, "its last message", next.Last().Content, "go")
	update := events.Text(next.Messages[len(next.Messages)-2].Content)
	contains(t, "its update", update, "Use spaces.")
	contains(t, "its update", update, "- a fact")

	must(p.Compact(w.ctx, runners.Task{Session: "s"}))
	p.run("s", events.Settings{})
	compacted := w.asked()[5]
	contains(t, "the rules after a compaction", events.Text(compacted.Messages[0].Content), "Use spaces.")
	equal(t, "slot after a compaction", slot(compacted), "- a fact")
	equal(t, "updates after a compaction", strings.Contains(string(compacted.Body), "[UPDATE"), false)
}

func TestMemoryProviders(t *testing.T) {
	t.Parallel()
	const want = "[5: Your working memory is now empty. What it said no longer applies. 6: two]"
	run := func(t *testing.T, w *world, task runners.Task) {
		p := w.start("")
		task.Session, task.Prompt = "s", "go"
		equal(t, "result", must(p.Run(w.ctx, task)).Result, "done")
		var updates []string
		for _, req := range w.asked() {
			equal(t, "slot", slot(req), "one")
			if last := strings.TrimSpace(req.Last().Content); strings.HasPrefix(last, memoryHeader) {
				updates = append(updates, fmt.Sprintf("%d: %s", req.Turn, last[strings.LastIndex(last, "\n")+1:]))
			}
		}
		equal(t, "updates", fmt.Sprint(updates), want)
		equal(t, "events", len(payloads[events.MemoryPinned](p.log("s"))), 3)
		equal(t, "replayed", must(p.Replay(w.ctx, "s")), 6)
	}
	script := turns(calls("wordy"), calls("wordy"), calls("wordy"), calls("wordy"), calls("wordy"))
	t.Run("function", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t, script, wordy)
		w.memory = func(ctx context.Context, session events.SessionID, run, turn int) (string, error) {
			switch fmt.Sprint(session, " ", run, turn) {
			case "s 1 1", "s 1 2":
				return "one", nil
			case "s 1 3":
				return "broken", errors.New("failed")
			case "s 1 4":
				<-ctx.Done()
				return "late", nil
			case "s 1 5":
				return " \n", nil
			}
			return "two", nil
		}
		run(t, w, runners.Task{Settings: auto})
	})
	t.Run("command", func(t *testing.T) {
		t.Parallel()
		run(t, newWorld(t, script, wordy), runners.Task{Dir: t.TempDir(), Settings: with(events.Settings{WorkingMemory: `
			echo noise >&2
			case "$SPOOL_SESSION $SPOOL_RUN $SPOOL_TURN" in
			"s 1 1" | "s 1 2") echo one ;;
			"s 1 3") echo broken; exit 1 ;;
			"s 1 4") echo late; sleep 60 ;;
			"s 1 5") echo ;;
			*) echo two ;;
			esac`})})
	})
}

func TestVerifiedCompaction(t *testing.T) {
	t.Parallel()
	for name, check := range map[string]scripted.Reply{
		"adds what was missed": {Text: "The port is 8123.", Calls: calls("wordy").Calls},
		"fails":                {Status: 500, Text: "oops"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			turn := counted(works(6))
			w := newWorld(t, func(req scripted.Request) scripted.Reply {
				if req.Last().Role == "user" && strings.Contains(req.Last().Content, "NONE") {
					return check
				}
				return turn(req)
			}, wordy)
			p := w.start("")
			summary := p.run("s", with(events.Settings{ContextWindow: 6000, Compaction: events.StrategyVerified}))
			equal(t, "turns", summary.Turns, 7)
			log := p.log("s")
			passes := payloads[events.CompactionCompleted](log)
			equal(t, "requests", len(w.asked()), 7+len(passes))
			equal(t, "calls", len(payloads[events.ToolStarted](log)), 12)
			equal(t, "the summary has the addition", strings.Contains(string(passes[0].Summary), "8123"), check.Status == 0)
			var spent events.Usage
			for _, e := range log {
				switch data := e.Data.(type) {
				case events.AssistantMessage:
					spent = spent.Plus(data.Usage)
				case events.CompactionVerified:
					spent = spent.Plus(data.Usage)
				}
			}
			equal(t, "spend", summary.Usage, spent)
			for n, req := range w.asked() {
				equal(t, "replayed request", string(must(p.Request(w.ctx, "s", n+1)).Body), string(req.Body))
			}
		})
	}
}

func TestCompactByHand(t *testing.T) {
	t.Parallel()
	g := newGate()
	w := newWorld(t, counted(func(turn int, _ scripted.Request) scripted.Reply {
		switch turn {
		case 4, 9:
			return scripted.Reply{Text: "done"}
		case 8:
			return calls("gate")
		}
		return calls("wordy", "wordy")
	}), wordy, g.tool(tools.Once))
	p := w.start("")
	before := p.run("s", auto)
	after := must(p.Compact(w.ctx, runners.Task{Session: "s"}))
	equal(t, "status", after.Status, events.StatusCompleted)
	equal(t, "result", after.Result, "done")
	equal(t, "smaller", after.ContextTokens < before.ContextTokens/2, true)
	equal(t, "requests", len(w.asked()), 4)
	p.inboxEmpties("s")

	// During a call, the pass waits for the result.
	wait := p.background(w.ctx, "s")
	<-g.entered
	command := must(p.Session("s").Compact(w.ctx, client.Options{}))
	w.eventually("the request", func() bool { return len(payloads[events.CompactionRequested](p.log("s"))) == 2 })
	close(g.open)
	must(p.Session("s").Wait(w.ctx, command, client.Observer{}))
	equal(t, "status", must(wait()).Status, events.StatusCompleted)
	equal(t, "passes", len(payloads[events.CompactionCompleted](p.log("s"))), 2)
	equal(t, "the request after the call", w.asked()[8].Last().Content, "through")
}

func TestOverflow(t *testing.T) {
	t.Parallel()
	refuse := func(format string, args ...any) scripted.Reply {
		return scripted.Reply{Status: 400, Text: fmt.Sprintf(format, args...)}
	}
	t.Run("the reply fills the window", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t, func(req scripted.Request) scripted.Reply {
			if n := maxTokens(req); 568+n > 6048 {
				return refuse("This model's maximum context length is 6048 tokens. However, you requested %d tokens (568 in the messages, %d in the completion).", 568+n, n)
			}
			return turns(calls("wordy"))(req)
		}, wordy)
		p := w.start("")
		equal(t, "result", p.run("s", with(events.Settings{MaxTokens: 6048})).Result, "done")
		equal(t, "requests", len(w.asked()), 3)
		equal(t, "passes", len(payloads[events.CompactionCompleted](p.log("s"))), 0)
	})
	t.Run("the input does, and no window is set", func(t *testing.T) {
		t.Parallel()
		turn := counted(works(20))
		w := newWorld(t, func(req scripted.Request) scripted.Reply {
			if len(req.Body) > 20_000 {
				return refuse("Input is too long for requested model.")
			}
			return turn(req)
		}, wordy)
		p := w.start("")
		equal(t, "turns", p.run("s", auto).Turns, 21)
		equal(t, "reason", payloads[events.CompactionCompleted](p.log("s"))[0].Reason, events.ReasonOverflow)
		equal(t, "replayed", must(p.Replay(w.ctx, "s")), len(w.asked()))
	})
	t.Run("a stated window is kept", func(t *testing.T) {
		t.Parallel()
		turn := counted(works(20))
		w := newWorld(t, func(req scripted.Request) scripted.Reply {
			if size := len(req.Body) / 4; size > 6000 {
				return refuse("prompt is too long: %d tokens > 6000 maximum", size)
			}
			return turn(req)
		}, wordy)
		p := w.start("")
		equal(t, "window", p.run("s", auto).ContextWindow, 6000)
		equal(t, "overflows", len(payloads[events.ModelFailed](p.log("s"))), 1)
	})
	t.Run("nothing helps", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t, func(scripted.Request) scripted.Reply { return refuse("Input is too long for requested model.") })
		equal(t, "code", w.start("").run("s", auto).Error.Code, events.CodeContextOverflow)
		equal(t, "requests", len(w.asked()), 4)
	})
}

func TestBudgets(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil, wordy)
	var requests atomic.Int64
	metered := model.Func(func(context.Context, model.Request, func(model.Delta)) (model.Reply, error) {
		requests.Add(1)
		return model.Reply{
			Blocks: events.Blocks{{Kind: events.BlockCall, Tool: "wordy"}},
			Usage:  events.Usage{InputTokens: 1000, CacheReadTokens: 600, CacheWriteTokens: 300, OutputTokens: 100},
		}, nil
	})
	w.models["own/priced"], w.models["own/unknown"] = metered, metered
	// One turn costs 100×10 + 600×1 + 300×20 + 100×24 = 10,000 millionths of a dollar.
	w.profiles = []events.Profile{{Model: "own/priced", Window: 100_000, Priced: true, Input: 10, CacheRead: 1, CacheWrite: 20, Output: 24}}
	p := w.start("")
	resume := func(change events.Settings) string {
		s := must(p.Resume(w.ctx, runners.Task{Session: "s", Settings: change}))
		return fmt.Sprint(s.Error.Code, " ", s.Turns, " ", *s.CostUSD)
	}
	equal(t, "code", p.run("s", events.Settings{Model: "own/priced", TokenBudget: 3000}).Error.Code, events.CodeTokenBudget)
	equal(t, "a plain resume", resume(events.Settings{}), "token_budget 3 0.03")
	equal(t, "a cost limit", resume(events.Settings{TokenBudget: events.None, MaxUSD: 0.045}), "max_usd 5 0.05")
	equal(t, "no limit", resume(events.Settings{MaxUSD: events.None, MaxTurns: 7}), "max_turns 7 0.07")

	if _, err := p.Run(w.ctx, runners.Task{Prompt: "go", Settings: events.Settings{Model: "own/unknown", MaxUSD: 1}}); !errors.Is(err, events.ErrInvalid) {
		t.Errorf("a cost limit with no price: got %v", err)
	}
	equal(t, "requests", requests.Load(), 7)
	equal(t, "an unknown cost", p.run("u", events.Settings{Model: "own/unknown", MaxTurns: 1}).CostUSD, nil)

	// A client with no table of its own gets the runner's.
	p.serve(runners.ServeOptions{})
	session := p.Session("c")
	command := must(session.Send(w.ctx, "go", client.Options{Settings: events.Settings{Model: "own/priced", MaxUSD: 0.015}}))
	equal(t, "cost", *must(session.Wait(w.ctx, command, client.Observer{})).CostUSD, 0.02)
}

func TestLong_EveryRecordingPlaysInASmallWindow(t *testing.T) {
	t.Parallel()
	files := must(filepath.Glob("../../shared/data/trajectories/*"))
	if len(files) == 0 {
		t.Skip("the public recordings are not in ../shared/data")
	}
	w := newWorld(t, nil)
	p := w.start("")
	for n, file := range files {
		play := func(id events.SessionID, window int) (int, []events.Event) {
			summary := must(p.Run(w.ctx, runners.Task{Session: id, Settings: events.Settings{Model: events.ModelRef("recorded/" + file), ContextWindow: window}}))
			if summary.Status != events.StatusCompleted {
				t.Fatalf("%s in a window of %d: %v", file, window, summary.Error)
			}
			return summary.ContextTokens, p.log(id)
		}
		whole, plain := play(events.SessionID(fmt.Sprint("whole", n)), 0)
		_, start := must2(p.View(w.ctx, events.SessionID(fmt.Sprint("whole", n)), runners.Moment{Turn: new(0)}))
		first := len(must(p.Request(w.ctx, events.SessionID(fmt.Sprint("whole", n)), 1)).Body) / 4
		id, window := events.SessionID(fmt.Sprint("small", n)), (first+max((whole-first)/4, 1500))*5/4
		_, small := play(id, window)
		equal(t, file+" outcomes", outcomes(small), outcomes(plain))
		passes := len(payloads[events.CompactionCompleted](small))
		t.Logf("%s: %d tokens, window %d, %d passes", filepath.Base(file), whole, window, passes)
		if whole-first > 5000 && len(payloads[events.AssistantMessage](small)) > 5 && passes < 3 {
			t.Errorf("%s: only %d passes", file, passes)
		}
		for i := range must(p.Replay(w.ctx, id)) {
			req := must(p.Request(w.ctx, id, i+1))
			if !strings.Contains(string(req.Messages[0].Content), string(start.Messages[0].Content)) {
				t.Errorf("%s: request %d has lost the task", file, i+1)
			}
			open := 0
			for _, m := range req.Messages {
				switch {
				case m.Role == "tool":
					open--
				case open == 0:
					open = len(m.Blocks.Calls())
				default:
					open = -1
				}
				if open < 0 {
					break
				}
			}
			equal(t, file+" unpaired calls", open, 0)
		}
	}
}

func must2[A, B any](a A, b B, err error) (A, B) { return must(a, err), b }

func TestAPassByHandNeedsNoModel(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	p := w.start("")
	must2(p.Import(w.ctx, tinyRecording(t), runners.Task{Session: "s"}))
	must(p.Session("s").Send(w.ctx, "go on", client.Options{Settings: events.Settings{Model: "elsewhere/only"}}))
	equal(t, "status", must(p.Compact(w.ctx, runners.Task{Session: "s"})).Status, events.StatusRunning)
	equal(t, "passes", len(payloads[events.CompactionCompleted](p.log("s"))), 1)
}
