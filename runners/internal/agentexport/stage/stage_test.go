package stage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func snapshot(t *testing.T, dir string) (all string) {
	t.Helper()
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		data, _ := os.ReadFile(filepath.Join(dir, name)) // a directory has none
		all += fmt.Sprintln(name, info.Mode(), string(data))
		return err
	}))
	return all
}

func planned(t *testing.T, path string) *Dir {
	t.Helper()
	d, err := Open(path)
	must(t, err)
	for _, name := range []string{"old", "gone", "a/b/new", "last/new"} {
		before, err := d.Read(name)
		must(t, err)
		_, err = d.Plan(name, before, File{Exists: name != "gone", Data: []byte("after"), Mode: 0o644})
		must(t, err)
	}
	return d
}

func TestAFailureAtAnyStepLeavesNothing(t *testing.T) {
	t.Parallel()
	top, broken := t.TempDir(), errors.New("broken")
	must(t, os.WriteFile(filepath.Join(top, "old"), []byte("before"), 0o600))
	must(t, os.WriteFile(filepath.Join(top, "gone"), []byte("before"), 0o700))
	want := snapshot(t, top)
	for _, path := range []string{top, filepath.Join(top, "not", "yet")} {
		for failing := range 3 {
			renames := 0
			err := planned(t, path).commit(func(root *os.Root, from, to string) error {
				renames++
				if renames > failing {
					return broken
				}
				return root.Rename(from, to)
			})
			if got := snapshot(t, top); !errors.Is(err, broken) || got != want {
				t.Errorf("rename %d: got %v and\n%swant\n%s", failing, err, got, want)
			}
		}
	}
}

func TestALinkMadeAfterThePlanLeadsNowhere(t *testing.T) {
	t.Parallel()
	dir, outside := t.TempDir(), t.TempDir()
	d := planned(t, dir)
	must(t, os.Symlink(outside, filepath.Join(dir, "last")))
	want := snapshot(t, dir) + snapshot(t, outside)
	if err := d.Commit(); err == nil || snapshot(t, dir)+snapshot(t, outside) != want {
		t.Errorf("got %v and\n%s%s", err, snapshot(t, dir), snapshot(t, outside))
	}
}
