package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/sandbox/internal/confine"
)

const (
	// maxSearched bounds the entries that are put to the deny rules before a command.
	maxSearched = 50_000
	// maxDenied bounds the paths that those rules hide, and those that they freeze. Each is a mount.
	maxDenied = 500
)

// denied finds the files that deny rules with a glob cover, since a mount needs a path.
type denied struct {
	// known are the paths found before. They are tried first, so that a command
	// cannot push them past a limit by making files.
	known []string
	told  bool
}

// restrict adds the files to v. If ctx ends, it leaves some out.
func (d *denied) restrict(ctx context.Context, v *confine.View, o ShellOptions, notes *noteList) {
	spans := o.Policy.Patterned()
	if len(spans) == 0 {
		return
	}
	s := search{policy: o.Policy, hidden: map[string]bool{}, frozen: map[string]bool{}}
	for _, path := range d.known {
		if info, err := os.Lstat(path); err == nil {
			s.judge(path, info.Mode(), false)
		}
	}
	for _, span := range spans {
		// All of the home, or of the disk, is too much to search for each command.
		if span.Depth == guard.AnyDepth && o.Workspace != "" && insideDir(span.Dir, o.Workspace) {
			span.Dir = o.Workspace
		}
		s.queue = append(s.queue, pending{span, o.Policy.Editable(span.Dir) != nil})
	}
	for ; len(s.queue) > 0 && s.searched <= maxSearched && ctx.Err() == nil; s.queue = s.queue[1:] {
		s.list(s.queue[0])
	}
	if (s.searched > maxSearched || s.overflow) && !d.told {
		d.told = true
		notes.addf("The user's deny rules with a glob were applied to only some files for commands, as the limits are %d files searched and %d matched. "+
			"Leave the others alone too, and tell the user that a rule for a whole directory has no limit.", maxSearched, maxDenied)
	}
	hidden, frozen := slices.Sorted(maps.Keys(s.hidden)), slices.Sorted(maps.Keys(s.frozen))
	d.known = slices.Concat(hidden, frozen)
	v.Hidden, v.Frozen = append(v.Hidden, hidden...), append(v.Frozen, frozen...)
}

// search goes through directories, nearest first.
type search struct {
	policy         *guard.Policy
	queue          []pending
	hidden, frozen map[string]bool
	searched       int
	overflow       bool
}

// pending is a directory that waits to be listed.
type pending struct {
	guard.Span
	frozen bool
}

func (s *search) list(at pending) {
	dir, err := os.OpenFile(at.Dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if errors.Is(err, fs.ErrPermission) {
		// A command may have locked it, to unlock it once the search is over.
		s.add(s.hidden, at.Dir)
	}
	if err != nil {
		return
	}
	defer dir.Close()
	entries, _ := dir.ReadDir(maxSearched + 1 - s.searched)
	s.searched += len(entries)
	for _, entry := range entries {
		path := filepath.Join(at.Dir, entry.Name())
		readable, editable := s.judge(path, entry.Type(), at.frozen)
		if readable && entry.IsDir() && at.Depth > 1 && entry.Name() != ".git" && entry.Name() != "node_modules" {
			s.queue = append(s.queue, pending{guard.Span{Dir: path, Depth: at.Depth - 1}, !editable})
		}
	}
}

// judge records a path that a rule covers, unless that only freezes what is frozen.
func (s *search) judge(path string, mode fs.FileMode, frozen bool) (readable, editable bool) {
	if s.policy.Editable(path) == nil {
		return true, true
	}
	// A link to a directory is passed over: one to /usr would leave no command able to run.
	if mode.Type() == fs.ModeSymlink {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			return false, false
		}
	}
	if s.policy.Readable(path) != nil {
		s.add(s.hidden, path)
		return false, false
	}
	if !frozen {
		s.add(s.frozen, path)
	}
	return true, false
}

func (s *search) add(set map[string]bool, path string) {
	if len(set) < maxDenied {
		set[path] = true
	}
	s.overflow = s.overflow || !set[path]
}
