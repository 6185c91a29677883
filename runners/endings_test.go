package runners_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/model/scripted"
	"github.com/spool-runtime/spool/runners/tools"
)

func TestAReplyThatIsNotWholeRunsNoCallAndIsNoAnswer(t *testing.T) {
	t.Parallel()
	for _, ref := range eachAPI {
		for finish, want := range map[string]events.Code{"length": events.CodeReplyCutOff, "content_filter": events.CodeReplyRefused, "novel": events.CodeReplyIncomplete} {
			t.Run(fmt.Sprint(ref, " ", finish), func(t *testing.T) {
				t.Parallel()
				first := scripted.Reply{Text: "Half", Finish: finish, Calls: calls("wordy").Calls, InputTokens: 100, OutputTokens: 10}
				second := scripted.Reply{Text: "Half", Finish: finish, InputTokens: 100, OutputTokens: 10}
				w := newProviderWorld(t, turns(first, second), wordy)
				p := w.start("")
				summary := p.run("s", using(ref))
				if finish != "length" { // after that one the model is told, and goes on by itself
					equal(t, "code", summary.Error.Code, want)
					summary = must(p.Resume(w.ctx, runners.Task{Session: "s"}))
				}
				equal(t, "code", summary.Error.Code, want)
				equal(t, "result", summary.Result, "")
				equal(t, "whole", summary.Stop.Whole(), false)
				equal(t, "usage", summary.Usage, events.Usage{InputTokens: 200, OutputTokens: 20})
				equal(t, "calls started", len(payloads[events.ToolStarted](p.log("s"))), 0)

				fork := must(p.Fork(w.ctx, "s", runners.Moment{Turn: new(2)}, runners.Task{Session: "f"}))
				equal(t, "the fork's status", fork.Status, events.StatusWaiting)
				for _, id := range []events.SessionID{"s", "f"} {
					equal(t, "result", must(p.Resume(w.ctx, runners.Task{Session: id})).Result, "done")
					contains(t, "the prompt", events.Text(w.asked()[len(w.asked())-1].Last().Content), "give the whole reply again")
				}
			})
		}
	}
}

func TestAChildsCutOffReplyIsAnErrorForItsParent(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(req scripted.Request) scripted.Reply {
		if strings.Contains(req.Last().Content, "child's task") {
			return scripted.Reply{Text: "Half", Finish: "length"}
		}
		return turns(callWith("agent", `{"prompt": "the child's task"}`))(req)
	})
	w.config.Agents = true
	p := w.start("")
	p.run("s", auto)
	receipt := payloads[events.ToolFinished](p.log("s"))[0]
	equal(t, "outcome", receipt.Outcome, events.OutcomeError)
	contains(t, "the result", receipt.Output, "cut off")
}

func TestWhatAFailedRequestGeneratedIsCounted(t *testing.T) {
	t.Parallel()
	long := scripted.Call{ID: "c", Tool: "wordy", Arguments: `{"text": "` + strings.Repeat("a", 3988) + `"}`}
	for _, ref := range eachAPI {
		w := newProviderWorld(t, turns(scripted.Reply{Calls: []scripted.Call{long}, Break: true}), wordy)
		summary := w.start("").run("s", using(ref).With(events.Settings{MaxAttempts: 1}))
		if u := summary.Usage; u.OutputTokens < 1000 || u.OutputTokens > 1010 || u.InputTokens == 0 || !u.Estimated || *summary.CostUSD == 0 {
			t.Errorf("%s: counted %+v", ref, u)
		}
	}
}

func TestAReplyThatNeverEndsIsGivenUp(t *testing.T) {
	t.Parallel()
	w := newWorld(t, turns(scripted.Reply{Text: strings.Repeat("more ", 100_000), Pace: 10 * time.Millisecond}))
	summary := w.start("").run("s", with(events.Settings{RequestTimeout: 200 * time.Millisecond, MaxAttempts: 1}))
	equal(t, "code", summary.Error.Code, events.CodeRequestTimeout)
	contains(t, "the message", summary.Error.Message, "--request-timeout")
}

func TestAnExportAndItsImportKeepAReplyIncomplete(t *testing.T) {
	t.Parallel()
	w := newProviderWorld(t, turns(scripted.Reply{Text: "Half", Finish: "length"}))
	p := w.start(w.data)
	p.run("s", using(claude))
	var markdown, atif strings.Builder
	must(0, p.Export(w.ctx, "s", runners.Markdown, "v", &markdown))
	contains(t, "the Markdown", events.Text(markdown.String()), "not whole:** `length`")

	must(0, p.Export(w.ctx, "s", runners.ATIF, "v", &atif))
	file := filepath.Join(t.TempDir(), "s.json")
	must(0, os.WriteFile(file, []byte(atif.String()), 0o600))
	imported, _, err := p.Import(w.ctx, file, runners.Task{Session: "imported"})
	must(0, err)
	for _, summary := range []projections.Summary{imported, p.run("played", using(events.ModelRef("recorded/"+file)))} {
		equal(t, "result", summary.Result, "")
		equal(t, "code", summary.Error.Code, events.CodeReplyCutOff)
	}
}

func TestTheModelIsToldOfAnIncompleteReplyOnlyIfARewindKeepsIt(t *testing.T) {
	t.Parallel()
	write, half, whole := callWith("write_file", `{"path": "a", "content": "x"}`), scripted.Reply{Text: "Half", Finish: "length"}, scripted.Reply{Text: "Whole"}
	for told, replies := range map[bool][]scripted.Reply{true: {half, write, whole, whole}, false: {whole, write, half, whole}} {
		w := newProviderWorld(t, counted(func(n int, _ scripted.Request) scripted.Reply { return replies[n-1] }), tools.Builtin()...)
		w.config.NoSandbox = true
		p, task := w.start(w.data), runners.Task{Session: "s", Dir: t.TempDir(), Prompt: "go", Settings: using(claude)}
		must(p.Run(w.ctx, task))
		must(p.Run(w.ctx, task))
		must(p.Rewind(w.ctx, "s", runners.Rewind{Scope: events.ScopeConversation}))
		equal(t, "result", must(p.Run(w.ctx, task)).Result, "Whole")
		equal(t, "the model was told", strings.Contains(string(w.asked()[3].Body), "give the whole reply again"), told)
	}
}
