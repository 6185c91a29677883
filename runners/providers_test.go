package runners_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/model"
	"github.com/spool-runtime/spool/runners/model/scripted"
	"github.com/spool-runtime/spool/runners/tools"
)

const (
	claude events.ModelRef = "anthropic/claude-opus-5-6"
	gpt    events.ModelRef = "openai-responses/gpt-6.2-sol"
)

// eachAPI has a model for each protocol.
var eachAPI = []events.ModelRef{claude, gpt, "deepseek/deepseek-v4-pro"}

// newProviderWorld serves the script as every built-in provider.
func newProviderWorld(t *testing.T, script scripted.Script, list ...tools.Tool) *world {
	w := newWorld(t, nil, list...)
	w.serveProviders(w.recording(script))
	return w
}

func using(ref events.ModelRef) events.Settings { return auto.With(events.Settings{Model: ref}) }

// parameters returns a request's members other than its conversation.
func parameters(req scripted.Request) map[string]any {
	var body map[string]any
	must(0, json.Unmarshal(req.Body, &body))
	for _, name := range []string{"model", "stream", "stream_options", "store", "include", "tools", "system", "messages", "input"} {
		delete(body, name)
	}
	return body
}

func TestEachModelIsAskedInItsOwnTerms(t *testing.T) {
	t.Parallel()
	w := newProviderWorld(t, turns())
	p := w.start("")
	for i, tc := range []struct {
		ref    events.ModelRef
		effort events.Effort
		want   string
	}{
		{claude, "", `{"max_tokens": 128000, "thinking": {"type": "adaptive", "display": "summarized"}}`},
		{claude, "xhigh", `{"max_tokens": 128000, "thinking": {"type": "adaptive", "display": "summarized"}, "output_config": {"effort": "xhigh"}}`},
		{"anthropic/claude-sonnet-4-6", "xhigh", `{"max_tokens": 128000, "thinking": {"type": "adaptive", "display": "summarized"}, "output_config": {"effort": "max"}}`},
		{"anthropic/claude-haiku-4-5", "", `{"max_tokens": 64000}`},
		{"anthropic/claude-haiku-4-5", "high", `{"max_tokens": 64000, "thinking": {"type": "enabled", "budget_tokens": 16384}}`},
		{"anthropic/imitation", "", `{"max_tokens": 32000}`},
		{gpt, "max", `{"reasoning": {"effort": "max", "summary": "auto"}, "prompt_cache_key": "s6"}`},
		{"openai-responses/gpt-4.1", "high", `{"prompt_cache_key": "s7"}`},
		{"gemini/gemini-3.8-flash", "max", `{"reasoning_effort": "high"}`},
		{"deepseek/deepseek-v4-pro", "medium", `{"reasoning_effort": "high", "max_tokens": 393216}`},
		{"openrouter/anthropic/claude-sonnet-5.6", "max", `{"reasoning": {"effort": "xhigh"}, "cache_control": {"type": "ephemeral"}}`},
		{"openai/local", "", `{}`},
	} {
		summary := p.run(events.SessionID(fmt.Sprint("s", i)), using(tc.ref).With(events.Settings{Effort: tc.effort}))
		equal(t, "result", summary.Result, "done")
		var want map[string]any
		must(0, json.Unmarshal([]byte(tc.want), &want))
		if diff := cmp.Diff(want, parameters(w.asked()[i])); diff != "" {
			t.Errorf("%s with effort %q:\n%s", tc.ref, tc.effort, diff)
		}
	}
}

func TestThinkingIsShownAndSentBackUntilACompaction(t *testing.T) {
	t.Parallel()
	for _, ref := range []events.ModelRef{claude, gpt, "openrouter/anthropic/claude-sonnet-5.6"} {
		w := newProviderWorld(t, turns(calls("wordy"), calls("wordy")), wordy)
		p := w.start("")
		p.run("s", using(ref))
		equal(t, "thinking", payloads[events.AssistantMessage](p.log("s"))[0].Blocks[0].Text, "Scripted thought 1.")
		must(p.Compact(w.ctx, runners.Task{Session: "s"}))
		equal(t, "result", p.run("s", events.Settings{}).Result, "done")
		var thoughts []int
		for _, req := range w.asked() {
			thoughts = append(thoughts, strings.Count(string(req.Body), "Scripted thought"))
		}
		if diff := cmp.Diff([]int{0, 1, 2, 0}, thoughts); diff != "" {
			t.Errorf("%s:\n%s", ref, diff)
		}
	}
}

// stuck.json was written by the first release. Its second run got a 400 for its thinking, and so did its resumption.
func TestASessionThatTheFirstReleaseLeftStuckGoesOn(t *testing.T) {
	t.Parallel()
	var g golden
	must(0, json.Unmarshal(must(os.ReadFile(filepath.Join("testdata", "format1", "stuck.json"))), &g))
	w := newProviderWorld(t, turns(), wordy)
	p := w.start("")
	for _, msg := range g.Messages {
		must(must(jetstream.New(p.conn)).Publish(w.ctx, msg.Subject, msg.Data))
	}
	contains(t, "the error", must(p.Session("s").Summary(w.ctx)).Error.Message, "bound to a different conversation")
	equal(t, "result", must(p.Resume(w.ctx, runners.Task{Session: "s"})).Result, "done")
	equal(t, "result of the next run", p.run("s", events.Settings{}).Result, "done")
	equal(t, "requests replayed", must(p.Replay(w.ctx, "s")), 6)
}

func TestARejectedPartOfARequestIsLeftOut(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		ref       events.ModelRef
		has, says string
	}{
		"signature":    {claude, "Scripted thought 1", "messages.1.content.0: Invalid `signature` in `thinking` block"},
		"encryption":   {gpt, `"encrypted_content":`, "The encrypted content for item rs_1 could not be verified."},
		"summary":      {gpt, `"summary":"auto"`, "Your organization must be verified to generate reasoning summaries."},
		"effort":       {"ollama/tiny", "reasoning_effort", `"tiny" does not support thinking`},
		"output limit": {"anthropic/older", "32000", "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newProviderWorld(t, func(req scripted.Request) scripted.Reply {
				if strings.Contains(string(req.Body), tc.has) {
					return scripted.Reply{Status: http.StatusBadRequest, Text: tc.says}
				}
				return turns(calls("wordy"))(req)
			}, wordy)
			p := w.start("")
			equal(t, "result", p.run("s", using(tc.ref).With(events.Settings{Effort: events.EffortLow})).Result, "done")
			equal(t, "requests", must(p.Replay(w.ctx, "s")), 3)
		})
	}
	t.Run("once only", func(t *testing.T) {
		t.Parallel()
		w := newProviderWorld(t, turns(calls("wordy"), scripted.Reply{Status: http.StatusBadRequest, Text: "Invalid `signature` in `thinking` block"}), wordy)
		equal(t, "code", w.start("").run("s", using(claude)).Error.Code, events.CodeInvalidRequest)
		equal(t, "requests", len(w.asked()), 3)
	})
}

func TestToolsOverTheLimitOfChatAreCalledThroughTheRelay(t *testing.T) {
	t.Parallel()
	var list []tools.Tool
	for n := range 200 {
		list = append(list, tool(fmt.Sprint("t", n), tools.Read, ok))
	}
	w := newWorld(t, func(req scripted.Request) scripted.Reply {
		return turns(scripted.Reply{Calls: []scripted.Call{
			{Tool: events.RelayTool, Arguments: `{"name": "t199", "arguments": "{}"}`}, {Tool: events.RelayTool, Arguments: `{"name": "t198"}`},
			{Tool: events.RelayTool, Arguments: `{}`}, {Tool: events.RelayTool, Arguments: `{"name": "t197"}`},
		}})(req)
	}, list...)
	p := w.start("")
	p.run("s", with(events.Settings{Permissions: events.Permissions{Deny: []events.Rule{"t197"}}}))
	equal(t, "outcomes", outcomes(p.log("s")), "[ok ok error refused]")
	equal(t, "the receipt's tool", payloads[events.ToolFinished](p.log("s"))[0].Tool, "t199")
	equal(t, "declared", len(w.asked()[0].Tools), 128)
	contains(t, "the update", events.Text(w.asked()[0].Messages[0].Content), "Tool t199")
}

func TestProvidersKeepTheirOwnKeysAndACommandsKeyIsRenewed(t *testing.T) {
	t.Parallel()
	counter := filepath.Join(t.TempDir(), "runs")
	w := newWorld(t, nil)
	var seen []string
	api := httptest.NewServer(w.recording(func(req scripted.Request) scripted.Reply {
		key := req.HTTP.Header.Get("Authorization") + req.HTTP.Header.Get("Api-Key")
		seen = append(seen, req.HTTP.URL.Path+" "+key)
		if key == "Bearer token-number-1" && req.Turn > 1 || req.Model == "denied" {
			return scripted.Reply{Status: http.StatusUnauthorized, Text: "expired: " + key}
		}
		return scripted.Reply{Text: "I saw " + key}
	}))
	defer api.Close()
	w.config.Providers = map[string]model.Provider{
		"cloud":  {API: model.APIResponses, BaseURL: api.URL + "/a", KeyCommand: fmt.Sprintf(`echo >> %s; echo token-number-$(($(wc -l < %[1]s)))`, counter)},
		"azure":  {BaseURL: api.URL + "/b", Headers: map[string]string{"api-key": "a-header-secret"}},
		"broken": {BaseURL: api.URL + "/c", KeyCommand: "echo half-of-a-secret; echo please log in >&2; exit 3"},
	}
	p := w.start("")
	for _, ref := range []events.ModelRef{"cloud/m", "azure/m", "cloud/m"} {
		equal(t, "status", p.run("s", using(ref)).Status, events.StatusCompleted)
	}
	equal(t, "a key that stays wrong", p.run("s", using("cloud/denied")).Error.Code, events.CodeAuth)
	contains(t, "the failure of a command", p.run("s", using("broken/m")).Error.Message, "please log in")
	want := []string{
		"/a/responses Bearer token-number-1", "/b/chat/completions a-header-secret", "/a/responses Bearer token-number-1",
		"/a/responses Bearer token-number-2", "/a/responses Bearer token-number-2", "/a/responses Bearer token-number-3",
	}
	if diff := cmp.Diff(want, seen); diff != "" {
		t.Error(diff)
	}
	log := string(must(json.Marshal(p.log("s"))))
	if i := slices.IndexFunc([]string{"token-number", "a-header-secret", "half-of-a-secret"}, func(s string) bool { return strings.Contains(log, s) }); i >= 0 {
		t.Errorf("secret %d is in the log: %s", i, log)
	}
}
