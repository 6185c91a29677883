package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// maxLinks is Linux's limit on the links in one path.
const maxLinks = 40

// resolve returns the path that name leads to, relative to the root and free of
// links. The path need not exist.
//
// [os.Root] cannot do this: it refuses every absolute link, and does not tell
// where a link leads, which a write must know to rename onto the target.
func (w *Workspace) resolve(name string) (string, error) {
	switch {
	case name == "":
		return "", errNoName
	case name == "~" || strings.HasPrefix(name, "~/"):
		return "", errHome
	}
	reached, err := follow(w.dir, w.identity, name)
	// Being outside comes before err, which would tell what exists out there.
	path, relErr := filepath.Rel(w.dir, reached)
	if relErr != nil || !filepath.IsLocal(path) {
		return "", fmt.Errorf("leads outside the workspace; use a path inside %s", w.dir)
	}
	return path, err
}

// follow walks name from root as the kernel would, but goes on past parts that do
// not exist. It returns the absolute path that it reached, with an error too.
// identity is root's, and may be nil.
func follow(root string, identity fs.FileInfo, name string) (string, error) {
	at := root
	if filepath.IsAbs(name) {
		at = "/"
	}
	for rest, links := name, 0; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(at, part)
		info, err := os.Lstat(next)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			at = next
		case err != nil:
			return next, err
		case os.SameFile(info, identity):
			// The root has other spellings where names ignore case.
			at = root
		case info.Mode().Type() != fs.ModeSymlink:
			at = next
		default:
			links++
			if links > maxLinks {
				return next, syscall.ELOOP
			}
			target, err := os.Readlink(next)
			if err != nil {
				return next, err
			}
			if filepath.IsAbs(target) {
				at = "/"
			}
			rest = target + "/" + rest
		}
	}
	return at, nil
}
