package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/runners/tools"
)

func TestListsAddUp(t *testing.T) {
	r := resolve(t, sources{
		flags: []string{"--deny", "Bash(cut -d, -f1)", "--deny", "Read(a)"}, env: map[string]string{"SPOOL_DENY": "Read(b)\nRead(c)\n"},
		project: "deny: Read(d)\npermissions:\n  deny: [Read(e), WebFetch(domain:go.dev)]", user: "deny:\n  - Read(a)\n  -\n  - Read(*.f)",
	})
	want := []events.Rule{"Bash(cut -d, -f1)", "Read(*.f)", "Read(a)", "Read(b)", "Read(c)", "Read(d)", "Read(e)", "WebFetch(domain:go.dev)"}
	if got := r.fresh(t).Permissions.Deny; !slices.Equal(slices.Sorted(slices.Values(got)), want) {
		t.Errorf("got %q", got)
	}
}

func TestEveryGuardKey(t *testing.T) {
	r := resolve(t, sources{flags: []string{"--no-sandbox=false"}, user: `
on_ask: Deny
net: none
publish: [3000, "8080"]
no_sandbox: yes
unprotect: [AGENTS.md]
secrets: [DEPLOY_TOKEN]
sandbox: {env: [CI], writable: [~/out], hidden: /srv/keys}
web:
  preapproved: [docs.example/api]
  allow_private: ["127.0.0.1:8080"]
  digest_model: openai/small
  search: {backend: SearXNG, url: "https://search.example", key_env: SEARCH_KEY}
`})
	want := events.Settings{
		Permissions: events.Permissions{OnAsk: events.OnAskDeny, Unprotect: []string{"AGENTS.md"}}, Secrets: []string{"DEPLOY_TOKEN"},
		Sandbox: events.Sandbox{
			Confine: events.On, Net: events.NetNone, Publish: []uint16{3000, 8080}, Env: []string{"CI"}, Writable: []string{"~/out"}, Hidden: []string{"/srv/keys"},
		},
		Web: events.Web{
			Preapproved: []string{"docs.example/api"}, AllowPrivate: []string{"127.0.0.1:8080"}, DigestModel: "openai/small",
			Search: events.Search{Backend: events.SearXNG, URL: "https://search.example", KeyEnv: "SEARCH_KEY"},
		},
	}
	if got := r.fresh(t); !got.Equal(want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestAThousandRulesFit(t *testing.T) {
	var text strings.Builder
	text.WriteString("permissions:\n  allow:\n")
	for i := range 1000 {
		fmt.Fprintf(&text, "    - Bash(make --directory services/billing/reports/target-%d *) # reviewed\n", i)
	}
	if r := resolve(t, sources{user: text.String()}); len(r.fresh(t).Permissions.Allow) != 1000 {
		t.Errorf("got %d rules", len(r.Settings.Permissions.Allow))
	}
}

func TestHooks(t *testing.T) {
	r := resolve(t, sources{trusted: true, user: `
hooks:
  session_start: make setup
  run_end:
    - {command: notify, timeout: 2m, sandbox: true}
`, project: `
hooks:
  before_tool:
    - ./check.sh
    - {command: ./push.sh, tools: [Bash, web_fetch, mcp__git__*], sandbox: false}
  PostToolUse:
    - matcher: Edit|MultiEdit|Write
      hooks:
        - {type: command, command: make fmt, timeout: 30}
`})
	want := []events.Hook{
		{On: events.OnSessionStart, Command: "make setup", Unconfined: true},
		{On: events.OnRunEnd, Command: "notify", Timeout: 2 * time.Minute},
		{On: events.OnBeforeTool, Command: "./check.sh"},
		{On: events.OnBeforeTool, Command: "./push.sh", Tools: "shell,web_fetch,mcp__git", Unconfined: true},
		{On: events.OnAfterTool, Command: "make fmt", Event: events.PostToolUse, Matcher: "Edit|MultiEdit|Write", Timeout: 30 * time.Second},
	}
	if got := r.fresh(t).Hooks; !slices.Equal(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestAHookCanNameEveryBuiltInTool(t *testing.T) {
	t.Parallel()
	for _, tool := range tools.Builtin() {
		spec, _ := tool.Spec()
		var hook events.Hook
		if err := guard.SetHook(&hook, "tools", spec.Name); string(hook.Tools) != spec.Name {
			t.Errorf("%s gives %q (%v)", spec.Name, hook.Tools, err)
		}
	}
}

func TestGuardMistakesNameTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"deny:\n  - Read(a)\n  - Bash(rm":                       `:3: "deny": `,
		"deny: [Bash(cut -d, -f1)]":                             "needs quotes",
		"deny: Read(a), Read(b)":                                `:1: "deny": `,
		"deny:\n  - Bash(git\u00a0push *)":                      `:2: "deny": rule "Bash(git\u00a0push *)" holds a no-break`,
		"deny:\n  - ''":                                         `:2: "deny": it is empty`,
		"deny:\n  - Bash(git commit -m fix: x)":                 `:2: "deny" needs one plain value`,
		"permissions: [Bash]":                                   `:1: "permissions" needs a mapping`,
		"permissions:\n  denied: [Bash]":                        `:2: "denied" is not a known key of permissions`,
		"permissions:\n  deny: Bash\n  deny: Edit":              `:3: "deny" is also set on line 2`,
		"on_ask: allow":                                         "use wait or deny",
		"sandbox:\n  memory: 1MiB":                              `:2: "memory": a limit of the sandbox is too low`,
		"net: some":                                             "use none, registries or all",
		"publish: [80, 65536]":                                  "is not a port",
		"no_sandbox: maybe":                                     "is not true or false",
		"sandbox: false":                                        `:1: "sandbox" needs a mapping`,
		"sandbox:\n  writable: [out]":                           `:2: "writable": `,
		"unprotect: [README.md]":                                `:1: "unprotect": `,
		"secrets: [sk-hunter2]":                                 "is not the name of an environment variable",
		"web:\n  preapproved: ['*.example']":                    `:2: "preapproved": `,
		"web:\n  digest_model: small":                           `:2: "digest_model": `,
		"web:\n  search: {backend: brave}":                      `:2: "search": brave needs a key`,
		"web:\n  search:\n    url: https://u:hunter2@a.example": `:3: "url": write it as`,
		"hooks: [make]":                                         `:1: "hooks" needs a mapping`,
		"hooks:\n  before_tools: make":                          `:2: "before_tools" is not an occasion`,
		"hooks:\n  before_tool:\n    - {command: a, tools: Sh}": `:3: "tools": "Sh" is not a tool`,
		"hooks:\n  before_tool: {command: a, matcher: Edit.*}":  `"Edit.*" is not a tool`,
		"hooks:\n  before_tool: {command: a, tools: []}":        `:2: "tools": tools is empty`,
		"hooks:\n  before_tool:\n    - tools: shell":            `:3: "before_tool": a before_tool hook has no command`,
		"hooks:\n  run_end: {command: a, tools: shell}":         "only before_tool and after_tool can",
		"hooks:\n  run_end: {command: a, timeout: 1h}":          "give at most 10m",
		"hooks:\n  Stop: {type: prompt}":                        "is not supported",
	} {
		// A project's file is checked whole, trusted or not.
		err := resolve(t, sources{project: text}).err
		if !errors.Is(err, events.ErrInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}

func TestTheSandboxsLimitsAndReadablePaths(t *testing.T) {
	const text = "sandbox:\n  readable: [~/notes]\n  memory: 8GiB\n  processes: 100\n"
	for trusted, want := range map[bool]events.Sandbox{true: {Readable: []string{"~/notes"}, Memory: 8 << 30, Processes: 100}, false: {}} {
		r := resolve(t, sources{project: text, trusted: trusted})
		if diff := cmp.Diff(want, r.fresh(t).Sandbox); diff != "" {
			t.Errorf("trusted %v: %s", trusted, diff)
		}
	}
}
