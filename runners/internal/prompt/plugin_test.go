package prompt_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/internal/prompt"
)

func TestPluginsHaveTheirOwnNames(t *testing.T) {
	t.Parallel()
	src := sources(t, files{
		"r1/plugins/p/agents/lead.md":         agentFile("skills: lint\nchildren: helper, q:twice", "Lead."),
		"r1/plugins/p/agents/helper.md":       "The plugin's.",
		"r1/plugins/p/agents/twice.md":        "P.",
		"r1/plugins/p/skills/lint/SKILL.md":   skillFile("lint", "The plugin's"),
		"ws/.spool/plugins/q/agents/twice.md": agentFile("setup: make", "Q."),
		"ws/.spool/skills/lint/SKILL.md":      skillFile("lint", "The project's"),
		"r2/agents/helper.md":                 "The user's.",
		"ws/.spool/plugins/out":               "-> $TOP/r1/plugins/p",
	})
	wantOnce(t, build(t, src).System, "- lint: The project's", "- p:lint: The plugin's")
	if got := resolve(t, src, "helper").System; got != "The user's." {
		t.Errorf("helper is %q", got)
	}
	for slug, want := range map[string]string{"twice": "write q:twice or p:twice", "out:lead": `no agent "out:lead"`, ":lead": "not valid", "p:../x": "not valid"} {
		_, _, err := prompt.Agent(src, slug)
		wantInvalid(t, err, want)
	}

	src.Settings = resolve(t, src, "lead")
	if src.Settings.Agent.Slug != "p:lead" || src.Settings.Skills != "p:lint" {
		t.Errorf("got %+v", src.Settings)
	}
	for name, want := range map[string]events.Text{"helper": "The plugin's.", "q:twice": "Q."} {
		if got, err := prompt.Child(src, name); err != nil || got.System != want || got.Setup != "" {
			t.Errorf("%s is %+v, %v", name, got, err)
		}
	}
	if body, err := prompt.Skill(src, "p:lint"); err != nil || !strings.Contains(body, "plugins/p/skills/lint") {
		t.Errorf("got %q, %v", body, err)
	}
}

func TestWorkflowsByName(t *testing.T) {
	t.Parallel()
	src := sources(t, files{
		"ws/.spool/workflows/a.js": "\uFEFFproject\r\n", "r1/workflows/a.js": "root", "r2/workflows/b.js": "root",
		"ws/.spool/plugins/p/workflows/b.js": "plugin", "ws/.spool/plugins/p/workflows/c.js": "plugin",
		"r1/workflows/big.js": strings.Repeat("x", 1<<20+1), "ws/.spool/workflows/out.js": "-> $TOP/r1/workflows/a.js",
	})
	for name, want := range map[string]string{"a": "project\n", "b": "root", "p:b": "plugin", "c": "plugin"} {
		if got, err := prompt.Workflow(src, name); err != nil || got.Source != want {
			t.Errorf("%s is %+v, %v", name, got, err)
		}
	}
	for name, want := range map[string]string{"x": "use one of a, b,", "p:a": `no workflow "p:a"`, "../a": "not valid", "big": "over the limit of 1024 KiB", "out": "a link leads it out"} {
		_, err := prompt.Workflow(src, name)
		wantInvalid(t, err, want)
	}
	scripts, warnings := prompt.Workflows(src)
	var names []string
	for _, s := range scripts {
		names = append(names, s.Name)
	}
	if !slices.Equal(names, []string{"a", "b", "p:b", "p:c"}) {
		t.Errorf("got %q", names)
	}
	wantWarnings(t, warnings, "big.js is over", "out.js is not read")
}

func TestWorkflowsByPath(t *testing.T) {
	t.Parallel()
	src := sources(t, files{
		"ws/a.js": "a", "ws/flows/b.js": "b", "r1/workflows/c.js": "c", "away/lib/d.js": "d", "e.js": "e", "ws/.env": "secret",
		"ws/env.js": "-> .env", "ws/out": "-> $TOP/away", "away/up.js": "-> ../e.js",
	})
	top := filepath.Dir(src.Workspace)
	for _, c := range []struct{ path, from, source, fault string }{
		{path: "flows/b.js", source: "b"},
		{path: "../a.js", from: top + "/ws/flows/b.js", source: "a"},
		{path: top + "/r1/workflows/c.js", source: "c"},
		{path: "./lib/d.js", from: top + "/away/main.js", source: "d"},
		{path: "../e.js", fault: "is outside"},
		{path: "../e.js", from: top + "/away/main.js", fault: "is outside"},
		{path: "up.js", from: top + "/away/main.js", fault: "a link leads it out"},
		{path: "out/lib/d.js", fault: "a link leads it out"},
		{path: "lib/d.js", from: top + "/ws/out/main.js", fault: "a link leads it out"},
		{path: ".env", fault: "is not a script"},
		{path: "env.js", fault: "is not a script"},
		{path: "none.js", fault: "there is no script"},
	} {
		got, err := prompt.WorkflowAt(src, c.path, c.from)
		if c.fault != "" {
			wantInvalid(t, err, c.fault)
		} else if err != nil || got.Source != c.source || got.Name != c.source || !filepath.IsAbs(got.File) {
			t.Errorf("%+v: got %+v, %v", c, got, err)
		}
	}
}

func TestPluginHooks(t *testing.T) {
	t.Parallel()
	src := sources(t, files{
		"ws/.spool/plugins/p/hooks.yaml": "run_end:\n- command: make\n  sandbox: false\n",
		"r1/plugins/p/hooks.yaml":        "\uFEFFsession_start: date\r\nafter_tool:\r\n- {command: fmt, tools: [Edit, mcp__db__*], timeout: 5, sandbox: true}\r\n",
		"r2/plugins/q/hooks.yaml":        "hooks:\n  PreToolUse:\n  - matcher: Bash|Task\n    hooks:\n    - {type: command, command: check}\n",
	})
	p, q := filepath.Join(src.Roots[0], "plugins/p"), filepath.Join(src.Roots[1], "plugins/q")
	own := []events.Hook{
		{On: events.OnSessionStart, Command: "date", Unconfined: true, Plugin: p},
		{On: events.OnAfterTool, Command: "fmt", Tools: "edit_file,mcp__db", Timeout: 5 * time.Second, Plugin: p},
		{On: events.OnBeforeTool, Command: "check", Event: events.PreToolUse, Matcher: "Bash|Task", MayAllow: true, Unconfined: true, Plugin: q},
	}
	hooks, warnings, err := prompt.PluginHooks(src)
	must(t, err)
	if diff := cmp.Diff(own, hooks); diff != "" {
		t.Error(diff)
	}
	wantWarnings(t, warnings, "run `spool trust`")

	src.Settings.Permissions.Trusted = true
	hooks, warnings, err = prompt.PluginHooks(src)
	must(t, err)
	if diff := cmp.Diff(append([]events.Hook{{On: events.OnRunEnd, Command: "make", Plugin: ".spool/plugins/p"}}, own...), hooks); diff != "" {
		t.Errorf("with trust: %s", diff)
	}
	wantWarnings(t, warnings, "hooks.yaml: `sandbox: false`")
}

func TestBrokenHooksAreAnError(t *testing.T) {
	t.Parallel()
	for yaml, want := range map[string]string{
		"before: x": `:1: "before" is not an occasion`,
		"before_tool:\n- command: x\n  tools: Bsh":   `:3: "tools": "Bsh" is not a tool`,
		"before_tool:\n- command: x\n  tools:":       `:3: "tools": tools is empty`,
		"before_tool:\n- command: x\n  timeout: 0":   `:3: "timeout": "0" is not a duration`,
		"before_tool:\n- command: x\n  sandbox: si":  `:3: "sandbox": "si" is not true or false`,
		"before_tool:\n- command: x\n  type: prompt": `:3: "type": a hook of type`,
		"before_tool:\n- command: x\n  hooks: [y]":   ":2: this has both",
		"run_end:\n- x\n- echo a: b":                 `:3: key "echo a" is not known`,
		"run_end:\n- tools: Bash":                    `:2: "run_end": a run_end hook has no command`,
		"run_end: [":                                 ":1: ",
	} {
		_, _, err := prompt.PluginHooks(sources(t, files{"r1/plugins/p/hooks.yaml": yaml}))
		wantInvalid(t, err, "hooks.yaml"+want)
	}
	// A stranger's repository cannot stop a session with a file that does not count.
	_, warnings, err := prompt.PluginHooks(sources(t, files{"ws/.spool/plugins/p/hooks.yaml": "[", "r1/plugins/q/hooks/hooks.json": "{}"}))
	must(t, err)
	wantWarnings(t, warnings, "hooks.yaml are not run")
}
