package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// state is what is in a worktree's directory.
type state int

const (
	// unfinished is nothing, or a worktree that is being made or removed. It holds nobody's work.
	unfinished state = iota
	finished
	// foreign is files that the repository does not know as a worktree.
	foreign
)

// lockedDir is a worktree's place on disk, locked.
type lockedDir struct {
	events.Worktree
	dir string
	// common is the repository's .git, and admin is the worktree's entry in it, or "".
	common, admin string
	held          *os.File
}

var errNoRepository = events.Invalidf("the repository that it belongs to is gone: put it back, or start a new session")

func open(ctx context.Context, w events.Worktree) (*lockedDir, error) {
	s := &lockedDir{Worktree: w, dir: string(w.Dir)}
	if !filepath.IsAbs(s.dir) || !filepath.IsAbs(string(w.Source)) || w.Branch == "" || w.Base == "" {
		return nil, events.Invalidf("the record of the worktree %q is not complete", s.dir)
	}
	find := func(dir string) (string, error) {
		return git{dir: dir}.run(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
	}
	var err error
	// The source may be another session's worktree, which can go first.
	switch top := sourceTop(w); {
	case exists(filepath.Join(top, ".git")):
		s.common, err = find(top)
	case exists(filepath.Join(s.dir, ".git")):
		// A repository inside the worktree is the agent's, and its configuration can name programs.
		s.common, err = find(s.dir)
		if strings.HasPrefix(s.common, s.dir+"/") {
			err = errNoRepository
		}
	default:
		err = errNoRepository
	}
	if err != nil {
		return nil, err
	}
	if s.held, err = makeAndLock(ctx, s.dir); err != nil {
		return nil, err
	}
	return s, nil
}

// sourceTop returns the top of the checkout that the source is in, which outlasts any directory below it.
func sourceTop(w events.Worktree) string {
	return strings.TrimSuffix(string(w.Source), strings.TrimPrefix(string(w.Workspace), string(w.Dir)))
}

// mark is the reason in git's own lock on the worktree while it is unfinished. Git writes it before anything else.
func (s *lockedDir) mark() string {
	return fmt.Sprintf("Spool is making or removing this worktree (%.16s)", events.Sum([]byte(s.dir)))
}

func (s *lockedDir) ref() string { return heads + s.Branch }

// inspect finds the worktree's entry without git, which a half-written one can stop.
func (s *lockedDir) inspect() (state, error) {
	self, err := s.held.Stat()
	if err != nil {
		return 0, err
	}
	all := filepath.Join(s.common, "worktrees")
	entries, err := os.ReadDir(all)
	if unlessAbsent(err) != nil {
		return 0, err
	}
	s.admin = ""
	for _, entry := range entries {
		admin := filepath.Join(all, entry.Name())
		if line(admin, "locked") == s.mark() {
			s.admin = admin
			return unfinished, nil
		}
		link := line(admin, "gitdir")
		if link != "" && !filepath.IsAbs(link) {
			link = filepath.Join(admin, link)
		}
		if link != "" && isAt(self, filepath.Dir(link)) {
			s.admin = admin
		}
	}
	switch used, err := occupied(s.dir); {
	case !used:
		return unfinished, err
	case s.admin == "":
		return foreign, nil
	}
	return finished, nil
}

// inside names the repository outright: the worktree's .git file is the agent's to damage.
func (s *lockedDir) inside() git {
	return git{dir: s.dir, env: []string{"GIT_DIR=" + s.admin, "GIT_WORK_TREE=" + s.dir}, locks: []*os.File{s.held}}
}

// exclusively runs fn while no other worktree is registered or removed. Git fails if it meets a half-written entry.
func (s *lockedDir) exclusively(ctx context.Context, fn func(git) error) error {
	held, err := lock(ctx, s.common)
	if err != nil {
		return err
	}
	defer unlock(held)
	return fn(git{dir: s.common, env: []string{"GIT_DIR=" + s.common}, locks: []*os.File{s.held, held}})
}

// unregister removes the entry of an unfinished worktree whose directory is empty.
func (s *lockedDir) unregister() error {
	// Only a git that was killed can have left this: the branch is the worktree's alone.
	if stale := filepath.Join(s.common, s.ref()+".lock"); exists(stale) {
		if err := os.Remove(stale); err != nil {
			return err
		}
	}
	if s.admin == "" {
		return nil
	}
	// Without its gitdir git passes over the entry, and while it has the mark it can still be found.
	if err := unlessAbsent(os.Remove(filepath.Join(s.admin, "gitdir"))); err != nil {
		return err
	}
	if err := empty(s.admin, "locked"); err != nil {
		return err
	}
	return os.RemoveAll(s.admin)
}

// empty removes what is in a directory, read-only directories such as a build's included.
func empty(dir string, except ...string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return unlessAbsent(err)
	}
	defer root.Close()
	entries, err := fs.ReadDir(root.FS(), ".")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if slices.Contains(except, entry.Name()) {
			continue
		}
		err := root.RemoveAll(entry.Name())
		if errors.Is(err, fs.ErrPermission) {
			// The second removal reports whatever could not be opened up.
			_ = fs.WalkDir(root.FS(), entry.Name(), func(path string, d fs.DirEntry, err error) error {
				if err == nil && d.IsDir() {
					_ = root.Chmod(path, 0o700)
				}
				return nil
			})
			err = root.RemoveAll(entry.Name())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// line returns a file of one line, or "" if it cannot be read.
func line(dir, name string) string {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	return strings.TrimSuffix(string(text), "\n")
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
