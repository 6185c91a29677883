package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/spool-runtime/spool/events"
)

// inert reports whether a project's file has changed nothing.
func (r *resolved) inert(t *testing.T) bool {
	t.Helper()
	settings := r.fresh(t)
	settings.Permissions.Trusted = false
	return settings.IsZero() && len(r.Roots()) == 1 && r.NATS == NATS{} && r.Shards+r.Replicas == 0 && strings.HasPrefix(r.Data, r.home)
}

func TestOnlyATrustedProjectHasPowers(t *testing.T) {
	files := map[string]string{"project/.spool/f": "text"}
	for _, line := range []string{
		"mode: auto", "Mode: AUTO", "mode: edits", "model: a/b", "data: /elsewhere", "nats: nats://elsewhere", "context: c", "creds: f", "nkey: f",
		"tlscert: f", "tlskey: f", "tlsca: f", "tlsfirst: true", "shards: 2", "replicas: 3",
		"working_memory: make", "system_file: f", "instruction_roots: [d]", "instructions: d",
		"allow: [Bash, Edit]", "permissions: {allow: Bash}", "hooks: {run_end: [a, b], PreToolUse: c}",
		"no_sandbox: true", "net: all", "publish: 80", "sandbox: {net: all}", "sandbox: {env: A}", "sandbox: {writable: /a}", "sandbox: {hidden: /a}",
		"web: {preapproved: a.example}", "web: {allow_private: '127.0.0.1:1'}", "web: {digest_model: a/b}", "web: {search: {backend: brave, key_env: K}}",
	} {
		if r := resolve(t, sources{project: line, files: files}); !r.inert(t) || len(r.warnings) != 1 || !strings.Contains(r.warnings[0], "`spool trust`") {
			t.Errorf("untrusted, %q gives %+v and warns %q", line, r.Settings, r.warnings)
		}
		if r := resolve(t, sources{project: line, files: files, trusted: true}); r.inert(t) || len(r.warnings) != 0 {
			t.Errorf("trusted, %q does nothing, or warns %q", line, r.warnings)
		}
	}
}

func TestWhatAProjectCanNeverDo(t *testing.T) {
	for name, s := range map[string]sources{
		"lift a protection":              {project: "unprotect: [AGENTS.md]", trusted: true},
		"move the store for one session": {project: "data: /elsewhere", flags: []string{"--trust"}},
	} {
		if r := resolve(t, s); !r.inert(t) || len(r.warnings) != 1 {
			t.Errorf("it can %s: %+v, with warnings %q", name, r.Settings, r.warnings)
		}
	}
	if r := resolve(t, sources{project: "trust: true"}); !errors.Is(r.err, events.ErrInvalid) || r.Trusted() {
		t.Errorf("it can trust itself (%v)", r.err)
	}
	if r := resolve(t, sources{project: "no_sandbox: true", trusted: true}); r.NoSandbox() {
		t.Error("it can turn off a runner's sandbox")
	}
}

func TestAnyProjectCanRestrict(t *testing.T) {
	r := resolve(t, sources{project: "mode: edits\nnamespace: team\ndeny: Bash\npermissions: {ask: Edit}\nsecrets: A", user: "mode: auto"})
	want := events.Settings{Mode: events.ModeEdits, Secrets: []string{"A"}, Permissions: events.Permissions{Ask: []events.Rule{"Edit"}, Deny: []events.Rule{"Bash"}}}
	if got := r.fresh(t); !got.Equal(want) || len(r.warnings) != 0 || r.Namespace != "team" {
		t.Errorf("got %+v, with warnings %q", got, r.warnings)
	}
	r = resolve(t, sources{project: "mode: ask", user: "mode: plan"})
	if r.fresh(t).Mode != events.ModePlan || len(r.warnings) != 1 {
		t.Errorf("a project raises plan to %s", r.Settings.Mode)
	}
}

func TestAProjectCanOnlyLowerABudget(t *testing.T) {
	for project, want := range map[string]events.Settings{
		"max_usd: 0\ntoken_budget: 0":    {MaxUSD: 2, TokenBudget: 200},
		"max_usd: 3\ntoken_budget: 100":  {MaxUSD: 2, TokenBudget: 100},
		"max_usd: 1\ntoken_budget: 1000": {MaxUSD: 1, TokenBudget: 200},
	} {
		r := resolve(t, sources{project: project, user: "max_usd: 2\ntoken_budget: 200"})
		if got := r.fresh(t); !got.Equal(want) || len(r.warnings) == 0 {
			t.Errorf("%q gives %+v, with warnings %q", project, got, r.warnings)
		}
	}
}

func TestWhatFilesAddToASessionThatExists(t *testing.T) {
	s := sources{project: "deny: Edit\nallow: Read\nhooks: {run_end: make}\nmode: auto\nunprotect: AGENTS.md", user: "ask: Bash\nallow: WebSearch"}
	restricted := events.Settings{Permissions: events.Permissions{Ask: []events.Rule{"Bash"}, Deny: []events.Rule{"Edit"}}}
	trusted := events.Settings{Permissions: events.Permissions{Trusted: true}}
	change := func(r resolved, current events.Settings, workspace string, want events.Settings) {
		t.Helper()
		if got, err := r.Change(current, filepath.Join(r.home, workspace)); err != nil || !got.Equal(want) {
			t.Errorf("got %+v (%v)\nwant %+v", got, err, want)
		}
	}
	change(resolve(t, s), events.Settings{}, "project", restricted)
	s.trusted = true
	r := resolve(t, s)
	change(r, trusted, "project", restricted)
	change(r, events.Settings{}, "elsewhere", events.Settings{Permissions: events.Permissions{Ask: []events.Rule{"Bash"}}})
	change(r, events.Settings{}, "project", restricted.With(events.Settings{
		Permissions: events.Permissions{Trusted: true, Allow: []events.Rule{"Read"}}, Hooks: []events.Hook{{On: events.OnRunEnd, Command: "make"}},
	}))
}

func TestGrantsAtOnceAreAllKept(t *testing.T) {
	t.Parallel()
	projects := Projects(filepath.Join(t.TempDir(), "new", "projects.json"))
	var want []events.Rule
	var writers sync.WaitGroup
	for i := range 8 {
		rule := events.Rule(fmt.Sprintf("Bash(make %d)", i))
		want = append(want, rule)
		writers.Go(func() {
			if err := errors.Join(projects.Allow(t.Context(), "/a", []events.Rule{rule, rule}), projects.Trust(t.Context(), "/b")); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	all, err := projects.Read()
	if err != nil || !slices.Equal(slices.Sorted(slices.Values(all["/a"].Allow)), want) || all["/a"].Trusted || !all["/b"].Trusted {
		t.Errorf("got %+v (%v)", all, err)
	}
}

func TestBrokenGrantsNameTheirLineAndStay(t *testing.T) {
	t.Parallel()
	projects := Projects(filepath.Join(t.TempDir(), "projects.json"))
	for _, text := range []string{"{\n\"/a\": {,}}", "{\n\"/a\": {\"trusted\": \"no\"}}", "{\"/a\": {\"allow\": [\n\"Bash(\"]}}"} {
		if err := os.WriteFile(string(projects), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		err := projects.Trust(t.Context(), "/b")
		if kept, _ := os.ReadFile(string(projects)); !errors.Is(err, events.ErrInvalid) || !strings.Contains(err.Error(), "projects.json:2: ") || string(kept) != text {
			t.Errorf("%q gives %v, and becomes %q", text, err, kept)
		}
	}
}
