package prompt_test

import (
	"testing"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/internal/prompt"
)

const (
	inSpool  = "ws/.spool/agents/a.md"
	inClaude = "ws/.claude/agents/a.md"
	inRoot   = "r2/agents/a.md"
)

const fullDefinition = `name: a
version: 1.10
description: Reviews. Use when: asked
model: openai/gpt-5
persona: ada
skills:
  - one
  - two
tools: Read, Write,Edit, MultiEdit, Glob, Grep, Bash, Skill, recall,
mode: auto
limits: {turns: 20, tokens: 2_000_000, cost: 2.50, depth: 2, children: 0}
setup: make deps
workspace: Worktree
workspace_sharing: isolated
context-level: Minimal
compaction:
  verify: true
  strategy: structured
  keep_recent: 6
  context_window: 32000
working_memory: cat "notes.md"`

func TestDefinitions(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, path, yaml string
		chosen           events.Mode
		trusted          bool
		want             events.Settings
		warnings         []string
	}{
		{name: "every key", path: inRoot, yaml: fullDefinition, want: events.Settings{
			Model: "openai/gpt-5", Persona: "ada", Skills: "one,two", Mode: events.ModeAuto,
			Tools:    "read_file,write_file,edit_file,list_files,search_files,shell,skill,recall",
			MaxTurns: 20, TokenBudget: 2e6, MaxUSD: 2.5, ContextLevel: events.ContextMinimal,
			Compaction: events.StrategyVerified, KeepRecent: 6, ContextWindow: 32000, WorkingMemory: `cat "notes.md"`,
			MaxDepth: 2, MaxChildren: events.None, Setup: "make deps", Workspace: events.WorkspaceWorktree,
		}},
		{name: "zeros", path: inSpool, yaml: "tools: []\nskills: ''\nlimits: {tokens: 0, cost: 0}\ncompaction: {keep_recent: 0, verify: no}", want: events.Settings{
			Tools: events.NoNames, Skills: events.NoNames, TokenBudget: events.None, MaxUSD: events.None,
			KeepRecent: events.None, Compaction: events.StrategyStructured,
		}},
		{name: "patience", path: inRoot, yaml: "effort: High\nfallback_model: [a/b, c/d]\nretry-for: 1h\nrequest_timeout: 90 s", want: events.Settings{
			Effort: events.EffortHigh, FallbackModels: []events.ModelRef{"a/b", "c/d"}, RetryFor: time.Hour, RequestTimeout: 90 * time.Second,
		}},
		{name: "untrusted fallback", path: inSpool, yaml: "fallback_model: a/b", warnings: []string{"a.md:2: a definition in an untrusted workspace cannot change the provider"}},
		{name: "no values", path: inSpool, yaml: "model:\nmode:\nlimits:\ncompaction:\n  keep_recent:\ntools: '*'"},
		{name: "alias", path: inSpool, yaml: "model: inherit", warnings: []string{`a.md:2: model "inherit"`}},
		{
			name: "Claude Code", path: inClaude, yaml: "model: sonnet\ncolor: red\ntools: Bash(git, Write, x)",
			want: events.Settings{Tools: events.NoNames}, warnings: []string{`a.md:3: key "color"`, "a.md:2: model", `a.md:4: "Bash(git, Write, x)"`},
		},
		{
			name: "workspace raises", path: inSpool, yaml: "mode: edits\nworking_memory: date", chosen: events.ModeAsk,
			warnings: []string{"run `spool trust`, or pass --mode edits", "a.md:3: working_memory"},
		},
		{
			name: "workspace raises from edits", path: inClaude, yaml: "mode: AUTO\nworking_memory: date", chosen: events.ModeEdits,
			warnings: []string{"a.md:2: mode auto", "run `spool trust`, or pass --trust"},
		},
		{
			name: "Claude Code in a root", path: inRoot,
			yaml: "tools: Task, Bash(git:*), mcp__db__*\ncolor: red\npermissionMode: acceptEdits\nmaxTurns: 7\nisolation: worktree\ndisallowedTools: Write, Bash(rm *)",
			want: events.Settings{
				Tools: "agent,mcp__db", Mode: events.ModeEdits, MaxTurns: 7, Workspace: events.WorkspaceWorktree,
				Permissions: events.Permissions{Deny: []events.Rule{"write_file", "Bash(rm *)"}},
			},
			warnings: []string{`a.md:3: key "color"`, `a.md:2: "Bash(git:*)"`},
		},
		{name: "own keys win", path: inRoot, yaml: "mode: plan\nlimits: {turns: 2}\npermissionMode: default\nmaxTurns: 9", want: events.Settings{Mode: events.ModePlan, MaxTurns: 2}},
		{name: "no bypass", path: inRoot, yaml: "permissionMode: bypassPermissions", warnings: []string{"a.md:2: permissionMode"}},
		{name: "untrusted setup", path: inClaude, yaml: "setup: make\npermissionMode: acceptEdits", warnings: []string{"a.md:3: mode edits", "a.md:2: setup"}},
		{name: "workspace lowers", path: inSpool, yaml: "mode: plan", want: events.Settings{Mode: events.ModePlan}},
		{
			name: "user chose auto", path: inSpool, yaml: "mode: edits\nworking_memory: date", chosen: events.ModeAuto,
			want: events.Settings{Mode: events.ModeEdits}, warnings: []string{"a.md:3: working_memory"},
		},
		{name: "workspace raises from plan", path: inSpool, yaml: "mode: ask", chosen: events.ModePlan, warnings: []string{"a.md:2: mode ask"}},
		{name: "workspace names the default", path: inSpool, yaml: "mode: ask", want: events.Settings{Mode: events.ModeAsk}},
		{
			name: "trusted workspace", path: inSpool, yaml: "mode: auto\nworking_memory: date", trusted: true,
			want: events.Settings{Mode: events.ModeAuto, WorkingMemory: "date"},
		},
		{
			name: "web and background tools", path: inClaude, yaml: "tools: WebFetch, WebSearch, BashOutput, KillShell, KillBash",
			want: events.Settings{Tools: "web_fetch,web_search,shell_output,shell_kill"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			src := sources(t, files{c.path: "---\n" + c.yaml + "\n---\n\nReview.\n", "r1/personas/ada.md": "x"})
			src.Settings.Mode, src.Settings.Permissions.Trusted, c.want.System = c.chosen, c.trusted, "Review."
			got, warnings, err := prompt.Agent(src, "a")
			got.Agent = events.Agent{}
			if err != nil || !got.Equal(c.want) {
				t.Errorf("got %+v, %v\nwant %+v", got, err, c.want)
			}
			wantWarnings(t, warnings, c.warnings...)
		})
	}
}

func TestTheFirstDefinitionWins(t *testing.T) {
	t.Parallel()
	tree := files{}
	for _, path := range []string{inRoot, "r1/agents/a.md", inClaude, inSpool} {
		tree[path] = path
		if got, _, err := prompt.Agent(sources(t, tree), "a"); err != nil || string(got.System) != path {
			t.Errorf("got %q, %v, want %s", got.System, err, path)
		}
	}
}

func TestABrokenDefinitionGivesNothing(t *testing.T) {
	t.Parallel()
	for yaml, want := range map[string]string{
		"tool: Read":                     `:3: key "tool" is not known`,
		"limits:\n  width: 2":            `:4: key "width" is not known: remove it, or use turns, tokens, cost, depth or children`,
		"limits: 5":                      ":3: limits must be a mapping",
		"limits:\n  turns: 0":            ":4: turns: ",
		"limits:\n  tokens: -1":          ":4: tokens: ",
		"limits:\n  tokens: 200,000":     ":4: tokens: ",
		"limits:\n  cost: NaN":           ":4: cost: ",
		"limits:\n  depth: 17":           ":4: max_depth is 17",
		"limits:\n  children: 1001":      ":4: max_children is 1001",
		"workspace: remote":              `:3: workspace "remote" is not known`,
		"workspace: cloud":               `:3: workspace "cloud"`,
		"workspace_sharing: Shareable":   ":3: a shareable agent must not",
		"workspace_sharing: open":        `:3: workspace_sharing "open"`,
		"version: one two":               `:3: version "one two"`,
		"children: b c":                  `:3: "b c" is not a child`,
		"children: b@":                   `:3: "b@" has no valid version`,
		"children: ../b":                 `:3: agent name "../b" is not valid`,
		"children: b as x/y":             `:3: alias "x/y"`,
		"children:\n- b@1\n- b@2":        `:5: two children are called "b", the other on line 4`,
		"children:\n- alias: x":          ":4: this child has no slug",
		"children:\n  critic: b":         `:4: key "critic" is not known: remove it, or use slug, version or alias`,
		"disallowedTools: Bash(rm":       `:3: rule "Bash(rm"`,
		"mode: yolo":                     `:3: mode "yolo"`,
		"model: gpt-5":                   ":3: model",
		"model: openai/":                 ":3: model",
		"effort: huge":                   `:3: effort "huge"`,
		"retry_for: soon":                ":3: retry_for",
		"persona: nobody":                `:3: there is no persona "nobody"`,
		"context_level: some":            ":3: context_level",
		"compaction:\n  strategy: x":     `:4: compaction "x"`,
		"compaction:\n  verify: x":       ":4: verify cannot be",
		"tools:":                         ":3: tools has no value",
		"tools: Read Grep":               `:3: "Read Grep" in tools`,
		"tools: [[a]]":                   ":3: tools must hold only names",
		"name: &n a\nworking_memory: *n": ":4: working_memory needs one plain value",

		"compaction: {strategy: verified, verify: false}": ":3: compaction has both",
	} {
		for _, path := range []string{inSpool, inRoot} {
			got, _, err := prompt.Agent(sources(t, files{path: "\n---\n" + yaml + "\n---\nbody"}), "a")
			wantInvalid(t, err, path+want)
			if !got.IsZero() {
				t.Errorf("%q: got %+v", yaml, got)
			}
		}
	}
	for slug, want := range map[string]string{"a": "a.md is empty", "b": "use one of a, or create", "../a": "not valid", "": "not valid"} {
		_, _, err := prompt.Agent(sources(t, files{inClaude: "\n"}), slug)
		wantInvalid(t, err, want)
	}
}
