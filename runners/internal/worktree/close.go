package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/spool-runtime/spool/events"
)

// Close removes a worktree and its branch if it has no commit, no edit and no untracked file. Of ignored files,
// only caches and those of its setup go with it. It reports whether both are gone, now or from before. One that somebody has locked with git stays.
// written are paths of the workspace that the session has changed, which are no part of a cache wherever they are.
func Close(ctx context.Context, w events.Worktree, written ...events.Path) (removed bool, err error) {
	s, err := open(ctx, w)
	if errors.Is(err, errNoRepository) {
		// There is nothing to compare with, so only an empty directory goes.
		return unlessAbsent(os.Remove(string(w.Dir))) == nil, nil
	}
	if err == nil {
		defer unlock(s.held)
		removed, err = s.close(ctx, written)
	}
	if err != nil {
		return false, fmt.Errorf("close the worktree %s: %w", w.Dir, err)
	}
	return removed, nil
}

func (s *lockedDir) close(ctx context.Context, written []events.Path) (removed bool, err error) {
	found, err := s.inspect()
	if err != nil || found == foreign {
		return false, err
	}
	if found == finished {
		if keep, err := s.changed(ctx, written); keep || err != nil {
			return false, err
		}
		// From here on, missing files are no change. The rename leaves no half-written mark.
		if err := renameio.WriteFile(filepath.Join(s.admin, "locked"), []byte(s.mark()+"\n"), 0o666, renameio.WithTempDir(s.admin)); err != nil {
			return false, err
		}
	}
	if err := empty(s.dir); err != nil {
		return false, err
	}
	err = s.exclusively(ctx, func(g git) error {
		if err := s.unregister(); err != nil {
			return err
		}
		removed, err = s.deleteBranch(ctx, g)
		return err
	})
	if err != nil {
		return false, err
	}
	return removed, os.Remove(s.dir)
}

// deleteBranch leaves a branch that has moved, or that is checked out elsewhere.
func (s *lockedDir) deleteBranch(ctx context.Context, g git) (gone bool, err error) {
	branch, err := g.run(ctx, "for-each-ref", "--format=%(objectname)%(worktreepath)", s.ref())
	if err != nil || branch != s.Base {
		return branch == "", err
	}
	_, err = g.run(ctx, "update-ref", "-d", s.ref(), s.Base)
	return true, err
}

// changed says yes when in doubt.
func (s *lockedDir) changed(ctx context.Context, written []events.Path) (bool, error) {
	if exists(filepath.Join(s.admin, "locked")) {
		return true, nil
	}
	ignoredWork := func(ctx context.Context, g git) (bool, error) { return s.hasIgnoredWork(ctx, g, written) }
	for _, check := range []func(context.Context, git) (bool, error){s.edited, s.committed, s.unseen, ignoredWork} {
		if changed, err := check(ctx, s.inside()); changed || err != nil {
			return true, err
		}
	}
	return false, nil
}

// edited does not look into submodules, where git would follow a configuration that the agent wrote.
func (s *lockedDir) edited(ctx context.Context, g git) (bool, error) {
	status, err := g.run(ctx, "status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty")
	return status != "", err
}

// committed also counts a commit that only the worktree's reflog still leads to.
func (s *lockedDir) committed(ctx context.Context, g git) (bool, error) {
	tips, err := g.run(ctx, "rev-parse", "HEAD", s.ref(), "--")
	if refused(err) { // the branch was renamed, or HEAD is on an unborn one
		return true, nil
	}
	if err != nil {
		return false, err
	}
	past, err := g.run(ctx, "rev-list", "--walk-reflogs", "HEAD", "--")
	for commit := range strings.FieldsSeq(strings.TrimSuffix(tips, "--") + past) {
		if commit != s.Base {
			return true, nil
		}
	}
	return false, err
}

// unseen looks where status does not: at files that git was told to pass over, and into submodules.
func (s *lockedDir) unseen(ctx context.Context, g git) (bool, error) {
	index, err := g.run(ctx, "ls-files", "--stage", "-v", "-z")
	for entry := range strings.SplitSeq(index, "\x00") {
		info, name, ok := strings.Cut(entry, "\t")
		if !ok {
			continue
		}
		switch path := filepath.Join(s.dir, name); {
		case strings.HasPrefix(info[1:], " 160000 "):
			if used, err := occupied(path); used || err != nil {
				return true, err
			}
		case info[0] == 'H', info[0] == 'S' && !exists(path): // ordinary, or outside a sparse checkout
		default:
			return true, nil
		}
	}
	return false, err
}
