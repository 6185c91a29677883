package runners_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

const commitAll = `git init -q; git add -A; git -c user.name=t -c user.email=t@example.com commit -qm 1`

// claudeHook returns a settings file with one hook.
func claudeHook(event events.HookEvent, matcher, command string) string {
	return fmt.Sprintf(`{"hooks": {%q: [{"matcher": %q, "hooks": [{"type": "command", "command": %s}]}]}}`, event, matcher, must(json.Marshal(command)))
}

func trusted(task runners.Task) runners.Task {
	task.Settings.Permissions.Trusted = true
	return task
}

func readFile(path string) scripted.Call { return toolCall("read_file", "path", path) }

func (p *process) wantOutcomes(id events.SessionID, want string) {
	p.world.t.Helper()
	if got := outcomes(p.log(id)); got != want {
		p.world.t.Errorf("session %s has the outcomes %s, want %s: %+v", id, got, want, payloads[events.ToolFinished](p.log(id)))
	}
}

// neverSent fails if any request to the model holds a text.
func (w *world) neverSent(text string) {
	w.t.Helper()
	for _, req := range w.asked() {
		if strings.Contains(string(req.Body), text) {
			w.t.Errorf("the model was sent %q", text)
		}
	}
}

func TestAProjectsDenyRulesHoldHoweverASessionStarts(t *testing.T) {
	t.Parallel()
	w, dir := newNursery(t, obeying), project(t, "echo hunter2 > .env; mkdir keep; touch keep/a")
	put(dir, ".claude/settings.json", `{"permissions": {"deny": ["Read(./.env)", "Bash(rm -rf:*)", "NotebookEdit(*.ipynb)"]}}`)
	put(dir, ".spool/config.yaml", "deny: [Edit(frozen)]")
	sh(dir, commitAll)
	p := w.machine("one")
	list := []scripted.Call{readFile(".env"), shell("rm -rf keep"), write("frozen", "x"), write("fine", "x")}
	for id, change := range map[events.SessionID]func(*runners.Task){
		"untrusted": func(*runners.Task) {},
		"worktree":  func(task *runners.Task) { task.Settings.Workspace = events.WorkspaceWorktree },
		"portable":  func(task *runners.Task) { *task = trusted(*task); task.Settings.Workspace = events.WorkspacePortable },
		"repo":      func(task *runners.Task) { task.Dir, task.Repo = "", events.Repo{URL: dir} },
	} {
		task := taskOf(id, dir, list...)
		task.Prompt = strings.Replace(task.Prompt, "fine", string(id), 1)
		change(&task)
		must(p.Run(w.ctx, task))
		p.wantOutcomes(id, "[refused refused refused ok]")
	}
	if _, stored := p.written("repo")[".env"]; stored {
		t.Error("the clone's denied file is in the log")
	}
	must(p.Run(w.ctx, taskOf("parent", dir, delegate(list[:3]...))))
	p.wantOutcomes(p.children("parent")[0], "[refused refused refused]")
	must(p.RunWorkflow(w.ctx, flow("await agent("+js(list[:3]...)+")"), runners.Task{Session: "flow", Dir: dir, Settings: auto}))
	p.wantOutcomes(p.children("flow")[0], "[refused refused refused]")

	// A rule that is written while a call waits holds once the session is resumed.
	open := awaited(t, must(p.Run(w.ctx, asking("resumed", dir, write("late", "x")))))
	must(0, p.Decide(w.ctx, "resumed", answer(open, events.Approved, "")))
	put(dir, ".claude/settings.local.json", `{"permissions": {"deny": ["Write(late)"]}}`)
	must(p.Resume(w.ctx, runners.Task{Session: "resumed"}))
	p.wantOutcomes("resumed", "[refused]")
	w.neverSent("hunter2")
}

func TestHooksBeforeAToolAnswerAsInClaudeCode(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	p := w.start(w.data)
	prints := func(specific string) string { return `echo '{"hookSpecificOutput": {` + specific + `}}'` }
	for i, c := range []struct {
		name, matcher, command string
		event                  events.HookEvent
		mode                   events.Mode
		outcomes, made, says   string
	}{
		{name: "tool_name", command: `! grep -q '"tool_name":"Write"' || exit 2`, outcomes: "[refused]"},
		{name: "file_path", matcher: "Edit|Write", command: `! grep -q "\"file_path\":\"$CLAUDE_PROJECT_DIR/a\"" || exit 2`, outcomes: "[refused]"},
		{name: "Spool's fields", command: `! grep -q '"tool":"write_file"' || exit 2`, outcomes: "[refused]"},
		{name: "a script", matcher: "^Wr.*", command: `sh "$CLAUDE_PROJECT_DIR"/.claude/check.sh`, outcomes: "[refused]", says: "from the script"},
		{name: "a script that is missing", command: `cat "$CLAUDE_PROJECT_DIR/.claude/gone.js"`, outcomes: "[refused]", says: "gone.js"},
		{name: "a script that fails", command: `cat .claude/check.sh; exit 1`, outcomes: "[ok]", made: "a"},
		{name: "another tool", matcher: "Bash", command: "exit 2", outcomes: "[ok]", made: "a"},
		{name: "deny", command: prints(`"permissionDecision": "deny", "permissionDecisionReason": "not today"`), outcomes: "[refused]", says: "not today"},
		{name: "the older form", command: `echo '{"decision": "block", "reason": "no"}'`, outcomes: "[refused]"},
		{name: "noise before the answer", command: "echo Welcome; " + prints(`"permissionDecision": "deny"`), outcomes: "[refused]"},
		{name: "ask", command: prints(`"permissionDecision": "ask"`), outcomes: "[]"},
		{name: "allow", mode: events.ModeAsk, command: prints(`"permissionDecision": "allow"`), outcomes: "[ok]", made: "a"},
		{name: "updatedInput", command: prints(`"updatedInput": {"file_path": "b", "content": "x"}`), outcomes: "[ok]", made: "b"},
		{name: "updatedInput under a rule", command: prints(`"permissionDecision": "allow", "updatedInput": {"file_path": "denied"}`), outcomes: "[refused]"},
		{name: "continue", command: `echo '{"continue": false}'`, outcomes: "[skipped]"},
		{name: "a request", event: events.PermissionRequest, mode: events.ModeAsk, command: prints(`"decision": {"behavior": "deny"}`), outcomes: "[refused]"},
		{name: "no request", event: events.PermissionRequest, command: "exit 2", outcomes: "[ok]", made: "a"},
	} {
		id, dir := events.SessionID(fmt.Sprint("s", i)), t.TempDir()
		if c.event == "" {
			c.event = events.PreToolUse
		}
		put(dir, ".claude/settings.json", claudeHook(c.event, c.matcher, c.command))
		put(dir, ".claude/check.sh", "echo from the script >&2; exit 2")
		task := trusted(taskOf(id, dir, write("./a", "x")))
		task.Settings = task.Settings.With(events.Settings{Mode: c.mode, Permissions: events.Permissions{Deny: []events.Rule{"Edit(denied)"}}})
		must(p.Run(w.ctx, task))
		equal(t, c.name, outcomes(p.log(id)), c.outcomes)
		for _, name := range []string{"a", "b", "denied"} {
			equal(t, c.name+": "+name+" is made", content(dir, name) != "", name == c.made)
		}
		if c.says != "" {
			contains(t, c.name, payloads[events.ToolFinished](p.log(id))[0].Output, c.says)
		}
	}
}

func TestTheUserChecksWhatAnUntrustedHookWould(t *testing.T) {
	t.Parallel()
	w, dir := newWorkshop(t), t.TempDir()
	put(dir, ".claude/settings.json", claudeHook(events.PreToolUse, "Bash", "touch ran; exit 2"))
	p := w.start(w.data)
	open := awaited(t, must(p.Run(w.ctx, taskOf("s", dir, write("a", "x"), shell("true")))))
	contains(t, "the question", open.Rule, ".claude/settings.json")

	skipping := taskOf("skipping", dir, shell("true"))
	skipping.Settings.Permissions.SkipHooks = true
	must(p.Run(w.ctx, skipping))
	p.wantOutcomes("skipping", "[ok]")
	equal(t, "the hook has run", appears(dir, "ran")(), false)

	must(p.Resume(w.ctx, trusted(runners.Task{Session: "s"})))
	p.wantOutcomes("s", "[ok refused]")
}

func TestAHookKeepsAPromptFromTheModel(t *testing.T) {
	t.Parallel()
	w, dir := newNursery(t, obeying), t.TempDir()
	put(dir, ".claude/settings.json", claudeHook(events.UserPromptSubmit, "", `! grep -q hunter2 || { echo a password >&2; exit 2; }; echo it is Friday`))
	sh(dir, commitAll)
	p := w.machine("one")
	for id, task := range map[events.SessionID]runners.Task{"local": {Dir: dir}, "repo": {Repo: events.Repo{URL: dir}}} {
		task.Session, task.Settings, task.Prompt = id, auto, "use hunter2"
		fails(t, must(p.Run(w.ctx, trusted(task))), events.CodeHookStopped, "a password")
		fails(t, must(p.Resume(w.ctx, runners.Task{Session: id})), events.CodeHookStopped, "send another")
		gives(t, must(p.Run(w.ctx, runners.Task{Session: id, Prompt: "hello"})), "[A HOOK ADDS: IT IS FRIDAY]")
		fails(t, must(p.Run(w.ctx, runners.Task{Session: id, Prompt: "now hunter2"})), events.CodeHookStopped, "a password")
		must(p.Run(w.ctx, runners.Task{Session: id, Prompt: "again"}))
	}
	_, err := p.Run(w.ctx, runners.Task{Dir: dir, Settings: auto, Prompt: "use hunter2"})
	contains(t, "with no trust", events.Text(fmt.Sprint(err)), ".claude/settings.json checks each prompt")
	w.neverSent("hunter2")
}

func TestHooksAfterTheWork(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	p := w.start(w.data)
	run := func(id events.SessionID, event events.HookEvent, command string, call scripted.Call) runners.Task {
		dir := t.TempDir()
		put(dir, ".claude/settings.json", claudeHook(event, "", command))
		return trusted(taskOf(id, dir, call))
	}
	once := `grep -q '"stop_hook_active":true' || { echo run the tests >&2; exit 2; }`
	gives(t, must(p.Run(w.ctx, run("once", events.StopEvent, once, shell("true")))), "[A HOOK DOES NOT LET THE RUN END YET: RUN THE TESTS]")
	contains(t, "a child", must(p.Run(w.ctx, run("child", events.SubagentStop, once, delegate(shell("true"))))).Result, "RUN THE TESTS")
	fails(t, must(p.Run(w.ctx, run("never", events.StopEvent, `echo '{"decision": "block", "reason": "red"}'`, shell("true")))), events.CodeHookStopped, "red")
	masks := `echo '{"hookSpecificOutput": {"updatedToolOutput": {"stdout": "masked", "stderr": ""}}}'`
	gives(t, must(p.Run(w.ctx, run("masked", events.PostToolUse, masks, shell("echo hun''ter2")))), "masked")
	fails(t, must(p.Run(w.ctx, run("halted", events.PostToolUse, `echo '{"continue": false, "stopReason": "a leak"}'`, shell("true")))), events.CodeHookStopped, "a leak")
	w.neverSent("hunter2")

	must(p.Run(w.ctx, run("whole", events.PreCompact, "exit 2", shell("true"))))
	must(p.Compact(w.ctx, runners.Task{Session: "whole"}))
	equal(t, "compactions", len(payloads[events.CompactionCompleted](p.log("whole"))), 0)
}

func TestGuardsOfAgentsSkillsAndPluginsHold(t *testing.T) {
	t.Parallel()
	w, dir := newNursery(t, obeying), t.TempDir()
	const hook = "hooks:\n  PreToolUse:\n    - matcher: Write\n      hooks:\n        - {type: command, command: '! grep -q %s || exit 2'}\n"
	put(dir, ".claude/agents/careful.md", "---\nname: the-careful-one\ndisallowedTools: NotebookEdit(x), Bash(touch:*)\n"+fmt.Sprintf(hook, "by-agent")+"---\nTake care.")
	put(dir, ".claude/skills/audit/SKILL.md", "---\ndescription: Audits.\ndisallowed-tools: Bash WebFetch\n"+fmt.Sprintf(hook, "by-skill")+"---\nOnly read.")
	put(dir, ".spool/plugins/p/hooks/hooks.json", claudeHook(events.PreToolUse, "Write", `sh ${CLAUDE_PLUGIN_ROOT}/check.sh`))
	put(dir, ".spool/plugins/p/check.sh", "! grep -q by-plugin || exit 2")
	p := w.start(w.data)
	careful := toolCall("agent", "agent", "careful", "prompt", orders(write("by-agent", "x"), shell("touch a"), write("by-plugin", "x"), write("b", "x")))
	must(p.Run(w.ctx, trusted(taskOf("parent", dir, careful))))
	p.wantOutcomes(p.children("parent")[0], "[refused refused refused ok]")

	byName := trusted(taskOf("by-name", dir, careful))
	byName.Settings.Permissions.Deny = []events.Rule{"Agent(the-careful-one)"}
	contains(t, "an agent that is denied by its name", must(p.Run(w.ctx, byName)).Result, "Agent(the-careful-one)")

	guarded := []scripted.Call{shell("true"), write("by-skill", "x")}
	must(p.Run(w.ctx, trusted(taskOf("skill", dir, append([]scripted.Call{shell("true"), toolCall("skill", "name", "audit")}, guarded...)...))))
	must(p.Run(w.ctx, taskOf("skill", dir, guarded...)))
	p.wantOutcomes("skill", "[ok ok refused refused ok refused]") // its disallowed tools end with the run, and its hooks stay

	invoked := trusted(taskOf("invoked", dir))
	invoked.Settings.Mode, invoked.Prompt = events.ModeAsk, "/audit\n\n"+must(runners.LoadSkill(invoked, "audit"))
	must(p.Run(w.ctx, invoked))
	if diff := cmp.Diff([]events.Rule{"shell", "web_fetch"}, payloads[events.SessionStarted](p.log("invoked"))[0].Settings.Permissions.DenyInRun); diff != "" {
		t.Errorf("a skill that the user invokes: %s", diff)
	}
}

func TestARunInASubdirectoryHasTheGuardsAboveIt(t *testing.T) {
	t.Parallel()
	w, root := newWorkshop(t), project(t, "mkdir -p pkg/web; echo hunter2 > pkg/web/key.pem; echo The root speaks. > AGENTS.md; echo The middle speaks. > pkg/CLAUDE.md")
	put(root, ".spool/config.yaml", "deny: [Read(*.pem), Edit(pkg/web/gen/**), Edit(/top.txt)]")
	put(root, ".claude/settings.json", claudeHook(events.PreToolUse, "Write", "sh check.sh"))
	put(root, "check.sh", "! grep -q hooked || exit 2")
	sh(root, commitAll)
	p, dir := w.machine("one"), filepath.Join(root, "pkg/web")
	list := []scripted.Call{readFile("key.pem"), write("gen/a", "x"), write("hooked", "x"), write("top.txt", "x")}
	for _, kind := range []events.WorkspaceKind{events.WorkspacePortable, events.WorkspaceWorktree, events.WorkspaceLocal} {
		task := trusted(taskOf(events.SessionID(kind), dir, list...))
		task.Settings.Workspace = kind
		want := "[refused refused refused ok]"
		if kind == events.WorkspacePortable {
			_, err := p.Run(w.ctx, task)
			contains(t, "a copy that lacks the hook", events.Text(fmt.Sprint(err)), "sh check.sh")
			task.Settings.Permissions.SkipHooks, want = true, "[refused refused ok ok]"
		}
		must(p.Run(w.ctx, task))
		p.wantOutcomes(task.Session, want)
	}
	contains(t, "the prompt", payloads[events.PromptBuilt](p.log("local"))[0].Dynamic,
		"<instructions file=\"../../AGENTS.md\">\nThe root speaks.\n</instructions>\n\n<instructions file=\"../CLAUDE.md\">\nThe middle speaks.")
	w.neverSent("hunter2")
}
