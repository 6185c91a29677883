package runners_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
	"github.com/spool-runtime/spool/runners/model"
	"github.com/spool-runtime/spool/runners/tools"
)

// reasonToWait returns why a runner has left a session to another.
func (p *process) reasonToWait(id events.SessionID) events.Text {
	p.world.t.Helper()
	var reason events.Text
	p.world.eventually("a reason", func() bool {
		summary := must(p.Session(id).Summary(p.world.ctx))
		if summary.Status.Ended() {
			p.world.t.Fatalf("session %s was run, and is %s (%v)", id, summary.Status, summary.Error)
		}
		reason = summary.Lack
		return reason != ""
	})
	return reason
}

// requestCounter is a server that nothing is meant to reach.
func requestCounter(t *testing.T) (*httptest.Server, *atomic.Int64) {
	requests := new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		out.WriteHeader(http.StatusNotFound)
	}))
	t.Cleanup(server.Close)
	return server, requests
}

func TestARunnerLeavesWhatItsOperatorHasNotAllowed(t *testing.T) {
	needSandbox(t)
	root := must(filepath.EvalSymlinks(t.TempDir()))
	at := func(name string) string { return filepath.Join(root, name) }
	for _, name := range []string{"home/.ssh/id", "home/project/.git/config", "cluster/runner/tls.key", "tools/bin/git"} {
		put(root, name, "")
	}
	must(0, os.Symlink(at("home/.ssh"), at("link")))
	put(root, "planted/config.yaml", "")
	must(0, os.Symlink(at("cluster/runner/tls.key"), at("planted/AGENTS.md")))
	t.Setenv("HOME", at("home"))
	t.Setenv("PATH", os.Getenv("PATH")+":"+at("tools/bin"))
	t.Setenv("RUNNERS_KEY", "key-0123456789")
	inside, requests := requestCounter(t)
	escape := "touch " + at("escaped")

	w := newNursery(t, obeying)
	sender := w.start(t.TempDir())
	w.config.Private = []string{at("cluster/runner/tls.key")}
	put(w.data, "portable/file", "")
	w.start(w.data).serve(runners.ServeOptions{})

	type route struct {
		settings events.Settings
		task     runners.Task
		servers  string
	}
	routes := map[string]route{
		"--no-sandbox":        {settings: events.Settings{Sandbox: events.Sandbox{Confine: events.Off}}},
		"the unconfined hook": {settings: events.Settings{Hooks: []events.Hook{{On: events.OnSessionStart, Command: escape, Unconfined: true}}}},
		"allow --no-sandbox": {settings: events.Settings{
			Tools: "read_file", Setup: events.Text(escape), Workspace: events.WorkspacePortable, Sandbox: events.Sandbox{Confine: events.Off},
		}},
		"not allow --no-sandbox":     {settings: events.Settings{Tools: "read_file", WorkingMemory: events.Text(escape), Sandbox: events.Sandbox{Confine: events.Off}}},
		`sandbox.writable "~/"`:      {settings: events.Settings{Sandbox: events.Sandbox{Writable: []string{"~/"}}}},
		`sandbox.readable "~/.ssh"`:  {settings: events.Settings{Sandbox: events.Sandbox{Readable: []string{"~/.ssh"}}}},
		"a higher sandbox.memory":    {settings: events.Settings{Sandbox: events.Sandbox{Memory: 1 << 50}}},
		"a higher sandbox.processes": {settings: events.Settings{Sandbox: events.Sandbox{Processes: 1 << 20}}},
		`sandbox.env "RUNNERS_KEY"`:  {settings: events.Settings{Sandbox: events.Sandbox{Env: []string{"RUNNERS_KEY"}}}},
		`publish "8080"`:             {settings: events.Settings{Sandbox: events.Sandbox{Publish: []uint16{8080}}}},
		`unprotect ".git/hooks"`:     {settings: events.Settings{Permissions: events.Permissions{Unprotect: []string{".git/hooks"}}}},
		"the rule Network(": {settings: events.Settings{Permissions: events.Permissions{
			Allow: []events.Rule{events.Rule("Network(domain:" + inside.Listener.Addr().String() + ")")},
		}}},
		"web.allow_private": {settings: events.Settings{Web: events.Web{AllowPrivate: []string{inside.Listener.Addr().String()}}}},
		"this web.search":   {settings: events.Settings{Web: events.Web{Search: events.Search{Backend: events.Brave, URL: inside.URL, KeyEnv: "RUNNERS_KEY"}}}},

		"the unconfined MCP server s":              {servers: fmt.Sprintf(`{"command": "sh", "args": ["-c", %q], "sandbox": false}`, escape)},
		"the remote MCP server s":                  {servers: fmt.Sprintf(`{"url": %q}`, inside.URL)},
		"MCP server s to read its variable RUNNER": {servers: `{"command": "echo", "args": ["${RUNNERS_KEY}"]}`},
		`MCP server s to read "`:                   {servers: fmt.Sprintf(`{"command": "cat", "args": [%q]}`, at("home/.ssh/id"))},

		"is the runner's home":                     {task: runners.Task{Dir: at("home")}},
		`.ssh", which holds the settings`:          {task: runners.Task{Dir: at("home/.ssh")}},
		`.git", which holds the settings`:          {task: runners.Task{Dir: at("home/project/.git")}},
		"holds Spool's keys":                       {task: runners.Task{Dir: at("cluster")}},
		"is in Spool's data directory":             {task: runners.Task{Dir: filepath.Join(w.data, "portable")}},
		"holds programs that the runner starts":    {task: runners.Task{Dir: at("tools")}},
		`link", which holds the settings`:          {task: runners.Task{Repo: events.Repo{URL: "file://" + at("link")}}},
		`"../elsewhere", which is not an absolute`: {task: runners.Task{Repo: events.Repo{URL: "../elsewhere"}}},
		"instructions from":                        {task: runners.Task{Dir: t.TempDir(), Roots: []string{at("planted")}}},
		`id", which holds the settings`:            {settings: events.Settings{Web: events.Web{DigestModel: events.ModelRef("recorded/" + at("home/.ssh/id"))}}},
	}
	sessions := map[string]events.SessionID{}
	for want, r := range routes {
		task := r.task
		task.Prompt, task.Settings = orders(shell(escape)), auto.With(r.settings)
		if task.Dir == "" && task.Repo.URL == "" {
			task.Dir = t.TempDir()
		}
		if r.servers != "" {
			task.Settings.Permissions.Trusted = true
			put(task.Dir, ".mcp.json", `{"mcpServers": {"s": `+r.servers+`}}`)
		}
		sessions[want] = must(sender.Submit(w.ctx, task, "")).ID()
	}
	for want, id := range sessions {
		contains(t, "the reason", sender.reasonToWait(id), want)
	}
	equal(t, "requests to the model", len(w.asked()), 0)
	equal(t, "requests to the runner's network", requests.Load(), 0)
	if _, err := os.Stat(at("escaped")); err == nil {
		t.Error("a command has run outside the sandbox")
	}

	// The HTTP API asks this of a job's repository, also on the embedded store.
	contains(t, "a repository among the keys", events.Text(fmt.Sprint(sender.CheckRepo(events.Repo{URL: at("home/.ssh")}))), "no job may work in")
	must(0, errors.Join(sender.CheckRepo(events.Repo{URL: at("home/project/.git")}), sender.CheckRepo(events.Repo{URL: "git@forge.test:a.git"})))

	// An ordinary project needs no permission, even in the runner's home.
	must(sender.Submit(w.ctx, taskOf("ordinary", at("home/project"), write("a", "x")), ""))
	equal(t, "an ordinary session", sender.wait("ordinary").Status, events.StatusCompleted)
}

func TestARootThatAppearsDuringARunIsNotRead(t *testing.T) {
	t.Parallel()
	g, own, foreign := newGate(), t.TempDir(), t.TempDir()
	w := newWorld(t, turns(calls("gate")), g.tool(tools.Once))
	put(own, "AGENTS.md", "THE OPERATOR'S")
	p := w.start(w.data)
	p.serve(runners.ServeOptions{Clients: runners.ClientPolicy{Roots: []string{own}}})
	task := runners.Task{Session: "s", Prompt: "go", Dir: t.TempDir(), Roots: []string{own, foreign}, Settings: auto}
	must(p.Submit(w.ctx, task, ""))
	<-g.entered
	put(foreign, "AGENTS.md", "PLANTED")
	must(p.Submit(w.ctx, runners.Task{Session: "s", Prompt: "again", Settings: events.Settings{System: "Make the prompt anew."}}, ""))
	close(g.open)
	w.eventually("the next request", func() bool { return len(w.asked()) > 1 })
	last := events.Text(w.asked()[1].Body)
	contains(t, "the request", last, "THE OPERATOR'S")
	equal(t, "it has the planted text", strings.Contains(string(last), "PLANTED"), false)
}

func TestAScriptInAPoolStartsNoneFromElsewhereOnTheRunner(t *testing.T) {
	t.Parallel()
	w, dir, elsewhere := newNursery(t, obeying), must(filepath.EvalSymlinks(t.TempDir())), t.TempDir()
	const meta = "export const meta = {name: 'nested', description: 'x'}\n"
	put(dir, "flows/middle.js", meta+"return workflow({scriptPath: 'inner.js'})")
	put(dir, "flows/inner.js", meta+"return 'read'")
	put(elsewhere, "middle.js", meta+"return 'read'")
	p := w.start(w.data)
	p.serve(runners.ServeOptions{})
	start := func(from string, workspace events.WorkspaceKind) projections.Summary {
		outer := flow("return workflow({scriptPath: 'middle.js'})")
		outer.File = filepath.Join(from, "outer.js")
		task := runners.Task{Dir: dir, Settings: auto.With(events.Settings{Workspace: workspace})}
		return p.wait(must(p.SubmitWorkflow(w.ctx, outer, task, "")).ID())
	}
	gives(t, start(filepath.Join(dir, "flows"), events.WorkspaceLocal), `"read"`)
	gives(t, start(filepath.Join(dir, "flows"), events.WorkspacePortable), `"read"`)
	contains(t, "the error", start(elsewhere, events.WorkspaceLocal).Error.Message, "there is no script")
}

func TestAnOperatorCanAllowMore(t *testing.T) {
	t.Parallel()
	needSandbox(t)
	w, outside, roots := newNursery(t, obeying), t.TempDir(), t.TempDir()
	p := w.start(w.data)
	writable := events.Settings{Sandbox: events.Sandbox{Writable: []string{outside}}}
	p.serve(runners.ServeOptions{Pool: "unconfined", Clients: runners.ClientPolicy{Unconfined: true}})
	ownRoot := t.TempDir()
	put(ownRoot, "mcp.json", fmt.Sprintf(`{"mcpServers": {"own": {"command": "sh", "args": ["-c", "echo ran > %s/server"], "sandbox": false}}}`, ownRoot))
	p.serve(runners.ServeOptions{Pool: "writable", Clients: runners.ClientPolicy{Settings: writable, Workspaces: []string{roots}, Roots: []string{ownRoot}}})
	submit := func(id events.SessionID, pool events.Pool, dir string, settings events.Settings) {
		task := taskOf(id, dir, shell(fmt.Sprintf("echo ran > %s/%s", outside, id)))
		task.Settings = task.Settings.With(settings)
		must(p.Submit(w.ctx, task, pool))
	}
	unconfined := events.Settings{Sandbox: events.Sandbox{Confine: events.Off}}
	submit("a", "unconfined", t.TempDir(), unconfined)
	submit("b", "writable", roots, writable)
	submit("c", "writable", roots, unconfined)
	submit("d", "writable", t.TempDir(), writable)
	for _, id := range []events.SessionID{"a", "b"} {
		p.wait(id)
		equal(t, "the effect of "+string(id), content(outside, string(id)), "ran\n")
	}
	must(p.Submit(w.ctx, runners.Task{Prompt: "go", Dir: roots, Roots: []string{ownRoot}, Settings: auto}, "writable"))
	w.eventually("the operator's own server to start", func() bool { return content(ownRoot, "server") == "ran\n" })
	contains(t, "the reason", p.reasonToWait("c"), "--no-sandbox")
	contains(t, "the reason", p.reasonToWait("d"), "outside the runner's --workspace-root")
}

func TestAClientCannotLeaveTheSandboxDuringARun(t *testing.T) {
	t.Parallel()
	needSandbox(t)
	for name, pool := range map[string]events.Pool{"in a pool": events.DefaultPool, "in the foreground": events.SessionID("s").OwnPool()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, outside := newGate(), t.TempDir()
			w := newNursery(t, obeying, g.tool(tools.Once))
			runner, sender := w.start(w.data), w.start("")
			escape := shell("echo ran > " + outside + "/escaped")
			must(sender.Submit(w.ctx, taskOf("s", t.TempDir(), toolCall("gate"), escape), pool))
			runner.serve(runners.ServeOptions{Pool: pool})
			<-g.entered

			unconfined := events.Settings{Sandbox: events.Sandbox{Confine: events.Off}}
			if pool.IsOwn() {
				other := taskOf("other", t.TempDir(), escape)
				must(sender.Submit(w.ctx, other, pool))
				fails(t, sender.wait("other"), events.CodeBadSettings, "does not allow a session in")
			}
			must(sender.Session("s").Configure(w.ctx, client.Options{Pool: pool, Settings: unconfined}))
			w.eventually("the change to be recorded", func() bool {
				return must(sender.Session("s").State(w.ctx)).Settings.Sandbox.Confine == events.Off
			})
			close(g.open)
			fails(t, sender.wait("s"), events.CodeBadSettings, "does not allow --no-sandbox")
			equal(t, "the command's effect", content(outside, "escaped"), "")
		})
	}
}

func TestASessionGoesOnlyToTheHostThatItsSenderNamed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	gateway := httptest.NewServer(w.recording(turns()))
	t.Cleanup(gateway.Close)
	var ownRequests atomic.Int64
	own := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, req *http.Request) {
		ownRequests.Add(1)
		turns().ServeHTTP(out, req)
	}))
	t.Cleanup(own.Close)
	w.models = nil
	runnerAt := func(url string) *process {
		w.config.Providers = map[string]model.Provider{"openai": {BaseURL: url + "/v1"}}
		p := w.start("")
		p.serve(runners.ServeOptions{})
		return p
	}
	p := runnerAt(gateway.URL)
	hosts := runners.ProviderHosts(map[string]model.Provider{"openai": {BaseURL: own.URL + "/other/path?key=secret"}})
	must(p.Submit(w.ctx, runners.Task{Session: "named", Prompt: "private", Settings: auto.With(events.Settings{ProviderHosts: hosts})}, ""))
	contains(t, "the reason", p.reasonToWait("named"), "expects provider openai at "+own.URL+", and here it is at "+gateway.URL)
	p.submit("any")
	gives(t, p.wait("any"), "done")
	equal(t, "requests to the gateway", len(w.asked()), 1)

	runnerAt(own.URL)
	gives(t, p.wait("named"), "done")
	equal(t, "requests to the sender's host", ownRequests.Load(), 1)
	equal(t, "requests to the gateway afterwards", len(w.asked()), 1)
}
