// Package sandbox performs effects on a workspace: it reads, lists, writes and
// edits files, applies and undoes sets of changes, and runs commands. Of Spool it
// may import only guard and events.
//
// A file name is relative to the workspace's root, or absolute. Links are
// followed, and the name must end up inside the root. Commands start in the
// root, and a [Shell] can confine them to it.
//
// Errors are written for a model to read: they give the cause and the next step.
package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// Workspace is a directory that tools work in. It is safe for concurrent use.
type Workspace struct {
	// root carries out every file operation, so that a link swapped in after a
	// name was resolved still cannot lead outside.
	root *os.Root
	// dir is the root's absolute path, free of links.
	dir      string
	identity fs.FileInfo
	// writing orders the writes that are not staged, which would take each other for somebody else's.
	writing sync.Mutex
}

// Open opens the existing directory dir. The caller must close it.
func Open(dir string) (*Workspace, error) {
	w, err := open(dir)
	if err != nil {
		return nil, fmt.Errorf("the workspace %s cannot be opened: %w", dir, cause(err))
	}
	return w, nil
}

func open(dir string) (*Workspace, error) {
	if dir == "" {
		return nil, fs.ErrNotExist
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return nil, err
	}
	// With the final slash, a FIFO in the directory's place fails and does not block.
	root, err := os.OpenRoot(dir + "/")
	if err != nil {
		return nil, err
	}
	identity, err := root.Stat(".")
	if err != nil {
		root.Close()
		return nil, err
	}
	return &Workspace{root: root, dir: dir, identity: identity}, nil
}

// Close releases the workspace. Every later call fails.
func (w *Workspace) Close() error { return w.root.Close() }
