package tree

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/spool-runtime/spool/events"
)

var (
	modelNames = []string{"a", "b", "c\xff\n"}
	modelPath  = rapid.Custom(func(t *rapid.T) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(modelNames), 1, 3).Draw(t, "names"), "/")
	})
)

// mutate makes one change, which may well fail. Links lead nowhere, so none leaves root.
func mutate(t *rapid.T, root string) {
	path := filepath.Join(root, modelPath.Draw(t, "path"))
	if os.MkdirAll(filepath.Dir(path), 0o755) != nil {
		return
	}
	write := func(path, content string) {
		if file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC|syscall.O_NOFOLLOW, 0o644); err == nil {
			must(file.WriteString(content))
			check(file.Close())
			check(os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0)))
		}
	}
	switch rapid.SampledFrom([]string{"write", "write", "write", "rules", "rules", "remove", "rename", "mkdir", "chmod", "link", "pipe"}).Draw(t, "op") {
	case "write":
		write(path, rapid.StringMatching(`[xy]{0,4}`).Draw(t, "content"))
	case "rules":
		write(filepath.Join(filepath.Dir(path), ignoreFile), rapid.SampledFrom([]string{"", "a", "b", "a/", "!a", "!b", ignoreFile}).Draw(t, "rule"))
	case "remove":
		_ = os.RemoveAll(path)
	case "rename":
		_ = os.Rename(path, filepath.Join(root, modelPath.Draw(t, "to")))
	case "mkdir":
		_ = os.Mkdir(path, 0o755)
	case "chmod":
		_ = os.Chmod(path, 0o700|os.FileMode(rapid.IntRange(0, 0o77).Draw(t, "mode")))
	case "link":
		_ = os.Symlink(rapid.SampledFrom([]string{"none/1", "none/2"}).Draw(t, "target"), path)
	case "pipe":
		_ = syscall.Mkfifo(path, 0o644)
	}
}

// naiveIgnored applies the one-line rules of mutate to every path.
func naiveIgnored(root string, images map[string]events.FileState) map[string]bool {
	ignored := map[string]bool{}
	for _, path := range slices.Sorted(maps.Keys(images)) {
		name := filepath.Base(path)
		for dir := path; dir != "."; {
			dir = filepath.Dir(dir)
			data, _ := os.ReadFile(filepath.Join(root, dir, ignoreFile))
			if rule := string(data); rule == name || rule == "!"+name || rule == name+"/" && images[path].Kind == events.FileDir {
				ignored[path] = rule[0] != '!'
				break
			}
		}
		ignored[path] = ignored[path] || ignored[filepath.Dir(path)]
	}
	return ignored
}

func TestLong_SinceAgreesWithAFullWalk(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		root := must(os.MkdirTemp(dir, ""))
		open := func() *Tree { return must(Open(root, Options{Cache: root + ".cache", KeptSize: 3})) }
		tree := open()
		defer func() { check(tree.Close()) }()
		disturb := func() {
			for range rapid.IntRange(0, 8).Draw(t, "changes") {
				mutate(t, root)
			}
			switch rapid.IntRange(0, 7).Draw(t, "event") {
			case 5:
				age(tree.cache, 2*grace)
			case 6:
				check(tree.Close())
				tree = open()
			case 7, 4:
				settle()
			}
		}
		for range rapid.IntRange(1, 6).Draw(t, "calls") {
			disturb()
			before := naiveWalk(root, true)
			hidden := naiveIgnored(root, before)
			inode := func(path string) uint64 { return must(os.Lstat(filepath.Join(root, path))).Sys().(*syscall.Stat_t).Ino }
			wasHidden := map[uint64]bool{}
			for path := range before {
				wasHidden[inode(path)] = hidden[path]
			}
			baseline := must(tree.Begin(ctx))
			disturb()
			after := naiveWalk(root, true)
			ignored := naiveIgnored(root, after)
			for _, path := range slices.Sorted(maps.Keys(after)) {
				if _, existed := before[path]; !existed {
					hidden[path] = ignored[path] || hidden[filepath.Dir(path)]
				}
			}
			want := slices.DeleteFunc(naiveChanges(before, after), func(c events.Change) bool { return hidden[string(c.Path)] })
			got := must(tree.Since(ctx, baseline))
			// Doubt follows from files' times, so all that can be said is where it must not fall.
			for i, c := range got {
				if c.Doubt == events.CodeNotRestorable && !wasHidden[inode(string(c.Path))] {
					t.Fatalf("%q is doubted, though it was not moved from a hidden place", c.Path)
				}
				got[i].Doubt, got[i].Unverified = "", false
			}
			if !slices.Equal(got, want) {
				t.Fatalf("got %q, want %q\n%+v\n%+v", summary(got), summary(want), got, want)
			}
			for _, c := range want {
				for _, image := range []events.FileState{c.Before, c.After} {
					if _, ok := tree.Content(image.Hash); ok != (image.Kind == events.FileRegular && image.Size <= 3) {
						t.Fatalf("%q: content of %+v: %v", c.Path, image, ok)
					}
				}
			}
			tree.End(baseline)
		}
	})
}
