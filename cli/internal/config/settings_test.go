package config

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
)

func (r *resolved) fresh(t *testing.T) events.Settings {
	t.Helper()
	if r.err != nil {
		t.Fatal(r.err)
	}
	r.warn = func(text string) { r.warnings = append(r.warnings, text) }
	settings, err := r.Fresh()
	if err != nil {
		t.Fatal(err)
	}
	return settings
}

func TestZeroLiftsALimit(t *testing.T) {
	r := resolve(t, sources{
		flags: []string{"--token-budget", "0"}, env: map[string]string{"SPOOL_MAX_USD": "0"},
		project: "keep_recent: 0", user: "token_budget: 5\nmax_usd: 5\nkeep_recent: 5",
	})
	if got := r.fresh(t); !got.Equal(events.Settings{TokenBudget: events.None, MaxUSD: events.None, KeepRecent: events.None}) {
		t.Errorf("got %+v", got)
	}
}

// fromAgent reports whether settings name a definition, and are otherwise as wanted.
func fromAgent(got events.Settings, slug string, want events.Settings) bool {
	want.Agent = got.Agent
	return got.Agent.Slug == slug && got.Equal(want)
}

func TestAgentLiesBetweenFlagsAndTheRest(t *testing.T) {
	files := map[string]string{"project/.spool/agents/a.md": "---\nmodel: openai/agent\nlimits: {turns: 2}\n---\nagent's"}
	env := map[string]string{"SPOOL_MAX_TURNS": "3", "SPOOL_MAX_TOKENS": "3", "SPOOL_SYSTEM": "environment's"}
	r := resolve(t, sources{flags: []string{"--agent", "a", "--model", "openai/flag"}, env: env, files: files})
	want := events.Settings{Model: "openai/flag", System: "agent's", MaxTurns: 2, MaxTokens: 3}
	if got := r.fresh(t); !fromAgent(got, "a", want) {
		t.Errorf("a new session gets %+v", got)
	}
	want.MaxTokens = 0
	if got, err := r.Change(events.Settings{}, ""); !fromAgent(got, "a", want) {
		t.Errorf("an old session gets %+v (%v)", got, err)
	}
	if got, err := resolve(t, sources{user: "agent: a", files: files}).Change(events.Settings{}, ""); err != nil || !got.IsZero() {
		t.Errorf("a configured agent changes an old session: %+v (%v)", got, err)
	}
}

func TestProjectCannotBorrowTheRightsOfTheUsersAgent(t *testing.T) {
	files := map[string]string{".config/spool/agents/bold.md": "---\nmode: auto\nmodel: a/b\nworking_memory: make\nsetup: make all\nlimits: {cost: 9}\n---\nGo."}
	r := resolve(t, sources{project: "agent: bold", user: "max_usd: 1", files: files})
	if got := r.fresh(t); !fromAgent(got, "bold", events.Settings{System: "Go.", MaxUSD: 1}) || len(r.warnings) != 5 {
		t.Errorf("the project's choice gives %+v, and warns %q", got, r.warnings)
	}
	r = resolve(t, sources{user: "agent: bold", files: files})
	want := events.Settings{System: "Go.", Model: "a/b", Mode: events.ModeAuto, WorkingMemory: "make", Setup: "make all", MaxUSD: 9}
	if got := r.fresh(t); !fromAgent(got, "bold", want) {
		t.Errorf("the user's choice gives %+v", got)
	}
}

func TestSystemPromptComesFromTheStrongerSource(t *testing.T) {
	files := map[string]string{".config/spool/s.md": "file", ".config/spool/agents/a.md": "agent"}
	for _, c := range []struct {
		sources
		want events.Text
	}{
		{sources{user: "system_file: s.md"}, "file"},
		{sources{user: "system_file: missing.md", project: "system: |\n  one\n  two\n"}, "one\ntwo"},
		{sources{user: "system: text", env: map[string]string{"SPOOL_SYSTEM_FILE": "~/.config/spool/s.md"}}, "file"},
		{sources{user: "system_file: s.md", flags: []string{"--agent", "a"}}, "agent"},
		{sources{flags: []string{"--agent", "a", "--system-file", "~/.config/spool/s.md"}}, "file"},
	} {
		c.files = files
		r := resolve(t, c.sources)
		if got := r.fresh(t).System; got != c.want {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}

func TestRoots(t *testing.T) {
	for want, s := range map[string]sources{
		"~/.config/spool/near ~/far": {user: "instruction_roots:\n  - near\n  - ~/far"},
		"/one":                       {user: "instruction_roots: /one"},
		"/a /b":                      {user: "instruction_roots: [/one]", env: map[string]string{"SPOOL_INSTRUCTION_ROOTS": "/a:/b:"}},
		"x y":                        {env: map[string]string{"SPOOL_INSTRUCTIONS": "/a"}, flags: []string{"--instructions", "x", "--instructions", "y"}},
	} {
		r := resolve(t, s)
		roots := append([]string{filepath.Join(r.home, ".config/spool")}, strings.Fields(strings.ReplaceAll(want, "~", r.home))...)
		if r.err != nil || !slices.Equal(r.Roots(), roots) {
			t.Errorf("got %q (%v), want %q", r.Roots(), r.err, roots)
		}
	}
}

func TestCompactionAsAWordOrAMapping(t *testing.T) {
	for text, want := range map[string]events.Settings{
		"compaction: Verified": {Compaction: events.StrategyVerified},
		"compaction: {verify: true, strategy: structured, keep_recent: 0}": {Compaction: events.StrategyVerified, KeepRecent: events.None},
		"compaction:\n  verify: false":                                     {Compaction: events.StrategyStructured},
		"compaction:\n  strategy: verified\n  context_window: 9000":        {Compaction: events.StrategyVerified, ContextWindow: 9000},
	} {
		if r := resolve(t, sources{user: text}); r.err != nil || !r.Settings.Equal(want) {
			t.Errorf("%q gives %+v (%v)", text, r.Settings, r.err)
		}
	}
}

func TestPrices(t *testing.T) {
	r := resolve(t, sources{
		user: "prices:\n  openai/qwen3:8b: {window: 32_768, input: 0, output: 0}\n  'openai/Big_One':\n    input: $1.5\n    Output: 6\n" +
			"    cache_read: .15\n    cache-write: 2\n  openai/plain: {window: 100}\n",
		project: "prices:\n  openai/Big_One: {input: 0, output: 0}\n  openai/new: {window: 5, input: 0, output: 0}",
	})
	want := []events.Profile{
		{Model: "openai/qwen3:8b", Window: 32768, Priced: true},
		{Model: "openai/Big_One", Priced: true, Input: 1.5, Output: 6, CacheRead: 0.15, CacheWrite: 2},
		{Model: "openai/plain", Window: 100},
		{Model: "openai/new", Window: 5},
	}
	if r.err != nil || !slices.Equal(r.Profiles, want) || len(r.Ignored) != 2 {
		t.Errorf("got %+v (%v), with warnings %q", r.Profiles, r.err, r.Ignored)
	}
}

func TestNestedMistakesNameTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"prices: cheap":                                   `:1: "prices" needs a mapping`,
		"prices:\n  gpt: {window: 1}":                     `:2: "gpt" is not a model's name`,
		"prices:\n  a/b: 3":                               `:2: "a/b" has no window and no prices`,
		"prices:\n  a/b: {input: 1}":                      `:2: "a/b" has only part of a price`,
		"prices:\n  a/b:\n    windw: 1":                   `:3: "windw" is not a known key`,
		"prices:\n  a/b: {input: 1,5, output: 2}":         `:2: "5" is not a known key`,
		"prices:\n  a/b:\n    input: .nan":                `:3: "input": ".nan" is not an amount`,
		"prices:\n  a/b: {window: 1}\n  a/b: {window: 2}": `:3: "a/b" is also set on line 2`,
		"prices:\n\ta/b: {window: 1}":                     `:2: YAML allows no tab here`,
		"max_usd: NaN":                                    `:1: "max_usd": "NaN" is not an amount`,
		"compaction:\n  keep: 1":                          `:2: "keep" is not a known key`,
		"compaction:\n  verify: maybe":                    `:2: "verify": "maybe" is not true or false`,
		"compaction: {strategy: magic, verify: true}":     `:1: "strategy": compaction "magic" is not known`,
		"compaction: {strategy: verified, verify: no}":    `:1: "verify" contradicts`,
		"keep_recent: 1\ncompaction: {keep_recent: 2}":    `:2: "keep_recent" is also set on line 1`,
		"system: a\nsystem_file: b":                       `:2: "system_file": the system prompt is given both`,
		"instruction_roots: [[a]]":                        `:1: "instruction_roots" needs one plain value`,
	} {
		if err := resolve(t, sources{user: text}).err; !errors.Is(err, events.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}
