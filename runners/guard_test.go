package runners_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
	"github.com/spool-runtime/spool/runners/model/scripted"
	"github.com/spool-runtime/spool/runners/tools"
	"github.com/spool-runtime/spool/sandbox"
)

const secret = "s3cret-value-0123456789"

func put(dir, name, text string) {
	must(0, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
	must(0, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
}

func needSandbox(t *testing.T) {
	t.Helper()
	if _, err := sandbox.Confinement(); err != nil {
		t.Skipf("nothing can confine here: %v", err)
	}
}

func TestASecretIsInNoEventRequestOrDiff(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	put(dir, "AGENTS.md", "the key is "+secret)
	put(dir, "env", "KEY="+secret+"\nN=1\n")
	w := newWorld(t, turns(
		scripted.Reply{Text: "so " + secret + " it is", Calls: []scripted.Call{
			shell("cat env; sed -i.bak s/N=1/N=2/ env"), toolCall("read_file", "path", "env"), write("env", "KEY=[REDACTED:KEY]\n"),
		}},
	), tools.Builtin()...)
	w.config.Secrets = map[string]string{"KEY": secret}
	p := w.start(w.data)
	var streamed, diff strings.Builder
	must(p.Run(w.ctx, runners.Task{Session: "s", Dir: dir, Settings: auto, Prompt: "use " + secret,
		Observer: client.Observer{Text: func(piece string) { streamed.WriteString(piece) }}}))
	must(p.Diff(w.ctx, "s", "", &diff))
	equal(t, "outcomes", outcomes(p.log("s")), "[ok ok refused]")
	equal(t, "the file", content(dir, "env"), "KEY="+secret+"\nN=2\n")
	equal(t, "streamed", streamed.String(), "so [REDACTED:KEY] it isdone")
	for what, text := range map[string]string{"the log": string(must(json.Marshal(p.log("s")))), "the request": string(w.asked()[1].Body), "the diff": diff.String()} {
		if strings.Contains(text, secret) || !strings.Contains(text, "[REDACTED:KEY]") {
			t.Errorf("%s is not redacted: %s", what, text)
		}
	}
	w.config.Secrets = nil
	unaware := w.start(w.data)
	must(unaware.Replay(w.ctx, "s"))
	must(unaware.Rewind(w.ctx, "s", runners.Rewind{}))
	equal(t, "rewound", content(dir, "env"), "KEY="+secret+"\nN=1\n")
}

func TestProtectedPathsHoldForEveryTool(t *testing.T) {
	t.Parallel()
	needSandbox(t)
	w, dir := newWorkshop(t), t.TempDir()
	put(dir, ".spool/config.yaml", "# "+secret)
	put(dir, "AGENTS.md", "rules")
	must(0, os.Symlink(".spool/config.yaml", filepath.Join(dir, "alias")))
	before := read(dir).String()
	p := w.start(w.data)
	equal(t, "checkpoint", p.do("s", dir,
		toolCall("read_file", "path", "alias"), toolCall("search_files", "pattern", "s3cret-v", "path", ".spool"), write("AGENTS.md", "none"), write("CLAUDE.md", "none"),
		toolCall("many", "files", map[string]string{".claude/agents/x.md": "x"}),
		shell("cat alias; echo none > AGENTS.md; echo none > CLAUDE.md; mkdir -p .spool/instructions .claude; mv .spool gone"),
	), "")
	equal(t, "files", read(dir).String(), before)
	if log := string(must(json.Marshal(p.log("s")))); strings.Contains(log, secret) {
		t.Errorf("the log has the protected content: %s", log)
	}
}

func TestProtectedContentStaysOutOfCheckpointsWithNoSandbox(t *testing.T) {
	t.Parallel()
	w, dir := newWorkshop(t), t.TempDir()
	w.config.NoSandbox = true
	put(dir, ".mcp.json", secret)
	p := w.start(w.data)
	p.do("s", dir, shell("echo more >> .mcp.json; touch a"))
	equal(t, "paths", fmt.Sprint(must(p.Checkpoints(w.ctx, "s"))[0].Paths), "[a]")
}

func TestABackgroundCommandLastsThroughAnApprovalAndEndsWithItsRunner(t *testing.T) {
	t.Parallel()
	w, dir := newWorkshop(t), t.TempDir()
	p := w.start(w.data)
	task := taskOf("s", dir, toolCall("shell", "command", "mkfifo in out; while read -r x < in; do echo got $x > out; done", "background", true),
		shell("until [ -p out ]; do sleep 0.01; done; echo hi > in; cat out"))
	task.Settings.Permissions.Ask = []events.Rule{"Bash(cat *)"}
	for summary := must(p.Run(w.ctx, task)); summary.Status == events.StatusWaiting; summary = must(p.Resume(w.ctx, runners.Task{Session: "s"})) {
		must(0, p.Decide(w.ctx, "s", answer(awaited(t, summary), events.Approved, "")))
	}
	receipts := payloads[events.ToolFinished](p.log("s"))
	contains(t, "the reply", receipts[1].Output, "got hi")
	contains(t, "the start", receipts[0].Output, "bg-1-1-0")
	p.stop()
	p = w.start(w.data)
	p.do("s", dir, toolCall("shell_output", "id", "bg-1-1-0"))
	contains(t, "after a restart", payloads[events.ToolFinished](p.log("s"))[2].Output, "ended")
}

func TestBadRulesAndServerFilesAllowNothing(t *testing.T) {
	t.Parallel()
	w, dir := newWorkshop(t), t.TempDir()
	p := w.start(w.data)
	task := taskOf("rule", dir, write("a", "x"))
	task.Settings.Permissions.Deny = []events.Rule{"Edit(a"}
	if _, err := p.Run(w.ctx, task); !errors.Is(err, events.ErrInvalid) {
		t.Errorf("a bad rule gave %v", err)
	}

	put(dir, ".mcp.json", "{\n\"mcpServers\": [\n}")
	task = taskOf("here", dir, write("a", "x"))
	task.Settings.Permissions.Trusted = true
	if _, err := p.Run(w.ctx, task); !errors.Is(err, events.ErrInvalid) || !strings.Contains(err.Error(), ".mcp.json:3") {
		t.Errorf("a bad file gave %v", err)
	}
	p.serve(runners.ServeOptions{})
	task.Session = "there"
	must(p.Submit(w.ctx, task, ""))
	equal(t, "in a pool", p.wait("there").Error.Code, events.CodeBadSettings)
	equal(t, "written", content(dir, "a"), "")

	p.do("untrusted", dir, write("a", "x"))
	contains(t, "the warning", payloads[events.PromptBuilt](p.log("untrusted"))[0].Warnings[0], "spool trust")
}

func TestWhatTheRealFilesystemServerChangesIsRewound(t *testing.T) {
	t.Parallel()
	needSandbox(t)
	server, err := exec.LookPath("mcp-server-filesystem")
	if err != nil {
		t.Skip("mcp-server-filesystem is not on PATH: .ci/run installs it")
	}
	w, dir := newWorkshop(t), must(filepath.EvalSymlinks(t.TempDir()))
	put(dir, "a", "old")
	put(dir, ".mcp.json", fmt.Sprintf(`{"mcpServers": {"fs": {"command": %q, "args": [%q], "startup_timeout": "5m"}, "dead": {"command": "false"}}} // %s`+"\n", server, dir, secret))
	p := w.start(w.data)
	task := taskOf("s", dir, toolCall("mcp__fs__write_file", "path", filepath.Join(dir, "a"), "content", "new"),
		toolCall("mcp__fs__read_text_file", "path", filepath.Join(dir, ".mcp.json")), toolCall("mcp__fs__write_file", "path", filepath.Join(dir, "CLAUDE.md"), "content", "x"))
	task.Settings.Mode, task.Settings.Permissions = events.ModeAsk, events.Permissions{Trusted: true}
	open := awaited(t, must(p.Run(w.ctx, task)))
	p.stop()
	p = w.start(w.data)
	always := answer(open, events.Approved, "")
	always.Always = []events.Rule{"mcp__fs"}
	must(0, p.Decide(w.ctx, "s", always))
	equal(t, "status", must(p.Resume(w.ctx, runners.Task{Session: "s"})).Status, events.StatusCompleted)
	log := p.log("s")
	equal(t, "files", content(dir, "a")+content(dir, "CLAUDE.md"), "new")
	equal(t, "the server read its own file", strings.Contains(string(must(json.Marshal(log))), secret), false)
	contains(t, "the warning", payloads[events.PromptBuilt](log)[0].Warnings[0], "dead")
	must(p.Replay(w.ctx, "s"))
	must(p.Rewind(w.ctx, "s", runners.Rewind{}))
	equal(t, "rewound", content(dir, "a"), "old")
}

func TestADigestCountsAgainstTheBudgetAndNotTheContext(t *testing.T) {
	t.Parallel()
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<html><body><p>"+strings.Repeat("lorem ipsum ", 4000)+"</p></body></html>")
	}))
	defer page.Close()
	w := newWorld(t, func(req scripted.Request) scripted.Reply {
		switch last := req.Last(); {
		case strings.Contains(last.Content, "lorem ipsum"):
			return scripted.Reply{Text: "it is filler"}
		case last.Role == "user":
			return scripted.Reply{Calls: []scripted.Call{toolCall("web_fetch", "url", page.URL, "prompt", "what is it?")}}
		default:
			return scripted.Reply{Text: last.Content}
		}
	})
	w.config.Web = true
	p := w.start(w.data)
	contains(t, "by default", p.run("private", auto).Result, "private")

	allowed := auto.With(events.Settings{Web: events.Web{AllowPrivate: []string{strings.TrimPrefix(page.URL, "http://")}}})
	summary := p.run("s", allowed)
	contains(t, "the answer", summary.Result, "it is filler")
	if summary.Usage.InputTokens < 10_000 || summary.ContextTokens > 5000 {
		t.Errorf("%d tokens are spent, and the context has %d", summary.Usage.InputTokens, summary.ContextTokens)
	}
	equal(t, "with a budget", p.run("budget", allowed.With(events.Settings{TokenBudget: 5000})).Error.Code, events.CodeTokenBudget)

	allowed.Web.DigestModel = "nobody/has-it"
	contains(t, "with no digest model", p.run("none", allowed).Result, `no tool named "web_fetch"`)
}
