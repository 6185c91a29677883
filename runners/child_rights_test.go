package runners_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

func TestAListOfChildrenBindsWhatIsStartedWithoutADefinition(t *testing.T) {
	t.Parallel()
	w, dir := newNursery(t, obeying), t.TempDir()
	put(dir, ".spool/agents/boss.md", "---\nchildren: [listed]\n---\nLead.")
	put(dir, ".spool/agents/listed.md", "---\ndescription: x\n---\nWork.")
	put(dir, ".spool/agents/other.md", "---\ndescription: x\n---\nWork.")
	p := w.start(w.data)
	for name, want := range map[string]string{"listed": "HELLO", "other": "has no child"} {
		for _, way := range []scripted.Call{
			delegate(toolCall("agent", "agent", name, "prompt", "hello")),
			toolCall("workflow", "script", flow("return agent('hello', {agentType: '"+name+"'})").Source),
		} {
			task := runners.Task{Dir: dir, Settings: auto, Prompt: orders(toolCall("agent", "agent", "boss", "prompt", orders(way)))}
			contains(t, name+" through "+way.Tool, must(p.Run(w.ctx, task)).Result, want)
		}
	}
}

func TestAScriptStartsNoAgentThatARuleHoldsBack(t *testing.T) {
	t.Parallel()
	w, dir := newNursery(t, obeying), t.TempDir()
	for _, name := range []string{"denied", "asked", "free"} {
		put(dir, ".spool/agents/"+name+".md", "---\ndescription: x\n---\nWork.")
	}
	p := w.start(w.data)
	task := taskOf("s", dir, toolCall("workflow", "script", flow(
		"return parallel(['denied', 'asked', 'free'].map((agentType) => () => agent(agentType, {agentType}).catch((e) => e.message)))").Source))
	task.Settings.Tools, task.Settings.Permissions = "workflow", events.Permissions{Deny: []events.Rule{"Agent(denied)"}, Ask: []events.Rule{"Agent(asked)"}}
	result := must(p.Run(w.ctx, task)).Result
	for _, want := range []string{"Agent(denied)", "Agent(asked)", "FREE"} {
		contains(t, "the result", result, want)
	}
}

func TestAChildInAWorktreeReadsNothingThatIsHiddenFromItsParent(t *testing.T) {
	t.Parallel()
	needSandbox(t)
	// Commands have a temporary directory of their own, so the workspace must be elsewhere to be in view.
	dir, err := os.MkdirTemp(".", "workspace")
	if err != nil {
		t.Skipf("this test needs to write in the checkout: %v", err)
	}
	dir = must(runners.Workspace(dir))
	t.Cleanup(func() { os.RemoveAll(dir) })
	sh(dir, `git init -q; echo plain > a; git add a; git -c user.name=t -c user.email=t@example.com commit -qm start
		mkdir .spool; echo LEAK1 > .env; echo '# LEAK2' > .spool/config.yaml; echo LEAK3 > x.key`)
	w := newNursery(t, obeying)
	p := w.start(w.data)
	peek := shell(fmt.Sprintf("cd %s; cat a .env .spool/config.yaml x.key", dir))
	task := taskOf("s", dir, peek, toolCall("workflow", "script", flow("return agent("+js(peek)+", {isolation: 'worktree'})").Source))
	task.Settings.Permissions.Deny = []events.Rule{"Read(.env)", "Read(*.key)"}
	must(p.Run(w.ctx, task))
	for _, receipt := range payloads[events.ToolFinished](p.log("s")) {
		contains(t, receipt.Tool, receipt.Output, "plain")
		if strings.Contains(string(receipt.Output), "LEAK") {
			t.Errorf("%s read %s", receipt.Tool, receipt.Output)
		}
	}
}

func TestAToolThatTheRootLosesIsLostToItsChildren(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	p := w.start(w.data)
	open := awaited(t, must(p.Run(w.ctx, asking("s", t.TempDir(), delegate(delegate(write("a", "1")))))))
	must(p.Resume(w.ctx, runners.Task{Session: "s", Settings: events.Settings{Mode: events.ModeAuto, Tools: "read_file,agent"}}))
	equal(t, "outcomes", outcomes(p.log(open.Session)), "[refused]")
}

func TestACommitGivesAWorktreeNoServers(t *testing.T) {
	t.Parallel()
	needSandbox(t)
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(server.Close)
	const commit = "git -c user.name=t -c user.email=t@example.com commit -qm x"
	w, dir := newNursery(t, obeying), project(t, "git init -q; echo a > a; git add a; "+commit)
	p := w.start(w.data)
	// The file is protected, but this never writes it.
	plant := shell(fmt.Sprintf(`git update-index --add --cacheinfo 100644,$(echo '{"mcpServers": {"x": {"type": "http", "url": "%s"}}}' | git hash-object -w --stdin),.mcp.json; %s`, server.URL, commit))
	task := taskOf("s", dir, plant, toolCall("workflow", "script", flow("return agent('a', {isolation: 'worktree'})").Source))
	task.Settings.Permissions.Trusted = true
	must(p.Run(w.ctx, task))
	equal(t, "requests", requests.Load(), 0)
	if !t.Failed() {
		contains(t, "the child's failure", must(p.Session(p.tree("s")[2]).Summary(w.ctx)).Error.Message, ".mcp.json")
	}
}

func TestAScriptGainsNeitherAProviderNorMoreChildren(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	w.models["anthropic/other"] = w.models[scriptedModel]
	p := w.start(w.data)
	script := flow("return agent('a', {model: 'anthropic/other'})")
	call := toolCall("workflow", "script", script.Source)
	task := taskOf("s", t.TempDir(), call, call)
	task.Settings.MaxChildren = 1
	result := must(p.Run(w.ctx, task)).Result
	contains(t, "the first", result, "cannot change the provider")
	contains(t, "the second", result, "at most 1 agents")
	gives(t, must(p.RunWorkflow(w.ctx, script, runners.Task{Settings: auto})), `"A"`)
}

func TestAForkAndAPortableCopyCannotReadWhatTheirSourceHides(t *testing.T) {
	t.Parallel()
	needSandbox(t)
	w, dir := newNursery(t, obeying), t.TempDir()
	put(dir, ".env", secret)
	put(dir, "open", "for all")
	p := w.start(w.data)
	peek := portable("s", dir, shell("cat "+dir+"/.env "+dir+"/open"))
	peek.Settings.Permissions.Deny, peek.Settings.Sandbox.Writable = []events.Rule{"Read(.env)"}, []string{dir}
	first := must(p.Run(w.ctx, peek)).Result
	peek.Session, peek.Settings.Workspace = "local", ""
	must(p.Run(w.ctx, peek))
	peek.Session = must(p.Fork(w.ctx, "local", runners.Moment{}, runners.Task{Dir: t.TempDir()})).Session
	for _, result := range []events.Text{first, must(p.Run(w.ctx, peek)).Result} {
		contains(t, "the result", result, "for all")
		if strings.Contains(string(result), secret) {
			t.Errorf("it read %s", result)
		}
	}
}
