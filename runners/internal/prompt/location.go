package prompt

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard/unreviewed"
)

// location is a path in the workspace or in a root, and the only way in which
// this package reaches the file system. Its methods fail with [fs.ErrNotExist],
// a [strayLink], or a message for the user.
type location struct {
	base, rel string
	// inProject confines links to base.
	inProject bool
	// below is the workspace's path from base, if that is a directory of the project above it.
	below string
}

// strayLink is the error for a project's link that does not end in the workspace.
type strayLink struct{ at location }

func (e strayLink) Error() string {
	return fmt.Sprintf("%s is not read, because a link leads it out of the workspace or to nothing: copy the content into the workspace, or put it in an instruction root", e.at)
}

func (l location) join(name string) location {
	l.rel = filepath.Join(l.rel, name)
	return l
}

func (l location) path() string { return filepath.Join(l.base, l.rel) }

// fromWorkspace returns a project's path relative to the workspace, and any other as it is.
func (l location) fromWorkspace() string {
	if !l.inProject {
		return l.path()
	}
	return filepath.Join(l.source().Up(), l.rel)
}

func (l location) String() string { return printable(l.path()) }

// printable quotes a path that would not stay on one line as it is.
func printable(path string) string {
	if quoted := strconv.Quote(path); quoted[1:len(quoted)-1] != path {
		return quoted
	}
	return path
}

func (l location) errorAt(line int, message string) error {
	return events.Invalidf("%s:%d: %s", l, line, message)
}

func (l location) unreadable(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return fs.ErrNotExist
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return events.Invalidf("cannot read %s (%v): fix or remove it", l, err)
}

// resolve returns the same place, with no link left in a project's path.
func (l location) resolve() (location, error) {
	target, err := filepath.EvalSymlinks(l.path())
	if err != nil {
		if _, notLink := os.Readlink(l.path()); notLink != nil {
			return location{}, l.unreadable(err)
		}
		if l.inProject {
			return location{}, strayLink{l}
		}
		return location{}, l.unreadable(errors.New("it is a broken link"))
	}
	if !l.inProject {
		return l, nil
	}
	base, err := filepath.EvalSymlinks(l.base)
	if err != nil {
		return location{}, l.unreadable(err)
	}
	rel, err := filepath.Rel(base, target)
	if err != nil || !filepath.IsLocal(rel) {
		return location{}, strayLink{l}
	}
	return location{base: base, rel: rel, inProject: true}, nil
}

func (l location) stat() (fs.FileInfo, error) {
	target, err := l.resolve()
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(target.path())
	if err != nil {
		return nil, l.unreadable(err)
	}
	return info, nil
}

// list returns a directory's entries, sorted by name. Hidden files and editors'
// backups are left out, since nobody means them for the model.
func (l location) list() ([]location, error) {
	target, err := l.resolve()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(target.path())
	if err != nil {
		return nil, l.unreadable(err)
	}
	var children []location
	for _, entry := range entries {
		if name := entry.Name(); !strings.HasPrefix(name, ".") && !strings.HasSuffix(name, "~") {
			children = append(children, l.join(name))
		}
	}
	return children, nil
}

// find returns the entry with a name in any letter case. The exact name wins.
func (l location) find(name string) (location, error) {
	entries, err := l.list()
	if err != nil {
		return location{}, err
	}
	if exact := l.join(name); slices.Contains(entries, exact) {
		return exact, nil
	}
	for _, entry := range entries {
		if strings.EqualFold(filepath.Base(entry.rel), name) {
			return entry, nil
		}
	}
	return location{}, fs.ErrNotExist
}

// read returns up to limit bytes of a regular file or, if an agent's command has changed it, the user's version.
func (l location) read(limit int64) ([]byte, error) {
	target, err := l.resolve()
	if err != nil {
		return nil, err
	}
	file, err := target.open()
	if err != nil {
		return nil, l.unreadable(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit))
	if err != nil {
		return nil, l.unreadable(err)
	}
	return unreviewed.Resolve(l.path(), data)
}

// open needs a resolved location. The path can change under it, so [os.Root]
// enforces the confinement again, and a pipe is opened without waiting.
func (l location) open() (*os.File, error) {
	if err := regular(os.Stat(l.path())); err != nil {
		return nil, err
	}
	open, name := os.OpenFile, l.path()
	if l.inProject {
		root, err := os.OpenRoot(l.base)
		if err != nil {
			return nil, err
		}
		defer root.Close()
		open, name = root.OpenFile, l.rel
	}
	file, err := open(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	if err := regular(file.Stat()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func regular(info fs.FileInfo, err error) error {
	if err == nil && !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	return err
}
