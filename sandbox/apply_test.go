package sandbox

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/spool-runtime/spool/events"
)

func planted(t *testing.T, m model) *Workspace {
	w := scratch(t)
	m.plant(t, w.dir)
	return w
}

func wantIs(t *testing.T, err, target error, part string) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Errorf("got %v; want %v", err, target)
	}
	wantError(t, err, part)
}

func TestCapture(t *testing.T) {
	m := model{"d": dirNode(0o1750), "d/f": fileNode(0o4711, strings.Repeat("x", 300_000)), "empty": fileNode(0o600, ""), "link": linkNode("d")}
	w := planted(t, m)
	for _, name := range []string{"d", "d/f", "empty", "link", "link/f", "empty/f", "missing/f"} {
		if got, err := w.Capture(events.Path(name)); err != nil || got != m[name].image() {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
	for _, name := range []events.Path{"", ".", "..", "../x", "/x", "d/", "d//f", "d/../d", ".git", "d/.GIT/config"} {
		if got, err := w.Capture(name); err == nil {
			t.Errorf("%q: got %+v", name, got)
		}
	}
	w = workspace(t, nil)
	must(t, unix.Mkfifo(w.at("fifo"), 0o644))
	if got, err := w.Capture("fifo"); err != nil || got.Kind != events.FileOther {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestApplyChecksEveryPathFirst(t *testing.T) {
	now := model{"d": dirNode(0), "d/a": fileNode(0o644, "old"), "z": fileNode(0o644, "mine")}
	w := planted(t, now)
	b := batchBetween(model{"d/a": now["d/a"], "z": fileNode(0o644, "old")}, nil)
	wantIs(t, w.Apply(b), ErrModified, "z: ")
	now.want(t, w, "after the refusal")
}

func TestApplyChecksAgainAtTheLastMoment(t *testing.T) {
	old := model{"f": fileNode(0o644, "old")}
	for _, c := range []struct {
		op            string
		before, after model
	}{
		{"rename f", old, model{"f": fileNode(0o644, "new")}},
		{"rename f", nil, old},
		{"remove f", old, nil},
		{"chmod f", old, model{"f": fileNode(0o600, "old")}},
	} {
		w, b := planted(t, c.before), batchBetween(c.before, c.after)
		b.Step = func(op string) error {
			if op != c.op {
				return nil
			}
			return errors.Join(os.WriteFile(w.at("f"), []byte("mine"), 0o644), os.Chmod(w.at("f"), 0o644))
		}
		wantIs(t, w.Apply(b), ErrModified, "f: ")
		wantUndone(t, w, b, model{"f": fileNode(0o644, "mine")}, c.op, "f")
	}
}

func TestBadContent(t *testing.T) {
	before, after := model{"f": fileNode(0o644, "old")}, model{"f": fileNode(0o644, "new")}
	w, good := planted(t, before), batchBetween(before, after)
	corrupt, offline, errOffline := good, good, errors.New("offline")
	corrupt.Content = func(events.FileState) ([]byte, error) { return []byte("bad"), nil }
	offline.Content = func(events.FileState) ([]byte, error) { return nil, errOffline }
	wantIs(t, w.Apply(corrupt), ErrCorrupt, "f: ")
	wantIs(t, w.Apply(offline), errOffline, "f: ")
	wantUndone(t, w, offline, before, "with nothing to put back")

	must(t, w.Apply(good))
	wantUndone(t, w, corrupt, after, "with corrupt content", "f")
	_, err := w.Undo(offline)
	wantIs(t, err, errOffline, "f: ")
	wantUndone(t, w, good, before, "on the second try")
}

func TestADirectoryThatIsNotEmptyStays(t *testing.T) {
	known := model{"d": dirNode(0o555), "d/f": fileNode(0o644, "f")}
	now := model{"d": known["d"], "d/f": known["d/f"], "d/.git": dirNode(0o755)}
	w := planted(t, now)
	b := batchBetween(known, model{"d": fileNode(0o644, "d")})
	wantIs(t, w.Apply(b), ErrModified, "not empty")
	wantUndone(t, w, b, now, "after the refusal")

	must(t, w.Apply(batchBetween(known, nil)))
	delete(now, "d/f")
	now.want(t, w, "after the removal")
}

func TestApplyRefuses(t *testing.T) {
	now := model{".git": dirNode(0o755), ".git/f": fileNode(0o644, ""), "link": linkNode(".git")}
	w, empty := planted(t, now), now[".git/f"].image()
	for part, changes := range map[string][]events.Change{
		"git's own":            {{Path: ".git/f", Before: empty}},
		"somebody else":        {{Path: "link/f", Before: empty}},
		"directory is missing": {{Path: "link/new", After: empty}},
		"not a clean path":     {{Path: "link/../new", After: empty}},
		"special":              {{Path: "new", After: events.FileState{Kind: events.FileOther}}},
		"more than one":        {{Path: "new", After: empty}, {Path: "new", Before: empty}},
	} {
		b := Batch{ID: part, Changes: changes}
		wantError(t, w.Apply(b), part)
		_, err := w.Undo(b)
		must(t, err)
		now.want(t, w, part)
	}
}

func TestModesOfHardLinksNeedNoContent(t *testing.T) {
	old, changed := fileNode(0o644, "x"), fileNode(0o755, "x")
	w := planted(t, model{"a": old})
	must(t, os.Link(w.at("a"), w.at("b")))
	b := batchBetween(model{"a": old, "b": old}, model{"a": changed, "b": changed})
	b.Content = nil
	must(t, w.Apply(b))
	wantUndone(t, w, b, model{"a": old, "b": old}, "after Undo")
}

func manyFiles(n int) model {
	m := model{}
	for i := range n {
		dir := fmt.Sprint(i / 40)
		m[dir], m[fmt.Sprint(dir, "/", i)] = dirNode(0o775), fileNode(0o666, fmt.Sprint(i))
	}
	return m
}

func TestModesIgnoreTheUmask(t *testing.T) {
	w, after := scratch(t), manyFiles(100)
	defer unix.Umask(unix.Umask(0o777))
	must(t, w.Apply(batchBetween(nil, after)))
	after.want(t, w, "after Apply")
}

func BenchmarkApplyAndUndo(b *testing.B) {
	w, err := Open(b.TempDir())
	check(b, err)
	defer w.Close()
	batch := batchBetween(nil, manyFiles(5000))
	for b.Loop() {
		check(b, w.Apply(batch))
		if left, err := w.Undo(batch); err != nil || len(left) > 0 {
			b.Fatal(left, err)
		}
	}
}
