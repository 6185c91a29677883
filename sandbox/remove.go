package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
)

// RemoveAll is [os.RemoveAll] for a tree in which commands have made read-only directories, as Go's module cache is.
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
