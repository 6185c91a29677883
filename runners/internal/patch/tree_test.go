package patch

import (
	"bytes"
	"errors"
	"flag"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spool-runtime/spool/events"
)

func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

type node struct {
	data       string
	exec, link bool
	// lost is a file whose content was not kept.
	lost bool
}

func file(data string) node   { return node{data: data} }
func script(data string) node { return node{data: data, exec: true} }
func link(target string) node { return node{data: target, link: true} }

// tree has files and links by path. Directories are implied.
type tree map[string]node

func (tr tree) images(blobs map[events.Hash][]byte) map[events.Path]events.FileState {
	images := map[events.Path]events.FileState{}
	for path, n := range tr {
		hash := events.Sum([]byte(n.data))
		image := events.FileState{Kind: events.FileRegular, Mode: 0o644, Hash: hash, Size: int64(len(n.data))}
		if n.data != "" && !n.lost {
			image.Blob, blobs[hash] = hash, []byte(n.data)
		}
		if n.exec {
			image.Mode = 0o755
		}
		if n.link {
			image = events.FileState{Kind: events.FileLink, Target: events.Text(n.data)}
		}
		images[events.Path(path)] = image
		for dir := range parents(events.Path(path)) {
			images[dir] = events.FileState{Kind: events.FileDir, Mode: 0o755}
		}
	}
	return images
}

func between(before, after tree) ([]events.Change, Content) {
	blobs := map[events.Hash][]byte{}
	a, b := before.images(blobs), after.images(blobs)
	all := maps.Clone(a)
	maps.Copy(all, b)
	var changes []events.Change
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if a[path] != b[path] {
			changes = append(changes, events.Change{Path: path, Before: a[path], After: b[path]})
		}
	}
	return changes, func(image events.FileState) ([]byte, error) {
		if data, ok := blobs[image.Blob]; ok {
			return data, nil
		}
		return nil, fs.ErrNotExist
	}
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func needGit(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
}

// checkApply runs git apply on before, in a new directory below base, and compares the result with want.
func checkApply(t rapid.TB, base string, repository bool, patch string, before, want tree) {
	t.Helper()
	root, err := os.MkdirTemp(base, "")
	must(t, err)
	git := func(args ...string) {
		cmd := exec.Command("git", args...)
		cmd.Dir, cmd.Stdin = root, strings.NewReader(patch)
		cmd.Env = []string{"HOME=" + base, "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + base}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("git %v: %v\n%s\n%s", args, err, out, patch)
		}
	}
	if repository {
		git("init", "--template=")
	}
	for path, n := range before {
		path = filepath.Join(root, path)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		switch {
		case n.link:
			must(t, os.Symlink(n.data, path))
		case n.exec:
			must(t, os.WriteFile(path, []byte(n.data), 0o755))
		default:
			must(t, os.WriteFile(path, []byte(n.data), 0o644))
		}
	}
	if patch != "" {
		git("apply")
	}
	got := tree{}
	must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		name := strings.TrimPrefix(path, root+"/")
		switch {
		case name == ".git":
			return fs.SkipDir
		case err != nil || info.IsDir():
			return err
		case info.Mode()&fs.ModeSymlink != 0:
			target, err := os.Readlink(path)
			got[name] = link(target)
			return err
		}
		data, err := os.ReadFile(path)
		got[name] = node{data: string(data), exec: info.Mode()&0o100 != 0}
		return err
	}))
	if !maps.Equal(got, want) {
		t.Fatalf("got %#v\nwant %#v\n%s", got, want, patch)
	}
}

func written(t rapid.TB, before, after tree, wantSkipped ...events.Path) string {
	t.Helper()
	changes, content := between(before, after)
	var out bytes.Buffer
	skipped, err := Write(&out, changes, content)
	must(t, err)
	if !slices.Equal(skipped, wantSkipped) {
		t.Fatalf("skipped %q, want %q", skipped, wantSkipped)
	}
	return out.String()
}
