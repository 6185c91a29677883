package worktree

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/sandbox"
)

// setUpMark is a file in the worktree's entry. What is no newer than it was made by the setup command.
const setUpMark = "spool-set-up"

// cacheDirs hold nothing but what a tool makes again. Others say so with a CACHEDIR.TAG.
var cacheDirs = []string{"node_modules", "__pycache__"}

// MarkSetUp says that the ignored files which a worktree has now are those of its setup, and nobody's work.
func MarkSetUp(ctx context.Context, w events.Worktree) error {
	s, err := open(ctx, w)
	if err != nil {
		return err
	}
	defer unlock(s.held)
	if found, err := s.inspect(); err != nil || found != finished {
		return err
	}
	err = os.WriteFile(filepath.Join(s.admin, setUpMark), nil, 0o666)
	// File times advance in ticks, and what is written from now on must be newer than the mark.
	time.Sleep(20 * time.Millisecond)
	return err
}

// hasIgnoredWork looks for an ignored file that could be a result, such as a report in a directory of outputs.
func (s *lockedDir) hasIgnoredWork(ctx context.Context, g git, written []events.Path) (found bool, err error) {
	var setUp time.Time
	if mark, err := os.Stat(filepath.Join(s.admin, setUpMark)); err == nil {
		setUp = mark.ModTime()
	}
	listed, err := g.run(ctx, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z")
	for name := range strings.SplitSeq(listed, "\x00") {
		if name == "" || found || err != nil {
			continue
		}
		if s.holdsAny(name, written) {
			return true, nil
		}
		err = filepath.WalkDir(filepath.Join(s.dir, name), func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			if entry.IsDir() && (slices.Contains(cacheDirs, entry.Name()) || exists(filepath.Join(path, "CACHEDIR.TAG"))) {
				return fs.SkipDir
			}
			if !entry.IsDir() && sandbox.ChangeTime(path, "").After(setUp) {
				found = true
				return fs.SkipAll
			}
			return nil
		})
	}
	return found, err
}

// holdsAny reports whether one of the workspace's paths exists, at or below a name in the worktree.
func (s *lockedDir) holdsAny(name string, paths []events.Path) bool {
	top := filepath.Join(s.dir, name) + "/"
	return slices.ContainsFunc(paths, func(rel events.Path) bool {
		path := filepath.Join(string(s.Workspace), string(rel))
		return strings.HasPrefix(path+"/", top) && exists(path)
	})
}
