package guard_test

import (
	"fmt"
	"path"
	"slices"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
)

func TestProtected(t *testing.T) {
	t.Parallel()
	const shared = "{.spool/system-overlay.md false} {.spool/instructions/** false} {.spool/context.json false}"
	for runtime, want := range map[guard.Runtime]string{
		guard.Hermes:     "[{.hermes/config.yaml true} {.hermes/config.json true} {AGENTS.md false} " + shared + "]",
		guard.Qwen:       "[{.qwen/settings.json true} {AGENTS.md false} {.qwen/agents/** false} " + shared + "]",
		guard.OpenCode:   "[{.opencode/opencode.jsonc true} {AGENTS.md false} {.opencode/agents/** false} " + shared + "]",
		guard.ClaudeCode: "[{.claude/settings.json true} {.mcp.json true} {CLAUDE.md false} {.claude/agents/** false} " + shared + "]",
		guard.Spool: "[{.spool/config.yaml true} {.mcp.json true} {AGENTS.md false} {.spool/agents/** false} " + shared +
			" {CLAUDE.md false} {.spool/** false} {.claude/** false} {.agents/** false}]",
		"other": "[]",
	} {
		if got := fmt.Sprint(guard.Protected(runtime)); got != want {
			t.Errorf("%s:\n got %s\nwant %s", runtime, got, want)
		}
	}
}

// wantAccess takes "rw", "r" or "" for paths, which may be relative to the workspace.
func wantAccess(t *testing.T, p *guard.Policy, workspace string, want map[string]string) {
	t.Helper()
	for name, access := range want {
		if !path.IsAbs(name) {
			name = path.Join(workspace, name)
		}
		if read, edit := p.Readable(name), p.Editable(name); (read == nil) != (access != "") || (edit == nil) != (access == "rw") {
			t.Errorf("%s: got %v and %v, want %q", name, read, edit, access)
		}
	}
}

func TestProtectedPaths(t *testing.T) {
	t.Parallel()
	wantAccess(t, policy(t, events.ModeAuto), place.Workspace, map[string]string{
		".mcp.json": "", ".Spool/CONFIG.yaml": "", ".ſpool/config.yaml": "", "/data/a": "", "/home/u/.config/spool/mcp.json": "",
		"agents.md": "r", "CLAUDE.md/x": "r", ".spool": "r", ".claude/a/b": "r", ".agents/skills": "r", "/home/u/.config/spool/x": "r",
		".": "rw", ".spooler": "rw", "docs/AGENTS.md": "r", "node_modules/a/AGENTS.md": "rw", "config.yaml": "rw", "/database": "rw",
	})
}

func TestUnprotect(t *testing.T) {
	t.Parallel()
	s := events.Settings{Permissions: events.Permissions{Unprotect: []string{"./agents.md", ".spool/**", ".claude/skills/", ".mcp.json", ".git/hooks", "/data"}}}
	p := policyIn(t, s, place)
	wantAccess(t, p, place.Workspace, map[string]string{
		"AGENTS.md": "rw", ".spool/agents/a.md": "rw", ".claude/skills/a": "rw", ".mcp.json": "rw",
		"CLAUDE.md": "r", ".claude/agents/a.md": "r", ".spool/config.yaml": "", "/data/a": "",
	})
	if !p.Lifted(".git/hooks") || p.Lifted(".git/config") || !slices.Equal(p.Unprotected(), []string{"/home/u/ws/.claude/skills"}) {
		t.Errorf("unprotected: %q", p.Unprotected())
	}
	for name, want := range map[string]bool{".claude": false, ".claude/skills/a": false, ".claude/agents": true, ".spool/config.yaml": true, "a": false} {
		if p.Secret(path.Join(place.Workspace, name)) != want {
			t.Errorf("%s: Secret is not %v", name, want)
		}
	}
}

func TestAWorkspaceInsideAProtectedDirectoryIsUsable(t *testing.T) {
	t.Parallel()
	for _, workspace := range []string{"/data/forks/1", "/data", "/root/skills/a", "/root"} {
		p := policyIn(t, events.Settings{}, guard.Place{Workspace: workspace, Roots: []string{"/root"}, Private: []string{"/data", workspace + "/nats.creds"}})
		wantAccess(t, p, workspace, map[string]string{"a": "rw", "AGENTS.md": "r", "nats.creds": "", "/root/config.yaml": "", "/root/agents/a.md": "r"})
		if hidden, frozen := p.Paths(); slices.Contains(hidden, workspace) || slices.Contains(frozen, workspace) || p.Secret(workspace+"/a") {
			t.Errorf("%s: hidden %q, frozen %q", workspace, hidden, frozen)
		}
	}
}

func TestPathsForTheShell(t *testing.T) {
	t.Parallel()
	s := settings("", "-Read(./secrets/**)", "-Edit(/go.sum)", "-Edit(secrets/a)", "-Read(~/.kube/*)")
	s.Sandbox.Hidden = []string{"~/notes"}
	p := policyIn(t, s, guard.Place{Workspace: "/w", Home: "/h", Links: map[string]string{"/w/.claude/key": "/h/.ssh/key", "/w/AGENTS.md": "/w/README.md"}})
	hidden, frozen := p.Paths()
	if got, want := fmt.Sprint(hidden, frozen), "[/h/.kube /h/notes /w/.mcp.json /w/.spool/config.yaml /w/secrets] [/w/.agents /w/.claude /w/.claude/key /w/.spool "+
		"/w/AGENTS.md /w/CLAUDE.md /w/README.md /w/go.sum]"; got != want || len(p.Patterned()) > 0 {
		t.Errorf("got %s, patterns %v", got, p.Patterned())
	}
	want := []guard.Span{{Dir: "/home/u/Keys", Depth: 2}, {Dir: place.Workspace, Depth: guard.AnyDepth}, {Dir: place.Workspace + "/src", Depth: 1}}
	if got := policy(t, "", "-Read(.env)", "-Read(./*.pem)", "-Edit(src/*.go)", "-Read(~/Keys/*/*.pem)", "?Read(a/*.txt)").Patterned(); !slices.Equal(got, want) {
		t.Errorf("patterned: %v", got)
	}
	if _, frozen := policy(t, "", "-Edit(~/**)").Paths(); !slices.Contains(frozen, place.Workspace) {
		t.Errorf("a rule for all of the home freezes only %q", frozen)
	}
	if hidden, _ := policy(t, "", "-Read(~/**)").Paths(); !slices.Contains(hidden, place.Workspace) {
		t.Errorf("a rule for all of the home hides only %q", hidden)
	}
}
