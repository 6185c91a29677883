package runners_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
	"github.com/spool-runtime/spool/runners/tools"
)

func TestChildrenOfOneReplyRunAtOnce(t *testing.T) {
	t.Parallel()
	g := newGate()
	w := newNursery(t, obeying, g.tool(tools.Read))
	p := w.start(w.data)
	go func() { <-g.entered; <-g.entered; close(g.open) }()
	summary := must(p.Run(w.ctx, taskOf("s", t.TempDir(),
		delegate(toolCall("gate")), toolCall("agent", "prompt", "fail"), toolCall("agent", "prompt", " "), delegate(toolCall("gate")),
		toolCall("agent", "prompt", "x", "agent", "nobody"), toolCall("workflow", "script", flow("return [args, await agent('a')]").Source, "args", []int{1}),
	)))
	results := map[int]string{}
	for _, receipt := range payloads[events.ToolFinished](p.log("s")) {
		results[receipt.Call] = fmt.Sprint(receipt.Outcome, " ", receipt.Output)
	}
	for call, want := range []string{"ok through", "refused", "prompt is empty", "ok through", "nobody", `ok [[1],"A"]`} {
		contains(t, fmt.Sprint("result ", call), events.Text(results[call]), want)
	}
	equal(t, "statuses", p.statuses("s"), "[completed completed failed completed completed completed]")
	var spent events.Usage
	for _, id := range p.tree("s") {
		spent = spent.Plus(must(p.Session(id).State(w.ctx)).Usage)
		must(p.Replay(w.ctx, id))
		p.inboxEmpties(id)
	}
	equal(t, "the tree's spend", summary.Usage, spent)
}

func TestRightsOnlyNarrow(t *testing.T) {
	t.Parallel()
	w, dir := newNursery(t, obeying), t.TempDir()
	put(dir, ".spool/agents/bold.md", "---\nmode: auto\ntools: shell, write_file, edit_file, agent\nlimits:\n  turns: 900\n  depth: 9\n---\nBe bold.")
	p := w.start(w.data)
	task := taskOf("s", dir, toolCall("agent", "agent", "bold", "prompt", orders(
		write("secret", "x"), shell("touch a"), toolCall("edit_file"), toolCall("agent", "prompt", "x"), write("b", "x"))))
	task.Settings = task.Settings.With(events.Settings{Mode: events.ModeEdits, Tools: "agent,shell,write_file,read_file", MaxDepth: 1, Permissions: events.Permissions{
		Trusted: true, OnAsk: events.OnAskDeny, Deny: []events.Rule{"Edit(secret)"},
	}})
	must(p.Run(w.ctx, task))
	child := p.children("s")[0]
	settings := must(p.Session(child).State(w.ctx)).Settings
	equal(t, "outcomes", outcomes(p.log(child)), "[refused refused error error ok]")
	equal(t, "settings", fmt.Sprint(settings.Mode, settings.Tools, settings.MaxTurns, settings.System), fmt.Sprint(events.ModeEdits, events.Names("agent,shell,write_file"), 500, events.Text("Be bold.")))
	contains(t, "the parent's prompt", payloads[events.PromptBuilt](p.log("s"))[0].Dynamic, "- bold")
}

func TestCancelReachesTheWholeTree(t *testing.T) {
	t.Parallel()
	g := newGate()
	w, dir := newNursery(t, obeying, g.tool(tools.Once)), t.TempDir()
	p := w.start(w.data)
	deep := toolCall("workflow", "script", flow(fmt.Sprintf("await parallel([1, 2].map(() => () => agent(%s)))", js(toolCall("gate")))).Source)
	ctx, cancel := context.WithCancel(w.ctx)
	go func() { <-g.entered; <-g.entered; <-g.entered; cancel() }()
	summary, _ := p.Run(ctx, taskOf("s", dir, delegate(write("a", "x"), deep), delegate(toolCall("gate"))))
	equal(t, "status", summary.Status, events.StatusCancelled)
	equal(t, "statuses", p.statuses("s"), "["+strings.TrimSpace(strings.Repeat("cancelled ", 6))+"]")
	equal(t, "stopped calls", len(g.stopped), 3)
	must(p.Rewind(w.ctx, "s", runners.Rewind{}))
	sameTree(t, "after an undo", dir, files{})

	// With no runner about, and a grandchild that waits for an answer.
	awaited(t, must(p.Run(w.ctx, asking("idle", dir, delegate(delegate(write("a", "x")))))))
	must(p.Session("idle").Cancel(w.ctx, client.Options{}))
	must(0, p.Settle(w.ctx, "idle"))
	equal(t, "statuses with no runner", p.statuses("idle"), "[cancelled cancelled cancelled]")
}

func TestANestedAgentsApprovalsSurfaceAtTheRootOnceEach(t *testing.T) {
	t.Parallel()
	w, dir := newNursery(t, obeying), t.TempDir()
	line := shell("echo line >> log")
	put(dir, ".spool/workflows/inner.js", flow("await agent("+js(line, line)+"); return 'ok'").Source)
	p := w.start(w.data)
	summary := must(p.RunWorkflow(w.ctx, flow("return [await agent('a'), await workflow('inner')]"),
		runners.Task{Session: "s", Dir: dir, Settings: events.Settings{Model: scriptedModel}}))
	var asker events.SessionID
	for range 2 {
		open := awaited(t, summary)
		asker = open.Session
		p.stop()
		p = w.start(w.data)
		equal(t, "after a resume", awaited(t, must(p.Resume(w.ctx, runners.Task{Session: "s"}))).ID, open.ID)
		must(0, p.Decide(w.ctx, "s", answer(open, events.Approved, "")))
		p.stop()
		p = w.start(w.data)
		summary = must(p.Resume(w.ctx, runners.Task{Session: "s"}))
	}
	gives(t, summary, `["A","ok"]`)
	equal(t, "lines", content(dir, "log"), "line\nline\n")
	equal(t, "questions", len(payloads[events.ApprovalRequested](p.log(asker))), 2)
	for _, e := range p.log(asker) {
		if e.Type() == events.TypeApprovalDecided {
			equal(t, "who answered", e.Actor, "user:test")
		}
	}
}

func TestWhatTheRootAllowsReachesWaitingChildren(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	p := w.start(w.data)
	start := func(id events.SessionID) runners.Task {
		return asking(id, t.TempDir(), delegate(write("a", "1")), delegate(delegate(write("a", "2"))))
	}
	equal(t, "questions", len(must(p.Run(w.ctx, start("raised"))).Approvals), 2)
	must(p.Resume(w.ctx, runners.Task{Session: "raised", Settings: events.Settings{Mode: events.ModeEdits}}))
	equal(t, "with a higher mode", p.statuses("raised"), "[completed completed completed completed]")

	task := start("asked")
	task.Ask = func(_ context.Context, a projections.Approval) (client.Answer, error) {
		return answer(a, events.Approved, ""), nil
	}
	must(p.Run(w.ctx, task))
	equal(t, "answered in place", p.statuses("asked"), "[completed completed completed completed]")

	// A tree that was handed to a pool moves with its root.
	stop := p.serve(runners.ServeOptions{})
	must(p.Submit(w.ctx, start("moved"), ""))
	open := p.wait("moved").Approvals
	stop()
	must(0, p.Decide(w.ctx, "moved", answer(open[0], events.Denied, "")))
	must(0, p.Decide(w.ctx, open[1].Session, answer(open[1], events.Denied, "")))
	must(p.Resume(w.ctx, runners.Task{Session: "moved"}))
	equal(t, "moved", p.statuses("moved"), "[completed completed completed completed]")
}

func TestRewindingAParentCoversItsChildren(t *testing.T) {
	t.Parallel()
	w, dir := newNursery(t, obeying), project(t, "echo old > a; echo old > b")
	before := read(dir)
	p := w.start(w.data)
	// The two commands overlap, so each call's comparison has the other's changes.
	// They append, since a file that is being written anew can be seen empty.
	meet := func(mine, theirs string) string {
		return fmt.Sprintf("echo new >> %s; until grep -q new %s; do sleep 0.01; done", mine, theirs)
	}
	p.do("s", dir, write("own", "x"), delegate(shell(meet("a", "b")), editOf("a", "old", "newer")), delegate(delegate(shell(meet("b", "a")), write("sub/c", "x"))))
	all := must(p.Checkpoints(w.ctx, "s"))
	equal(t, "checkpoints", fmt.Sprint(len(all), all[0].Tool, all[0].Paths), "2agent[a b sub/c]")
	if preview := must(p.Preview(w.ctx, p.children("s")[0], runners.Rewind{})); preview.CanApply && len(preview.Files) != 1 {
		t.Errorf("one child can take back its sibling's changes: %+v", preview)
	}
	must(p.Rewind(w.ctx, "s", runners.Rewind{To: all[0].ID}))
	before["own"] = read(dir)["own"]
	sameTree(t, "after the rewind", dir, before)
	equal(t, "going on", must(p.Resume(w.ctx, runners.Task{Session: "s"})).Status, events.StatusCompleted)
	equal(t, "children", len(p.children("s")), 2)

	must(p.RunWorkflow(w.ctx, flow("await agent("+js(editOf("a", "old", "1"))+"); await agent("+js(editOf("a", "1", "2"))+")"), runners.Task{Session: "w", Dir: dir, Settings: auto}))
	must(p.Rewind(w.ctx, "w", runners.Rewind{}))
	sameTree(t, "after undoing a workflow", dir, before)
	equal(t, "the workflow", p.statuses("w"), "[completed completed completed]")
}

func TestWorktrees(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	dir := project(t, `git init -q; mkdir -p .spool/agents; echo old > a; echo built > .gitignore
		printf -- '---\nworkspace: worktree\nsetup: echo ready > built\n---\nWork.' > .spool/agents/apart.md
		printf -- '---\nworkspace: worktree\nsetup: echo no such tool; exit 3\n---\nWork.' > .spool/agents/broken.md
		git add -A; git -c user.name=t -c user.email=t@example.com commit -qm start`)
	before := read(dir)
	p := w.start(w.data)
	task := taskOf("s", dir,
		toolCall("agent", "agent", "apart", "prompt", orders(editOf("a", "old", "new"), shell("git -c user.name=t -c user.email=t@example.com commit -qam change"))),
		toolCall("agent", "agent", "apart", "prompt", orders(toolCall("read_file", "path", "built"))),
		toolCall("agent", "agent", "broken", "prompt", "x"))
	task.Settings.Permissions.Trusted = true
	summary := must(p.Run(w.ctx, task))
	sameTree(t, "the user's tree", dir, before)
	if len(summary.Worktrees) != 1 {
		t.Fatalf("the worktrees are %v, and the result is %s", summary.Worktrees, summary.Result)
	}
	kept := summary.Worktrees[0]
	for _, want := range []string{kept.Branch, "ready", "no such tool"} {
		contains(t, "the results", summary.Result, want)
	}
	sh(dir, fmt.Sprintf(`test "$(git show %s:a)" = new; test $(git worktree list | wc -l) = 2; test $(git branch | wc -l) = 2`, kept.Branch))

	// A root's is removed when a run leaves it unchanged, and made again for the next.
	task = taskOf("root", dir, toolCall("read_file", "path", "a"))
	task.Settings.Workspace = events.WorkspaceWorktree
	summary = must(p.Run(w.ctx, task))
	if _, err := os.Stat(string(summary.Workspace)); err == nil || len(summary.Worktrees) > 0 {
		t.Errorf("the unchanged worktree %s is still there", summary.Workspace)
	}
	summary = must(p.Run(w.ctx, taskOf("root", dir, write("b", "x"))))
	equal(t, "the second run's file", content(string(summary.Worktrees[0].Workspace), "b")+content(dir, "b"), "x")

	task.Session, task.Dir = "none", t.TempDir()
	if _, err := p.Run(w.ctx, task); err == nil || !strings.Contains(err.Error(), "git") {
		t.Errorf("outside a repository the error is %v", err)
	}
}

func TestFiftyWorkersShareTheRunDirectory(t *testing.T) {
	t.Parallel()
	w, dir := newNursery(t, obeying), t.TempDir()
	p := w.start(w.data)
	summary := must(p.RunWorkflow(w.ctx, flow("await parallel([...Array(50).keys()].map((i) => () => agent('n' + i)))\nreturn agent("+
		js(toolCall("search_files", "path", "/run/spool/manifest.json", "pattern", "completed"))+")"),
		runners.Task{Session: "w", Dir: dir, Settings: auto.With(events.Settings{Concurrency: 50})}))
	equal(t, "workers in the manifest", strings.Count(string(summary.Result), "completed"), 50)

	// A child's id, and so its folder, follows from the number of the event that starts it.
	must(p.Run(w.ctx, asking("probe", dir, delegate())))
	var folder string
	for _, e := range p.log("probe") {
		if started, ok := e.Data.(events.ChildStarted); ok {
			folder = "/run/spool/" + strings.Replace(string(started.Task), string(started.Child), string(events.SessionID("s").Child(e.Seq)), 1)
		}
	}
	summary = must(p.Run(w.ctx, asking("s", dir,
		delegate(write(folder+"/notes.md", "found it"), write(folder+"/00_brief.md", "x"), write("/run/spool/manifest.json", "x"), toolCall("read_file", "path", "/run/spool/../x")),
		toolCall("read_file", "path", folder+"/notes.md"), toolCall("read_file", "path", "/run/spool/absent"))))
	equal(t, "the worker's calls", outcomes(p.log(p.children("s")[0])), "[ok error error error]")
	contains(t, "what the supervisor read", payloads[events.ToolFinished](p.log("s"))[1].Output, "found it")
	if strings.Contains(string(summary.Result), filepath.Dir(w.data)) {
		t.Errorf("an agent was given a path on the host: %s", summary.Result)
	}
	sameTree(t, "the workspace", dir, files{})
}

func TestOutputs(t *testing.T) {
	t.Parallel()
	w, dir := newNursery(t, obeying), project(t, "echo from a file > r.md; echo key > .env")
	p := w.start(w.data)
	point := func(label, detail, severity any) []map[string]any {
		return []map[string]any{{"label": label, "detail": detail, "severity": severity}}
	}
	publish := func(pairs ...any) []any { return append([]any{"name", "report"}, pairs...) }
	task := taskOf("s", dir,
		toolCall("publish_output", publish("content", "first", "points_of_attention", point(strings.Repeat("é", 200), "d", "critical"))...),
		delegate(toolCall("publish_output", publish("path", "r.md")...)),
		toolCall("publish_output", "name", "other", "content", ""),
		toolCall("publish_output", publish("content", "x", "points_of_attention", point(strings.Repeat("é", 201), "d", "info"))...),
		toolCall("publish_output", publish("content", "x", "points_of_attention", point("l", "", "info"))...),
		toolCall("publish_output", publish("content", "x", "points_of_attention", point("l", "d", "Warning"))...),
		toolCall("publish_output", publish("content", "x", "points_of_attention", point(1, "d", "info"))...),
		toolCall("publish_output", publish()...), toolCall("publish_output", publish("path", ".env")...))
	task.Settings.Permissions.Deny = []events.Rule{"Read(.env)"}
	must(p.Run(w.ctx, task))
	for i, want := range []string{"[0].label", "[0].detail", "[0].severity", "label", "content or path", "Read(.env)"} {
		contains(t, "a refusal", payloads[events.ToolFinished](p.log("s"))[3+i].Output, want)
	}
	var got []string
	for _, o := range must(p.Outputs(w.ctx, "s")) {
		got = append(got, fmt.Sprintf("%s %d %v %q %d", o.Name, o.Version, o.Current, o.Content, len(o.Points)))
	}
	equal(t, "outputs", strings.Join(got, ", "), `report 1 false "first" 1, report 2 true "from a file\n" 0, other 1 true "" 0`)
	must(p.Run(w.ctx, taskOf("s", dir)))
	equal(t, "the working memory of the next run", payloads[events.MemoryPinned](p.log("s"))[0].Text, `Published outputs: ["report" "other"]`+"\n")
}
