package sandbox

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestWriteCreates(t *testing.T) {
	w := workspace(t, nil)
	name := "a/b/" + strings.Repeat("n", 255)
	for i, content := range []string{"one", ""} {
		if created, err := w.Write(t.Context(), name, content); err != nil || created != (i == 0) {
			t.Fatalf("write %d: got %v, %v", i, created, err)
		}
		wantContent(t, w.at(name), content)
	}
	if entries, err := os.ReadDir(w.at("a/b")); err != nil || len(entries) != 1 {
		t.Errorf("the directory holds %v, %v", entries, err)
	}
}

func TestWriteNeverChangesTheOldFile(t *testing.T) {
	w := workspace(t, map[string]string{"file": "old"})
	reader, err := w.Open(t.Context(), "file")
	must(t, err)
	defer reader.Close()
	_, err = w.Write(t.Context(), "file", "new")
	must(t, err)
	if got, err := io.ReadAll(reader); err != nil || string(got) != "old" {
		t.Errorf("an earlier reader got %q, %v", got, err)
	}
	wantContent(t, w.at("file"), "new")
}

func TestWriteKeepsExtendedAttributes(t *testing.T) {
	w := workspace(t, map[string]string{"file": "old"})
	if err := unix.Setxattr(w.at("file"), "user.tag", []byte("mine"), 0); err != nil {
		t.Skipf("this file system has no extended attributes: %v", err)
	}
	_, err := w.Write(t.Context(), "file", "new")
	must(t, err)
	value, err := readSized(func(p []byte) (int, error) { return unix.Getxattr(w.at("file"), "user.tag", p) })
	if err != nil || string(value) != "mine" {
		t.Errorf("the attribute is %q, %v", value, err)
	}
}

func TestWriteKeepsModeAndOwner(t *testing.T) {
	w := workspace(t, map[string]string{"file": "old"})
	owner := os.Geteuid()
	if owner == 0 {
		owner = 1234
		must(t, os.Chown(w.at("file"), owner, -1))
	}
	for _, mode := range []fs.FileMode{0o600, 0o777, 0o750 | fs.ModeSetuid} {
		must(t, os.Chmod(w.at("file"), mode))
		_, err := w.Write(t.Context(), "file", "new")
		must(t, err)
		info, err := os.Stat(w.at("file"))
		must(t, err)
		if uid := int(info.Sys().(*syscall.Stat_t).Uid); info.Mode() != mode || uid != owner {
			t.Errorf("got %v of %d; want %v of %d", info.Mode(), uid, mode, owner)
		}
	}
}

func TestWriteRespectsPermissions(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root may write anything")
	}
	w := workspace(t, map[string]string{"file": "old"})
	must(t, os.Chmod(w.at("file"), 0o444))
	must(t, os.Mkdir(w.at("dir"), 0o555))
	for _, name := range []string{"file", "dir/new"} {
		_, err := w.Write(t.Context(), name, "new")
		wantError(t, err, name+": permission denied; check the mode")
	}
	wantContent(t, w.at("file"), "old")
}

func TestLinksStayLinks(t *testing.T) {
	w := workspace(t, map[string]string{"real.txt": ""})
	for link, target := range map[string]string{"relative": "real.txt", "absolute": w.at("real.txt"), "dangling": "new/real.txt"} {
		must(t, os.Symlink(target, w.at(link)))
		_, err := w.Write(t.Context(), link, "written")
		must(t, err)
		_, err = w.Edit(t.Context(), link, []Edit{{OldText: "written", NewText: link}})
		must(t, err)
		if got, err := os.Readlink(w.at(link)); err != nil || got != target {
			t.Errorf("%s leads to %q, %v", link, got, err)
		}
		wantContent(t, w.at(link), link)
	}
}

func TestEditIsAllOrNothing(t *testing.T) {
	w := workspace(t, map[string]string{"file": "a\n"})
	first := Edit{OldText: "a", NewText: "b\nb"}
	_, err := w.Edit(t.Context(), "file", []Edit{first, {OldText: "b", NewText: "c"}})
	wantError(t, err, "file was not changed: edit 2 of 2, on the result of the earlier ones: old_text matches 2 times (lines 1, 2)")
	wantContent(t, w.at("file"), "a\n")

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := w.Edit(ended, "file", []Edit{first}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	wantContent(t, w.at("file"), "a\n")

	if done, err := w.Edit(t.Context(), "file", []Edit{first, {OldText: "b", NewText: "c", ReplaceAll: true}}); err != nil ||
		!slices.Equal(done, []Edited{{Replacements: 1}, {Replacements: 2}}) {
		t.Errorf("got %v, %v", done, err)
	}
	wantContent(t, w.at("file"), "c\nc\n")
}

func TestEditRefusesAHugeFile(t *testing.T) {
	w := workspace(t, map[string]string{"file": "a"})
	must(t, os.Truncate(w.at("file"), 1<<30))
	_, err := w.Edit(t.Context(), "file", []Edit{{OldText: "a"}})
	wantError(t, err, "over 16 MiB")
}
