package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/sandbox/internal/ignore"
)

// maxIgnoreFile is how much of a .gitignore file is read.
const maxIgnoreFile = 1 << 20

// File is a regular file that [Workspace.List] found.
type File struct {
	// Path is relative to the root.
	Path string
	Size int64
}

// List yields the regular files at or below name, sorted by path. A name that
// does not exist has none, and "" is the root. Links below name are not followed.
// It leaves out .git and what .gitignore files ignore, except for name itself,
// and what ctx's policy does not let be read.
//
// A glob other than "" selects files. Without a slash it is matched against the
// file's name; with one, against its path from name or from the root.
//
// What cannot be read is yielded as an error, and the listing goes on. It stops
// when ctx ends, so the caller must check ctx before taking it for complete.
func (w *Workspace) List(ctx context.Context, name, glob string) (iter.Seq2[File, error], error) {
	if name == "" {
		name = "."
	}
	if !doublestar.ValidatePattern(glob) {
		return nil, fmt.Errorf("the glob %q is not valid; close each [ and {, or escape it with a backslash", glob)
	}
	start, err := w.resolve(name)
	if err == nil {
		err = w.permit(ctx, (*guard.Policy).Readable, name, start)
	}
	if err != nil {
		return nil, explain(name, err)
	}
	info, err := w.root.Lstat(start)
	if errors.Is(err, fs.ErrNotExist) {
		return func(func(File, error) bool) {}, nil
	}
	if err := regular(info, err); err != nil && !errors.Is(err, errDirectory) {
		return nil, explain(name, err)
	}
	return func(yield func(File, error) bool) {
		l := lister{Workspace: w, start: start, glob: strings.TrimPrefix(glob, w.dir), yield: yield}
		l.visit(ctx, start, fs.FileInfoToDirEntry(info), w.inheritedRules(start))
	}, nil
}

type lister struct {
	*Workspace
	start, glob string
	yield       func(File, error) bool
}

// visit lists one entry, and reports whether to go on.
func (l lister) visit(ctx context.Context, at string, entry fs.DirEntry, rules ignore.Rules) bool {
	switch {
	case ctx.Err() != nil:
		return false
	case l.permit(ctx, (*guard.Policy).Readable, at, at) != nil:
		return true
	case entry.IsDir():
		return l.visitDirectory(ctx, at, rules)
	case !entry.Type().IsRegular() || !l.selects(at):
		return true
	}
	info, err := entry.Info()
	if err != nil {
		return l.skip(at, err)
	}
	return l.yield(File{Path: at, Size: info.Size()}, nil)
}

func (l lister) visitDirectory(ctx context.Context, dir string, rules ignore.Rules) bool {
	entries, err := l.sortedEntries(dir)
	if err != nil {
		return l.skip(dir, err)
	}
	rules = l.addRules(rules, dir)
	for _, entry := range entries {
		at := path.Join(dir, entry.Name())
		if entry.Name() != ".git" && !rules.Ignores(at, entry.IsDir()) && !l.visit(ctx, at, entry, rules) {
			return false
		}
	}
	return true
}

// skip reports an entry that could not be read, unless it has just been removed.
func (l lister) skip(at string, err error) bool {
	return errors.Is(err, fs.ErrNotExist) || l.yield(File{}, explain(at, err))
}

func (l lister) selects(file string) bool {
	if !strings.Contains(l.glob, "/") {
		return l.glob == "" || doublestar.MatchUnvalidated(l.glob, path.Base(file))
	}
	glob := strings.TrimPrefix(strings.TrimPrefix(l.glob, "./"), "/")
	return doublestar.MatchUnvalidated(glob, strings.TrimPrefix(file, l.start+"/")) ||
		doublestar.MatchUnvalidated(glob, file)
}

// sortedEntries sorts a directory as if its name ended in a slash, so that a
// depth-first walk meets whole paths in order.
func (w *Workspace) sortedEntries(dir string) ([]fs.DirEntry, error) {
	file, err := w.openDirectory(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	entries, err := file.ReadDir(-1)
	key := func(e fs.DirEntry) string {
		if e.IsDir() {
			return e.Name() + "/"
		}
		return e.Name()
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(key(a), key(b)) })
	return entries, err
}

// inheritedRules returns the rules of the directories above start. Those that
// ignore start are dropped, since it was asked for by name.
func (w *Workspace) inheritedRules(start string) ignore.Rules {
	if start == "." {
		return ignore.Rules{}
	}
	parent := path.Dir(start)
	rules := w.addRules(w.inheritedRules(parent), parent)
	if rules.Ignores(start, true) {
		return ignore.Rules{}
	}
	return rules
}

// addRules adds those of dir's .gitignore. As in git, one that is a link or
// cannot be read has none.
func (w *Workspace) addRules(rules ignore.Rules, dir string) ignore.Rules {
	content, err := w.readPrefix(path.Join(dir, ".gitignore"), maxIgnoreFile)
	if err != nil {
		return rules
	}
	return rules.With(dir, content)
}
