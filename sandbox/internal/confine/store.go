package confine

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// StorePrefix starts the name of the directory that holds a box's private files.
const StorePrefix = "spool-box-"

// makeStore makes a directory for a box's own files, and returns its real path.
// /var/tmp comes first because /tmp is often in memory, and $TMPDIR last because
// it can lie where other boxes see it.
func makeStore() (dir string, err error) {
	for _, parent := range []string{"/var/tmp", "/tmp", os.TempDir()} {
		if dir, err = os.MkdirTemp(parent, StorePrefix); err == nil {
			return filepath.EvalSymlinks(dir)
		}
	}
	return "", fmt.Errorf("make a temporary directory: %w", err)
}

// RemoveAll removes dir even if it holds read-only directories, as Go's module cache does.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	// The second removal reports whatever could not be opened up.
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// removeTree leaves behind what it cannot remove, in a temporary directory.
func removeTree(dir string) { _ = RemoveAll(dir) }
