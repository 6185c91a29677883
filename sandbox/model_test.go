package sandbox

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/spool-runtime/spool/events"
)

// node is a path's state in a model. data is a file's content or a link's target.
type node struct {
	kind events.FileKind
	mode uint32
	data string
}

type model map[string]node

func fileNode(mode uint32, data string) node { return node{events.FileRegular, mode, data} }
func dirNode(mode uint32) node               { return node{events.FileDir, mode, ""} }
func linkNode(target string) node            { return node{events.FileLink, 0, target} }

func (n node) String() string { return fmt.Sprintf("(%s %o %.20q)", n.kind, n.mode, n.data) }

func (n node) image() events.FileState {
	if n.kind == events.FileRegular {
		return events.FileState{Kind: n.kind, Mode: n.mode, Hash: events.Sum([]byte(n.data)), Size: int64(len(n.data))}
	}
	return events.FileState{Kind: n.kind, Mode: n.mode, Target: events.Text(n.data)}
}

type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

func check(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// plant makes root hold the model and nothing else.
func (m model) plant(t fataler, root string) {
	for name := range scan(t, root, false) {
		if !strings.Contains(name, "/") {
			check(t, os.RemoveAll(filepath.Join(root, name)))
		}
	}
	names := slices.Sorted(maps.Keys(m))
	for _, name := range names {
		switch n, at := m[name], filepath.Join(root, name); n.kind {
		case events.FileDir:
			check(t, os.Mkdir(at, 0o700))
		case events.FileLink:
			check(t, os.Symlink(n.data, at))
		default:
			check(t, os.WriteFile(at, []byte(n.data), 0o600))
		}
	}
	for _, name := range slices.Backward(names) {
		if n := m[name]; n.kind != events.FileLink {
			check(t, os.Chmod(filepath.Join(root, name), fileMode(n.mode)))
		}
	}
}

// scan reads a tree without the code under test. It unlocks directories, for good unless relock is set.
func scan(t fataler, root string, relock bool) model {
	m := model{}
	var walk func(string)
	walk = func(dir string) {
		entries, err := os.ReadDir(filepath.Join(root, dir))
		check(t, err)
		for _, e := range entries {
			name := filepath.Join(dir, e.Name())
			at := filepath.Join(root, name)
			info, err := os.Lstat(at)
			check(t, err)
			switch info.Mode().Type() {
			case fs.ModeDir:
				m[name] = dirNode(modeOf(info))
				check(t, os.Chmod(at, 0o700))
				walk(name)
				if relock {
					check(t, os.Chmod(at, info.Mode()))
				}
			case fs.ModeSymlink:
				target, err := os.Readlink(at)
				check(t, err)
				m[name] = linkNode(target)
			default:
				data, err := os.ReadFile(at)
				check(t, err)
				m[name] = fileNode(modeOf(info), string(data))
			}
		}
	}
	walk(".")
	return m
}

func (m model) want(t fataler, w *Workspace, when string) {
	t.Helper()
	if got := scan(t, w.dir, true); !maps.Equal(got, m) {
		t.Fatalf("%s:\n got %v\nwant %v", when, got, m)
	}
}

// batchBetween lists its changes in reverse, as no order is required.
func batchBetween(before, after model) Batch {
	contents, all := map[events.Hash][]byte{}, model{}
	for _, m := range []model{before, after} {
		for name, n := range m {
			contents[n.image().Hash], all[name] = []byte(n.data), n
		}
	}
	b := Batch{ID: "batch", Content: func(i events.FileState) ([]byte, error) { return contents[i.Hash], nil }}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(all))) {
		if before[name] != after[name] {
			b.Changes = append(b.Changes, events.Change{Path: events.Path(name), Before: before[name].image(), After: after[name].image()})
		}
	}
	return b
}

// drawModel draws a tree that shares some of its paths with base.
func drawModel(t *rapid.T, base model) model {
	m := model{}
	var fill func(dir string, depth int)
	fill = func(dir string, depth int) {
		for _, name := range []string{"a", "a-\xff"}[:min(2, 3-depth)] {
			name = filepath.Join(dir, name)
			n := base[name]
			switch rapid.SampledFrom([]string{"same", "dir", "file", "same", "absent", "link", "dir"}).Draw(t, "kind") {
			case "absent":
				n = node{}
			case "file":
				n = fileNode(rapid.SampledFrom([]uint32{0o644, 0o400, 0o777, 0o4755}).Draw(t, "mode"),
					rapid.SampledFrom([]string{"one", "two", ""}).Draw(t, "data"))
			case "dir":
				n = dirNode(rapid.SampledFrom([]uint32{0o555, 0o755, 0o700, 0o1777, 0o300, 0}).Draw(t, "mode"))
			case "link":
				n = linkNode(rapid.SampledFrom([]string{"a", ".", "nowhere"}).Draw(t, "target"))
			}
			if n.kind != events.FileAbsent {
				m[name] = n
			}
			if n.kind == events.FileDir {
				fill(name, depth+1)
			}
		}
	}
	fill(".", 0)
	return m
}
