package unreviewed

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// AcceptCommand is how the user takes versions for their own.
const AcceptCommand = "spool trust --changes"

// located is a version and where it would be in the work tree at hand.
type located struct {
	Version
	abs string
}

// storesAround calls visit for each store that can know of a path in dir, with the directory that its paths start from.
func storesAround(dir string, visit func(s Store, top string, inRepository bool)) {
	for ; filepath.IsAbs(dir); dir = filepath.Dir(dir) {
		if gitDir := CommonDir(dir); gitDir != "" {
			visit(InRepository(gitDir), dir, true)
		}
		visit(InDirectory(dir), dir, false)
		if dir == "/" {
			return
		}
	}
}

// CommonDir returns the git directory that the work tree at top shares with its linked work trees, or "" if top has no .git.
func CommonDir(top string) string {
	dir := filepath.Join(top, ".git")
	if _, err := os.Lstat(dir); err != nil {
		return ""
	}
	follow := func(base, file, prefix string) {
		if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
			return
		}
		line, _ := os.ReadFile(file) // git could not read it either
		if target, ok := strings.CutPrefix(strings.TrimRight(string(line), "\r\n"), prefix); ok && filepath.IsAbs(target) {
			dir = target
		} else if ok {
			dir = filepath.Join(base, target)
		}
	}
	follow(top, dir, "gitdir: ")
	follow(dir, filepath.Join(dir, "commondir"), "")
	return dir
}

func versionsAround(dir string) (all []located, err error) {
	storesAround(dir, func(s Store, top string, inRepository bool) {
		versions, failure := s.Versions("*")
		err = errors.Join(err, failure)
		for _, v := range versions {
			// A store among a project's files can come with a clone, and must not supply content.
			if !inRepository && v.ChangingIn == "" {
				v.Users = File{}
			}
			if v.ChangingIn == "" || string(v.ChangingIn) == top {
				all = append(all, located{v, filepath.Join(top, string(v.Path))})
			}
		}
	})
	return all, err
}

// Resolve returns what to load of a file that was read at path. For a version that is not the user's, that is what the
// user had, or [fs.ErrNotExist]. If the file has been changed since and still has what a command added, it is an error.
func Resolve(path string, content []byte) ([]byte, error) {
	dir, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	versions, err := versionsAround(dir)
	if err != nil || len(versions) == 0 {
		return content, err
	}
	// The content may have been reached through a link, which is a version too.
	target, _ := filepath.EvalSymlinks(path)
	for _, v := range versions {
		found := File{Mode: 0o644, Content: content}
		if link, err := os.Readlink(v.abs); err == nil && leadsThrough(v.abs, path, dir) {
			found = File{Mode: fs.ModeSymlink, Content: []byte(link)}
		} else if v.abs != target {
			continue
		} else if whole, err := Read(target); err == nil && len(whole.Content) > len(content) && bytes.HasPrefix(whole.Content, content) {
			found = whole // the loader has read only the start
		}
		switch exactly, partly := v.covers(found); {
		case partly:
			return nil, errPartly(v.abs)
		case exactly && (!v.Users.Exists() || v.Users.IsLink()):
			return nil, fs.ErrNotExist
		case exactly:
			return v.Users.Content, nil
		}
	}
	return content, nil
}

func errPartly(path string) error {
	return events.Invalidf("%s has lines that an agent's command wrote: review it, then remove them or run `%s`", path, AcceptCommand)
}

func leadsThrough(link, path, realDir string) bool {
	return link == filepath.Join(realDir, filepath.Base(path)) || strings.HasPrefix(path, link+"/")
}

// Warnings describes the versions in and above dir that wait for the user: those that are on disk and are not
// loaded, and those that git would run, wherever they are.
func Warnings(dir string) (warnings []string, err error) {
	versions, err := versionsAround(dir)
	for _, v := range versions {
		f, readErr := Read(v.abs)
		exactly, partly := v.covers(f)
		switch {
		case v.Program:
			warnings = append(warnings, fmt.Sprintf("an agent's command brought a change to %s into the repository, and git runs that file "+
				"outside the sandbox: review the change before you check it out or merge it, then run `%s`", v.abs, AcceptCommand))
		case readErr == nil && f.Exists() && (exactly || partly):
			warnings = append(warnings, fmt.Sprintf("%s is not loaded as it is, because an agent's command wrote it: "+
				"review it, then restore it or run `%s`", v.abs, AcceptCommand))
		}
	}
	slices.Sort(warnings)
	return slices.Compact(warnings), err
}

// Accept takes all versions that are recorded for dir for the user's own, and returns their paths.
func Accept(dir string) (paths []string, err error) {
	storesAround(dir, func(s Store, top string, _ bool) {
		versions, failure := s.Versions("")
		for _, v := range versions {
			paths = append(paths, filepath.Join(top, string(v.Path)))
		}
		if len(versions) > 0 || failure != nil {
			err = errors.Join(err, s.Remove(""))
		}
	})
	slices.Sort(paths)
	return slices.Compact(paths), err
}

// MaxSize is the largest file that [Read] takes.
const MaxSize = 64 << 20

// Read returns the state of a path, following no link. A directory, and what is behind a link, does not exist.
func Read(path string) (File, error) {
	info, err := os.Lstat(path)
	if dir, _ := filepath.EvalSymlinks(filepath.Dir(path)); dir != filepath.Dir(path) || errors.Is(err, fs.ErrNotExist) {
		return File{}, nil
	}
	switch {
	case err != nil:
		return File{}, err
	case info.IsDir():
		return File{}, nil
	case info.Mode().Type() == fs.ModeSymlink:
		target, err := os.Readlink(path)
		return File{Mode: fs.ModeSymlink, Content: []byte(target)}, err
	case !info.Mode().IsRegular() || info.Size() > MaxSize:
		return File{}, events.Invalidf("%s is special, or over %d MiB", path, MaxSize>>20)
	}
	content, err := os.ReadFile(path)
	return File{Mode: info.Mode().Perm() | 0o400, Content: content}, err
}
