package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/spool-runtime/spool/guard"
)

func TestResolveAgreesWithTheFileTools(t *testing.T) {
	t.Parallel()
	w := workspace(t, map[string]string{"a/b/file": ""})
	must(t, os.Symlink("a/b", filepath.Join(w.dir, "link")))
	for name, want := range map[string]string{"link/file": "a/b/file", "link/../new": "a/new", "none/../link/x": "a/b/x", w.dir + "/link": "a/b"} {
		path, err := w.resolve(name)
		if got := Resolve(w.dir, name); got != filepath.Join(w.dir, want) || path != want || err != nil {
			t.Errorf("%s: got %s, and %s, %v", name, got, path, err)
		}
	}
}

func BenchmarkLocate(b *testing.B) {
	place := guard.Place{Workspace: b.TempDir(), Home: b.TempDir(), Roots: []string{b.TempDir()}, Private: []string{b.TempDir()}}
	for i := range 20 {
		for _, dir := range []string{"package", ".claude/skills/"} {
			if err := os.MkdirAll(filepath.Join(place.Workspace, fmt.Sprint(dir, i)), 0o755); err != nil {
				b.Fatal(err)
			}
		}
	}
	for b.Loop() {
		Locate(place)
	}
}
