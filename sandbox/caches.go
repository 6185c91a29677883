package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spool-runtime/spool/sandbox/internal/toolchain"
)

// caches are the build caches of a Shell's confined commands.
type caches struct {
	toolchain.Caches
	dir string
	// temporary stands in for a directory that was not given.
	temporary string
}

// prepare makes the caches in dir, unless they are there from the last command.
func (c *caches) prepare(user toolchain.User, dir string) (err error) {
	if dir == "" && c.temporary == "" {
		if c.temporary, err = os.MkdirTemp("", "spool-caches-"); err != nil {
			return err
		}
	}
	if dir == "" {
		dir = c.temporary
	}
	if _, err := os.Stat(c.Writable); err == nil && dir == c.dir {
		return nil
	}
	c.Caches, err = user.Caches(dir)
	c.dir = dir
	return err
}

func (c *caches) close() {
	if c.temporary == "" {
		return
	}
	// The directories of Go's module cache are read-only.
	_ = filepath.WalkDir(c.temporary, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(c.temporary)
	*c = caches{}
}
