package tree

import (
	"cmp"
	"context"
	"io"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/sandbox/internal/ignore"
	"github.com/spool-runtime/spool/sandbox/internal/repository"
)

const (
	ignoreFile = ".gitignore"
	// maxSmallFile is how much of an ignore file is read.
	maxSmallFile = 1 << 20
)

// rules are the ignore rules in force in a directory. They are parsed only when
// an entry has to be judged, which most scans never need.
type rules struct {
	// id is the same only for rules that give the same verdicts.
	id events.Hash
	// prefix is the root's path in its repository, where patterns are anchored.
	prefix string
	parsed func() ignore.Rules
}

// ignoreAll is in force in an ignored directory, which is walked if it was covered before the call.
var ignoreAll = &rules{id: events.Sum([]byte("all"))}

func noRules(prefix string) *rules {
	return &rules{id: events.Sum([]byte("/" + prefix)), prefix: prefix, parsed: func() ignore.Rules { return ignore.Rules{} }}
}

// with adds the ignore file of the directory at path.
func (r *rules) with(path, content string) *rules {
	return r.withOuter(join(r.prefix, path), content)
}

// withOuter is like with, for a path from the top of the repository.
func (r *rules) withOuter(path, content string) *rules {
	if r == ignoreAll || content == "" {
		return r
	}
	return &rules{
		id:     events.Sum([]byte(string(r.id[:]) + path + "\x00" + content)),
		prefix: r.prefix,
		parsed: sync.OnceValue(func() ignore.Rules { return r.parsed().With(cmp.Or(path, "."), content) }),
	}
}

func (r *rules) ignores(path string, isDir bool) bool {
	return r == ignoreAll || r.parsed().Ignores(join(r.prefix, path), isDir)
}

// outerRules returns the rules that root inherits from its repository. Those
// that ignore root are dropped, since it was chosen by name.
func outerRules(root string) (*rules, error) {
	top, prefix, ok := findRepository(root)
	if !ok {
		return noRules(""), nil
	}
	exclude := filepath.Join(repository.CommonDir(top), "info", "exclude")
	if target, err := filepath.EvalSymlinks(exclude); err == nil {
		exclude = target
	}
	content, err := readSmall(unix.AT_FDCWD, exclude)
	r := noRules(prefix).withOuter("", content)
	if prefix == "" || err != nil {
		return r, err
	}
	dir := ""
	for name := range strings.SplitSeq(prefix, "/") {
		content, err := readSmall(unix.AT_FDCWD, filepath.Join(top, dir, ignoreFile))
		if err != nil {
			return nil, err
		}
		r, dir = r.withOuter(dir, content), join(dir, name)
		if r.parsed().Ignores(dir, true) {
			r = noRules(prefix)
		}
	}
	return r, nil
}

// IgnoredAround returns the outermost directory above a path of the tree at root that is ignored, and in which git tracks nothing, or "".
func IgnoredAround(root, path string) string {
	dir, _ := split(path)
	dir = ignoredPart(root, dir, true)
	if dir == "" {
		return ""
	}
	if tracked, _ := repository.NewGit(root).List(context.Background(), "ls-files", "-z", "--", dir); len(tracked) > 0 { // outside a repository there are none
		return ""
	}
	return dir
}

// ignoredPart applies the ignore rules, as they are now, to a path that need not exist. It returns its shortest start that they ignore, or "".
func ignoredPart(root, path string, isDir bool) string {
	r, err := outerRules(root)
	dir, names := "", strings.Split(path, "/")
	for i := 0; i < len(names) && path != "" && err == nil; i++ {
		var content string
		content, err = readSmall(unix.AT_FDCWD, filepath.Join(root, dir, ignoreFile))
		r, dir = r.with(dir, content), join(dir, names[i])
		if r.ignores(dir, isDir || i < len(names)-1) {
			return dir
		}
	}
	return ""
}

// readSmall returns a file's content. As in git, an ignore file that is a link
// or cannot be read is empty.
func readSmall(dir descriptor, name string) (string, error) {
	if st, err := dir.lstat(name); err != nil || st.format() != unix.S_IFREG {
		return "", nil
	}
	file, st, err := dir.openRegular(name)
	if exhausted(err) {
		return "", err
	} else if err != nil {
		return "", nil
	}
	defer file.close()
	content := make([]byte, min(st.size, maxSmallFile))
	n, _ := io.ReadFull(file, content)
	return string(content[:n]), nil
}
