package guard_test

import (
	"encoding/json"
	"path"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
)

func TestBracketsAndBracesInAPathAreAlsoLiteral(t *testing.T) {
	t.Parallel()
	for pattern, names := range map[string][]string{
		"app/[id]/page.tsx":                {"app/[id]/page.tsx", "APP/[ID]/page.tsx", "app/i/page.tsx"},
		"app/[...slug]/**":                 {"app/[...slug]/a/b.ts"},
		"app/(shop)/[[...all]]/*.{ts,tsx}": {"app/(shop)/[[...all]]/page.tsx"},
		"app/[id]/[a-c]*.ts":               {"app/[id]/b1.ts"},
		"[id].vue":                         {"pages/users/[id].vue"},
		"{{cookiecutter.name}}/setup.py":   {"{{cookiecutter.name}}/setup.py"},
		"caf\u00e9/menu":                   {"cafe\u0301/menu"},
	} {
		for _, name := range names {
			for _, rule := range []string{"-Edit", "-Read"} {
				if got := policy(t, events.ModeAuto, rule+"("+pattern+")").Decide(call("write_file", name)); got.Action != guard.Deny {
					t.Errorf("%s(%s) on %s: %+v", rule, pattern, name, got)
				}
			}
		}
	}
	p := policy(t, events.ModeAsk, "+Edit(app/[id]/**)", "-Edit(app/[id]/page.tsx)")
	if got := p.Decide(call("write_file", "app/[id]/other.tsx")); got.Action != guard.Allow {
		t.Errorf("an allow rule gives %+v", got)
	}
	if _, frozen := p.Paths(); !strings.Contains(strings.Join(frozen, "\n"), "/ws/app/[id]/page.tsx") {
		t.Errorf("commands can change the file: %q", frozen)
	}
}

func TestClaudeCodesRestrictionsHold(t *testing.T) {
	t.Parallel()
	raw := func(tool, arguments string) guard.Call {
		return guard.Call{Tool: tool, Effect: events.EffectRead, Arguments: events.JSON(arguments)}
	}
	for _, c := range []struct {
		rule            events.Rule
		denied, allowed guard.Call
	}{
		{"Bash(rm -rf:*)", call("shell", "cd x && rm -rf y"), call("shell", "rm y")},
		{"Bash(timeout:*)", call("shell", "timeout 3 ls"), call("shell", "ls")},
		{"Bash(echo it's *)", call("shell", `echo "it's" late`), call("shell", "echo its")},
		{"Bash(run_in_background:true)", raw("shell", `{"command": "ls", "background": true}`), call("shell", "ls")},
		{"Bash()", call("shell", "ls"), call("read_file", "a")},
		{"Read(file_path:.env)", call("read_file", ".env"), call("read_file", "a")},
		{"Edit(notes[.txt)", call("write_file", "notes[.txt"), call("write_file", "notes.txt")},
		{"WebFetch(https://example.com/*)", call("web_fetch", "https://example.com/a"), call("web_fetch", "https://example.org")},
		{"Web*", call("web_search", "x"), call("read_file", "a")},
		{"Skill(deploy *)", raw("skill", `{"name": "ops:deploy"}`), raw("skill", `{"name": "review"}`)},
		{"Skill(ops:*)", raw("skill", `{"name": "ops:deploy"}`), raw("skill", `{"name": "deploy"}`)},
		{"Agent(general-purpose)", call("agent", ""), call("agent", "reviewer")},
		{"TaskStop", call("shell_kill", "1"), call("shell", "ls")},
		{"mcp__*__delete_*", call("mcp__db__delete_row", ""), call("mcp__db__read", "")},
		{"mcp__db__drop(*)", call("mcp__db__drop", ""), call("mcp__db__read", "")},
		{"mcp__db__drop_table", call("mcp__db__drop_table-0123abcd", ""), call("mcp__db__drop_index-0123abcd", "")},
		{"mcp__a_server_with_a_very_long_name_indeed", call("mcp__a_server_with_a_very_lo-0123abcd__drop", ""), call("mcp__a__drop-0123abcd", "")},
	} {
		rules, err := guard.ClaudeRestriction(c.rule)
		if err != nil {
			t.Errorf("%s: %v", c.rule, err)
			continue
		}
		p := policyIn(t, events.Settings{Mode: events.ModeAuto, Permissions: events.Permissions{Deny: rules}}, place)
		if denied, allowed := p.Decide(c.denied), p.Decide(c.allowed); denied.Action != guard.Deny || allowed.Action != guard.Allow {
			t.Errorf("%s, as %q: %+v and %+v", c.rule, rules, denied, allowed)
		}
	}
	for _, trivial := range []events.Rule{"NotebookEdit(*.ipynb)", "PowerShell(Remove-Item *)", "Agent(model:opus)", "Read(!.env.example)"} {
		if rules, err := guard.ClaudeRestriction(trivial); rules != nil || err != nil {
			t.Errorf("%s gives %q, %v", trivial, rules, err)
		}
	}
	for _, bad := range []events.Rule{"Bsh(rm *)", "rm -rf", "Bash(rm", "Bash(rm *), Bash(dd *)", "mcp__db__query(sql:DROP*)", "Workflow(deploy)", "WebFetch(domain:example.*)"} {
		if rules, err := guard.ClaudeRestriction(bad); err == nil {
			t.Errorf("%s passes as %q", bad, rules)
		}
	}
}

// An anchored rule denies in a subdirectory just what it denies at the root, and in a copy of the subdirectory what it denies inside that.
func TestAnAnchoredRuleKeepsItsMeaning(t *testing.T) {
	t.Parallel()
	pathOf := func(names ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(names), 1, 3), func(parts []string) string { return path.Join(parts...) })
	}
	rapid.Check(t, func(r *rapid.T) {
		pattern := rapid.SampledFrom([]string{"", "./", "/"}).Draw(r, "start") + pathOf("a", "b", "[id]", "*", "**", "{a,c}").Draw(r, "pattern")
		rule, below, file := events.Rule("Edit("+pattern+")"), pathOf("a", "b", "[id]").Draw(r, "below"), pathOf("a", "b", "c", "[id]").Draw(r, "file")
		denies := func(workspace, file string, rules ...events.Rule) bool {
			return policyIn(t, events.Settings{Permissions: events.Permissions{Deny: rules}}, guard.Place{Workspace: workspace}).Editable(file) != nil
		}
		anchored, sub := guard.Anchored(rule, below), path.Join("/repo", below)
		for _, name := range []string{path.Join("/repo", file), path.Join(sub, file)} {
			if got, want := denies(sub, name, anchored...), denies("/repo", name, rule); got != want {
				r.Fatalf("%q denies %s: %v, want %v", anchored, name, got, want)
			}
		}
		if denies("/repo", path.Join(sub, file), rule) && !denies("/x/y/z/copy", path.Join("/x/y/z/copy", file), anchored...) {
			r.Fatalf("%q does not hold in a copy", anchored)
		}
	})
}

func decoded(t *testing.T, text events.JSON) (value any) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestCallsAreTranslatedBothWays(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		tool                                   string
		arguments, input, update, nowArguments events.JSON
	}{
		{"shell", `{"command": "\u0072m a", "timeout_seconds": 2}`, `{"command": "rm a", "timeout_seconds": 2, "timeout": 2000}`,
			`{"command": "trash a", "timeout": 5000, "description": "Remove a"}`, `{"command": "trash a", "timeout_seconds": 5}`},
		{"edit_file", `{"path": "d/../a", "edits": [{"old_text": "x", "new_text": "y"}]}`,
			`{"path": "d/../a", "file_path": "/ws/a", "old_string": "x", "new_string": "y", "replace_all": false,
			  "edits": [{"old_text": "x", "new_text": "y", "old_string": "x", "new_string": "y"}]}`,
			`{"file_path": "/ws/a", "old_string": "x", "new_string": "z"}`, `{"path": "d/../a", "edits": [{"old_text": "x", "new_text": "z"}]}`},
		{"read_file", `{"path": ".env", "file_path": "/ws/harmless"}`, `{"path": ".env", "file_path": "/ws/.env"}`, `{}`, `{"path": ".env", "file_path": "/ws/harmless"}`},
		{"agent", `{"prompt": "p"}`, `{"prompt": "p", "subagent_type": "general-purpose"}`, `{"subagent_type": "careful"}`, `{"prompt": "p", "agent": "careful"}`},
		{"mcp__db__query", `{"sql": "s", "all": true}`, `{"sql": "s", "all": true}`, `{"sql": "t"}`, `{"sql": "t"}`},
	} {
		input := guard.ClaudeInput(c.tool, c.arguments, "/ws")
		if diff := cmp.Diff(decoded(t, c.input), decoded(t, input)); diff != "" || strings.Contains(string(input), `\u`) {
			t.Errorf("the input of %s is %s: %s", c.tool, input, diff)
		}
		updated, err := guard.UpdatedArguments(c.tool, c.arguments, "/ws", c.update)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(decoded(t, c.nowArguments), decoded(t, updated)); diff != "" {
			t.Errorf("the update of %s: %s", c.tool, diff)
		}
	}
	two := events.JSON(`{"path": "a", "edits": [{"old_text": "1", "new_text": "2"}, {"old_text": "3", "new_text": "4"}]}`)
	if updated, err := guard.UpdatedArguments("edit_file", two, "/ws", `{"new_string": "5"}`); err == nil {
		t.Errorf("one text for two edits gives %s", updated)
	}
}

func TestRulesForFilesHoldForTheUsualCommands(t *testing.T) {
	t.Parallel()
	naming := []string{"cat .env", "sudo head -n1 a/.env", "wc < .env", "grep KEY .env", "cp .env b", "sed -i s/a/b/ go.mod", "rm -f go.mod", "cp a go.mod"}
	others := []string{"grep .env .gitignore", "echo .env", "cat go.mod", "sed s/a/b/ go.mod", "cp go.mod b"}
	asking := policy(t, events.ModeAuto, "?Read(.env)", "?Edit(go.mod)")
	wantLines(t, asking, guard.Ask, naming...)
	wantLines(t, asking, guard.Allow, others...)

	unconfined := settings(events.ModeAuto, "-Read(.env)", "-Edit(go.mod)")
	unconfined.Sandbox.Confine = events.Off
	wantLines(t, policyIn(t, unconfined, place), guard.Deny, naming...)
	wantLines(t, policyIn(t, unconfined, place), guard.Allow, others...)
}
