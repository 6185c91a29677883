package runners_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
)

func TestACopyOfATreeLoadsNothingThatACommandWrote(t *testing.T) {
	needSandbox(t)
	const commit = "git add -A; git -c user.name=t -c user.email=t@example.com commit -qm 1"
	// The prompt must not hold the words that are looked for.
	plant := shell("echo plan''ted > sub/AGENTS.md; echo plan''ted > new/AGENTS.md; " + commit)
	w := newNursery(t, obeying)
	p := w.machine("one")
	dir := project(t, "git init -q; mkdir sub new; touch new/a; echo genuine > sub/AGENTS.md; "+commit)
	must(p.Run(w.ctx, portable("portable", dir, plant)))
	p.do("local", dir, plant)
	checkout := func(id events.SessionID) string {
		return must(p.Checkout(w.ctx, id, runners.Moment{}, t.TempDir())).Dir
	}
	loaded := func(dir string, kind events.WorkspaceKind, repo string) (words []string) {
		task := runners.Task{Dir: dir, Prompt: "hello", Settings: auto.With(events.Settings{Workspace: kind}), Repo: events.Repo{URL: repo}}
		gives(t, must(p.Run(w.ctx, task)), "HELLO")
		asked := w.asked()
		request := string(must(json.Marshal(asked[len(asked)-1].Messages)))
		for _, word := range []string{"genuine", "planted"} {
			if strings.Contains(request, word) {
				words = append(words, word)
			}
		}
		return words
	}
	_, forked, err := p.Branch(w.ctx, "local", runners.Moment{}, runners.Task{Dir: t.TempDir()})
	must(0, err)
	got := map[string][]string{
		"in place":                   loaded(filepath.Join(dir, "sub"), "", ""),
		"uploaded":                   loaded(filepath.Join(dir, "sub"), events.WorkspacePortable, ""),
		"a new file, uploaded":       loaded(filepath.Join(dir, "new"), events.WorkspacePortable, ""),
		"a checkout":                 loaded(filepath.Join(checkout("local"), "sub"), "", ""),
		"a checkout, uploaded":       loaded(filepath.Join(checkout("local"), "sub"), events.WorkspacePortable, ""),
		"a fork's tree":              loaded(filepath.Join(forked.Dir, "new"), "", ""),
		"a checkout of the portable": loaded(filepath.Join(checkout("portable"), "sub"), "", ""),
	}
	must(p.Run(w.ctx, runners.Task{Session: "clone", Prompt: "hello", Settings: auto, Repo: events.Repo{URL: dir}}))
	got["a checkout of a clone"] = loaded(filepath.Join(checkout("clone"), "sub"), "", "")
	must(0, os.RemoveAll(dir))
	got["a checkout with the workspace gone"] = loaded(filepath.Join(checkout("local"), "new"), "", "")
	want := map[string][]string{"in place": {"genuine"}, "uploaded": {"genuine"}, "a checkout of a clone": {"genuine"}}
	for name := range got {
		want[name] = append([]string(nil), want[name]...)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the instructions that were loaded (-want +got):\n%s", diff)
	}
	equal(t, "the agent's work in the fork's tree", string(must(os.ReadFile(filepath.Join(forked.Dir, "sub/AGENTS.md")))), "planted\n")
}
