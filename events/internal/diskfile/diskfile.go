// Package diskfile writes files so that they survive a power cut.
package diskfile

import (
	"errors"
	"os"
	"path/filepath"
)

// draftSuffix ends the name of a file that [Replace] has not finished. The name is fixed, unlike those of renameio, so that
// the next rewrite of a block replaces a draft that a crash left. Otherwise that copy would outlive an erasure.
const draftSuffix = ".tmp"

// Replace gives a file new content, all or none of it, and returns once that is on disk.
func Replace(path string, data []byte) error {
	draft, err := os.OpenFile(path+draftSuffix, os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(data)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// SyncDir puts a directory's entries on disk.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
