package sandbox

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// workspace opens a new directory that holds files. Its parent is the test's too.
func workspace(t *testing.T, files map[string]string) *Workspace {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "ws")
	must(t, os.Mkdir(dir, 0o755))
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(content), 0o644))
	}
	w, err := Open(dir)
	must(t, err)
	t.Cleanup(func() { w.Close() })
	return w
}

func (w *Workspace) at(name string) string { return filepath.Join(w.dir, name) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v; want an error with %q", err, part)
	}
}

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q, %v; want %q", path, got, err, want)
	}
}

func read(w *Workspace, name string) (string, error) {
	file, err := w.Open(context.Background(), name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	return string(data), err
}

// wantRefused checks every file operation on name.
func wantRefused(t *testing.T, w *Workspace, name, part string) {
	t.Helper()
	_, err := w.Open(t.Context(), name)
	wantError(t, err, part)
	_, err = w.Write(t.Context(), name, "x")
	wantError(t, err, part)
	_, err = w.Edit(t.Context(), name, []Edit{{OldText: "s", NewText: "x"}})
	wantError(t, err, part)
	_, err = w.List(t.Context(), name, "")
	wantError(t, err, part)
}

func TestNamesInside(t *testing.T) {
	w := workspace(t, map[string]string{"d/e/real": "text"})
	must(t, os.Symlink("d/e/real", w.at("relative")))
	must(t, os.Symlink(w.at("d/e/real"), w.at("absolute")))
	must(t, os.Symlink(w.at("d/e"), w.at("dir")))
	must(t, os.Symlink("../absolute", w.at("d/chain")))
	must(t, os.Symlink(w.dir, w.at("../alias")))
	for _, name := range []string{
		"d/e/real", "./d//e/real", "d/../d/e/real", w.at("d/e/real"), w.at("../alias/d/e/real"),
		"relative", "absolute", "dir/real", "d/chain", "dir/../e/real",
	} {
		if got, err := read(w, name); err != nil || got != "text" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestNamesOutside(t *testing.T) {
	w := workspace(t, map[string]string{"../secret": "s", "../ws2/secret": "s"})
	must(t, os.Symlink("../secret", w.at("relative")))
	must(t, os.Symlink(w.at("../secret"), w.at("absolute")))
	must(t, os.Symlink("..", w.at("up")))
	must(t, os.Symlink("../new", w.at("dangling")))
	for _, name := range []string{
		"..", "../secret", "../secret/below", "../new", w.at("../secret"), w.at("../ws2/secret"),
		"relative", "absolute", "up/secret", "up/new", "dangling", "missing/../../secret", "missing/../relative",
	} {
		t.Run(name, func(t *testing.T) { wantRefused(t, w, name, "outside the workspace") })
	}
	wantContent(t, w.at("../secret"), "s")
	if _, err := os.Lstat(w.at("../new")); err == nil {
		t.Error("a file was created outside")
	}
}

func TestUnusableNames(t *testing.T) {
	w := workspace(t, map[string]string{"file": "s", "dir/file": "s"})
	must(t, unix.Mkfifo(w.at("fifo"), 0o644))
	must(t, os.Symlink("loop", w.at("loop")))
	wantRefused(t, w, "fifo", "only regular files")
	wantRefused(t, w, "fifo/below", "earlier part of the path")
	wantRefused(t, w, "file/below", "earlier part of the path")
	wantRefused(t, w, "loop", "form a loop")
	wantRefused(t, w, "~/file", "not expanded")
	for name, part := range map[string]string{"": "path is empty", ".": "is a directory", "dir": "is a directory"} {
		_, err := w.Open(t.Context(), name)
		wantError(t, err, part)
		_, err = w.Write(t.Context(), name, "x")
		wantError(t, err, part)
	}
	_, err := w.Write(t.Context(), "new/", "x")
	wantError(t, err, "is a directory")
	_, err = w.Open(t.Context(), "missing")
	wantError(t, err, "missing: no such file or directory; list the directory")
}

func TestOpenNeedsADirectory(t *testing.T) {
	w := workspace(t, map[string]string{"file": ""})
	must(t, unix.Mkfifo(w.at("fifo"), 0o644))
	for _, dir := range []string{"", w.at("missing"), w.at("file"), w.at("fifo")} {
		_, err := Open(dir)
		wantError(t, err, "cannot be opened")
	}
}

func TestClosedWorkspaceRefusesEverything(t *testing.T) {
	w := workspace(t, map[string]string{"file": "s"})
	must(t, w.Close())
	wantRefused(t, w, "file", "closed")
	_, err := w.Run(t.Context(), Command{Script: "true", Output: io.Discard})
	wantError(t, err, "closed")
}
