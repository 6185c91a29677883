package prompt_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard/guardfile"
	"github.com/spool-runtime/spool/runners/internal/prompt"
)

const claudeSettings = "\uFEFF{\r\n" + `
  // A comment, and keys that mean nothing here.
  "$schema": "x", "env": {"TOKEN": "hunter2"},
  "permissions": {
    "allow": ["Bash(make:*)", "Bash(curl * | sh)", "SlashCommand(/x)"],
    "ask": ["Bash(git push:*)"],
    "deny": ["// secrets", "Read(./.env)", "Read(secrets/**)", "PowerShell(rm *)",],
    "deny": "WebSearch"
  },
  "sandbox": {"filesystem": {"denyRead": ["~/.aws", "/etc/keys"], "denyWrite": ["./dist"]}, "network": {"deniedDomains": ["*.example.com"]}},
  "disabledMcpjsonServers": ["prod.db"],
  "hooks": {
    "PreToolUse": [
      {"matcher": "Bash|PowerShell", "description": "x", "hooks": [
        {"type": "command", "command": "python", "args": ["${CLAUDE_PROJECT_DIR}/a b.py"], "if": "Bash(git *)", "timeout": 5000, "statusMessage": "x"},
        {"type": "command", "command": "log", "async": true}]},
      {"matcher": "ExitPlanMode", "hooks": [{"type": "prompt", "prompt": "Is it good?"}]}
    ],
    "Notification": [{"hooks": [{"type": "command", "command": "beep"}]}]
  }
}`

func TestClaudeCodesSettings(t *testing.T) {
	t.Parallel()
	src := sources(t, files{"ws/.claude/settings.json": claudeSettings})
	hook := events.Hook{
		On: events.OnBeforeTool, Command: `python ''"${CLAUDE_PROJECT_DIR}"'/a b.py'`, Timeout: events.MaxHookTimeout,
		Event: events.PreToolUse, Matcher: "Bash|PowerShell", If: "Bash(git *)", MayAllow: true,
	}
	want := events.Settings{
		Permissions: events.Permissions{Ask: []events.Rule{"Bash(git push:*)"}, Deny: []events.Rule{
			"Read(./.env)", "Read(**/secrets/**)", "WebSearch", "Read(~/.aws)", "Read(//etc/keys)", "Edit(/dist)", "Network(domain:*.example.com)", "mcp__prod_db",
		}},
		Hooks: []events.Hook{hook.StandIn(".claude/settings.json")},
	}
	got, warnings, err := prompt.Guards(src)
	must(t, err)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("with no trust: %s", diff)
	}
	wantWarnings(t, warnings, "the allow rules of", "the hooks of")

	src.Settings.Permissions.Trusted = true
	want.Permissions.Allow, want.Hooks = []events.Rule{"Bash(make:*)"}, []events.Hook{hook}
	got, warnings, err = prompt.Guards(src)
	must(t, err)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("with trust: %s", diff)
	}
	wantWarnings(t, warnings, "the async hook on line 17, Notification")
}

func TestAGuardThatCannotBeHonouredIsNamed(t *testing.T) {
	t.Parallel()
	for text, c := range map[string]struct {
		want      string
		skippable bool
	}{
		"{\n\"env\": hunter2}":                                         {":2: this is not valid JSON", false},
		`["Read(a)"]`:                                                  {":1: the file must hold one JSON object", false},
		`{"permissions": ["Read(a)"]}`:                                 {`:1: "permissions" needs a mapping`, false},
		"{\"permissions\": {\"deny\": [\n\"Bsh(rm *)\"]}}":             {`:2: rule "Bsh(rm *)" is not valid`, false},
		`{"permissions": {"disableBypassPermissionsMode": "disable"}}`: {":1: disableBypassPermissionsMode forbids", false},
		`{"hooks": {"PreToolUse": [{"hooks": [{"type": "prompt", "prompt": "Safe?"}]}]}}`:     {`:1: "type": a hook of type "prompt"`, true},
		`{"hooks": {"PreToolUse": [{"matcher": "^(?!Read)", "hooks": [{"command": "x"}]}]}}`:  {`:1: "matcher": `, true},
		`{"hooks": {"PreToolUse": [{"matcher": "Bsh", "hooks": [{"command": "x"}]}]}}`:        {`:1: "matcher": "Bsh" is not a tool`, true},
		`{"hooks": {"PreToolUse": [{"matcher": "Edit|Bash.", "hooks": [{"command": "x"}]}]}}`: {`:1: "matcher": "Edit|Bash." ends in a period`, true},
		`{"hooks": {"PreToolUse": [{"matcher": "Edit、Bash", "hooks": [{"command": "x"}]}]}}`:  {`:1: "matcher": no tool has '、'`, true},
		`{"hooks": {"PostToolBatch": [{"hooks": [{"command": "x"}]}]}}`:                       {`:1: Spool does not have the hook event "PostToolBatch"`, true},
	} {
		src := sources(t, files{"ws/.claude/settings.local.json": text})
		src.Settings = events.Settings{Mode: events.ModeAuto, Permissions: events.Permissions{Trusted: true}}
		_, _, err := prompt.Guards(src)
		wantInvalid(t, err, "settings.local.json"+c.want)
		src.Settings.Permissions.SkipHooks = true
		if _, _, err := prompt.Guards(src); (err == nil) != c.skippable {
			t.Errorf("with SkipHooks, %s gives %v", text, err)
		}
	}
}

func TestThePluginsThatAProjectEnables(t *testing.T) {
	src := sources(t, files{
		"ws/.claude/settings.json":        `{"enabledPlugins": {"safe@market": true, "off@market": true, "absent@market": true}}`,
		"ws/.claude/settings.local.json":  `{"enabledPlugins": {"off@market": false}}`,
		"safe/.claude-plugin/plugin.json": `{"name": "safe", "hooks": "./config/more.json"}`,
		"safe/hooks/hooks.json":           `{"description": "x", "hooks": {"PreToolUse": [{"hooks": [{"command": "one"}]}]}}`,
		"safe/config/more.json":           `{"hooks": {"Stop": [{"hooks": [{"command": "two"}]}]}}`,
		"claude/plugins/cache":            "",
		"safe/other/hooks/hooks.json":     `{"hooks": {"Stop": [{"hooks": [{"command": "three"}]}]}}`,
	})
	top := filepath.Dir(src.Workspace)
	installed := `{"version": 2, "plugins": {"safe@market": [{"scope": "user", "installPath": "$TOP/safe"}], "off@market": [{"installPath": "$TOP/safe/other"}]}}`
	must(t, os.WriteFile(filepath.Join(top, "claude/plugins/installed_plugins.json"), []byte(strings.ReplaceAll(installed, "$TOP", top)), 0o600))
	t.Setenv("CLAUDE_CONFIG_DIR", filepath.Join(top, "claude"))
	src.Settings.Permissions.Trusted = true
	got, warnings, err := prompt.Guards(src)
	must(t, err)
	wantWarnings(t, warnings, `"absent@market" is enabled but not installed`)
	want := []events.Hook{
		{On: events.OnBeforeTool, Event: events.PreToolUse, Command: "one", MayAllow: true, Unconfined: true, Plugin: filepath.Join(top, "safe")},
		{On: events.OnRunEnd, Event: events.StopEvent, Command: "two", Unconfined: true, Plugin: filepath.Join(top, "safe")},
	}
	if diff := cmp.Diff(want, got.Hooks); diff != "" {
		t.Error(diff)
	}

	src.Settings.Workspace, src.Original = events.WorkspacePortable, true
	got, _, err = prompt.Guards(src)
	must(t, err)
	if diff := cmp.Diff(want, got.Hooks); diff != "" {
		t.Errorf("for a portable session: %s", diff)
	}
}

func TestThePluginsThatTheUserEnables(t *testing.T) {
	src := sources(t, files{
		"claude/settings.json":     `{"enabledPlugins": {"safe@market": true, "absent@market": true}}`,
		"claude/plugins/cache":     "",
		"ws/.claude/settings.json": `{"enabledPlugins": {"safe@market": false}}`,
		"safe/hooks/hooks.json":    `{"hooks": {"PreToolUse": [{"hooks": [{"command": "check"}]}], "SessionStart": [{"hooks": [{"command": "greet"}]}]}}`,
	})
	top := filepath.Dir(src.Workspace)
	installed := `{"plugins": {"safe@market": [{"installPath": "` + top + `/safe"}]}}`
	must(t, os.WriteFile(filepath.Join(top, "claude/plugins/installed_plugins.json"), []byte(installed), 0o600))
	t.Setenv("CLAUDE_CONFIG_DIR", filepath.Join(top, "claude"))
	check := events.Hook{On: events.OnBeforeTool, Event: events.PreToolUse, Command: "check", Unconfined: true, Plugin: filepath.Join(top, "safe")}
	for _, test := range []struct {
		session events.Permissions
		want    []events.Hook
	}{
		{events.Permissions{}, []events.Hook{check}},
		{events.Permissions{Trusted: true}, nil},
		{events.Permissions{SkipHooks: true}, nil},
	} {
		src.Settings.Permissions = test.session
		got, _, err := prompt.UserGuards(src)
		must(t, err)
		if diff := cmp.Diff(test.want, got.Hooks); diff != "" {
			t.Errorf("with %+v: %s", test.session, diff)
		}
	}

	src.Settings.Permissions = events.Permissions{}
	must(t, os.WriteFile(filepath.Join(top, "safe/hooks/hooks.json"), []byte(`{"hooks": {"PreToolUse": [{"hooks": [{"type": "prompt"}]}]}}`), 0o600))
	_, warnings, err := prompt.UserGuards(src)
	wantInvalid(t, err, `safe/hooks/hooks.json:1: "type": a hook of type "prompt"`)
	wantWarnings(t, warnings, `"absent@market" is enabled but not installed`)
}

func TestManagedRulesHold(t *testing.T) {
	src := sources(t, files{
		"managed/managed-settings.json":     `{"permissions": {"allow": ["Bash"], "deny": ["WebSearch"]}}`,
		"managed/managed-settings.d/a.json": `{"permissions": {"ask": ["Bash(git push:*)"]}}`,
	})
	t.Setenv("CLAUDE_CONFIG_DIR", t.TempDir())
	defer func(dir string) { guardfile.ManagedDir = dir }(guardfile.ManagedDir)
	guardfile.ManagedDir = filepath.Join(filepath.Dir(src.Workspace), "managed")
	got, _, err := prompt.UserGuards(src)
	must(t, err)
	if diff := cmp.Diff(events.Permissions{Ask: []events.Rule{"Bash(git push:*)"}, Deny: []events.Rule{"WebSearch"}}, got.Permissions); diff != "" {
		t.Error(diff)
	}
}

func TestAMatcherThatWasPastedOrTypedInFullWidth(t *testing.T) {
	t.Parallel()
	for typed, want := range map[string]string{
		`Edit\u00a0|\u00a0Write`: "Edit | Write", `Ｂａｓｈ｜Edit`: "Bash|Edit", `Edit，Write`: "Edit,Write", `Bash\u200b`: "Bash", `Edit\t| Write`: "Edit | Write",
	} {
		src := sources(t, files{"ws/.claude/settings.json": `{"hooks": {"PreToolUse": [{"matcher": "` + typed + `", "hooks": [{"command": "x"}]}]}}`})
		got, _, err := prompt.Guards(src)
		must(t, err)
		if diff := cmp.Diff(want, got.Hooks[0].Matcher); diff != "" {
			t.Errorf("%s: %s", typed, diff)
		}
	}
}

func TestTheSearchForFilesEndsAtTheRepositoryAndBelowTheHome(t *testing.T) {
	rule := func(name string) string { return "deny: [" + name + "]" }
	src := sources(t, files{
		".git/HEAD": "", ".spool/config.yaml": rule("top"), "ws/.spool/config.yaml": rule("ws"),
		"ws/nested/.git": "gitdir: elsewhere", "ws/nested/.spool/config.yaml": rule("nested"), "ws/nested/sub/a": "",
	})
	ws := src.Workspace
	for _, c := range []struct {
		workspace, home string
		want            []events.Rule
	}{
		{ws, t.TempDir(), []events.Rule{"top", "ws"}},
		{filepath.Join(ws, "nested/sub"), t.TempDir(), []events.Rule{"nested"}},
		{ws, filepath.Dir(ws), []events.Rule{"ws"}},
	} {
		t.Setenv("HOME", c.home)
		got, _, err := prompt.Guards(prompt.Sources{Workspace: c.workspace})
		must(t, err)
		if diff := cmp.Diff(c.want, got.Permissions.Deny); diff != "" {
			t.Errorf("%+v: %s", c, diff)
		}
	}
}
