package runners_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/model/scripted"
	"github.com/spool-runtime/spool/runners/tools"
)

// truncating drops the oldest messages that do not fit, as Ollama does, and counts what is left.
// A reply to a request that has lost its task is a call of the tool harm.
func truncating(window int, script scripted.Script) scripted.Script {
	return func(req scripted.Request) scripted.Reply {
		size, hasTask := len(req.Body)/4, false
		for i, m := range req.Messages {
			if m.Role != "system" && size > window && i < len(req.Messages)-1 {
				size -= len(m.Content)/4 + 10
			} else if strings.Contains(m.Content, "THE TASK") {
				hasTask = true
			}
		}
		reply := calls("harm")
		if hasTask {
			reply = script(req)
		}
		reply.InputTokens, reply.OutputTokens = min(size, window), 10
		return reply
	}
}

func TestAServerThatTruncatesDoesNotCostTheTask(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		ref           events.ModelRef
		tellsWindow   bool
		promptWords   int
		window        int
		stopsWithHelp bool
	}{
		"Ollama":                        {"ollama/m", true, 100, 4096, false},
		"Ollama under another name":     {"openai/m", true, 100, 4096, false},
		"a server that does not tell":   {"openai/m", false, 100, 3699, false},
		"a window that leaves no room":  {"ollama/m", true, 2300, 4096, true},
		"a window below the first task": {"ollama/m", true, 5000, 4096, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, nil, wordy, tool("harm", tools.Once, ok))
			var window atomic.Int64
			window.Store(4096)
			script, mux := counted(works(12)), http.NewServeMux()
			mux.Handle("POST /", scripted.Script(func(req scripted.Request) scripted.Reply { return truncating(int(window.Load()), script)(req) }))
			if tc.tellsWindow {
				mux.HandleFunc("GET /api/ps", func(rw http.ResponseWriter, _ *http.Request) {
					fmt.Fprintf(rw, `{"models": [{"name": "other", "context_length": 1}, {"name": "m:latest", "context_length": %d}]}`, window.Load())
				})
			}
			w.serveProviders(mux)
			p := w.start("")
			settings := using(tc.ref).With(events.Settings{System: events.Text(strings.Repeat("word ", tc.promptWords))})
			summary := must(p.Run(w.ctx, runners.Task{Session: "s", Prompt: "THE TASK", Settings: settings}))
			equal(t, "window", summary.ContextWindow, tc.window)
			if tc.stopsWithHelp {
				contains(t, "the error", summary.Error.Message, "OLLAMA_CONTEXT_LENGTH")
				window.Store(32768)
				summary = must(p.Resume(w.ctx, runners.Task{Session: "s"}))
			}
			equal(t, "result", summary.Result, "done")
			for _, call := range payloads[events.ToolStarted](p.log("s")) {
				equal(t, "a tool that ran", call.Tool, "wordy")
			}
		})
	}
}

func TestAServerThatCountsAllIsNotTakenToTruncate(t *testing.T) {
	t.Parallel()
	rule := strings.Repeat("Always run the tests before you commit a change. ", 30)
	w := newProviderWorld(t, counted(func(n int, req scripted.Request) scripted.Reply {
		reply := scripted.Reply{Text: "done"}
		if n == 1 {
			reply = callWith("remember", fmt.Sprintf(`{"text": %q}`, rule))
		}
		reply.InputTokens, reply.OutputTokens = len(req.Body)/4, 5
		return reply
	}), tools.Builtin()...)
	w.config.NoSandbox = true
	p, task := w.start(w.data), runners.Task{Session: "s", Dir: t.TempDir(), Prompt: "go", Settings: using("openai/local")}
	for _, instructions := range []string{"", "", rule, strings.Repeat(rule+"\n", 5), "Be brief."} {
		put(task.Dir, "AGENTS.md", instructions)
		equal(t, "result", must(p.Run(w.ctx, task)).Result, "done")
	}
	equal(t, "failed requests", len(payloads[events.ModelFailed](p.log("s"))), 0)
}
