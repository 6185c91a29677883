// Package atomicfile writes a file so that it has all of its new content, or is as it was.
package atomicfile

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Write is [Stream] for a text.
func Write(name, text string) error {
	return Stream(name, func(w io.Writer) error { _, err := io.WriteString(w, text); return err })
}

// Stream keeps the mode of a file, and a link to it. A new one is private, as the store is.
func Stream(name string, write func(io.Writer) error) error {
	mode := fs.FileMode(0o600)
	if info, err := os.Stat(name); err == nil {
		if !info.Mode().IsRegular() { // a pipe or a device must not be replaced
			file, err := os.OpenFile(name, os.O_WRONLY, 0)
			if err != nil {
				return err
			}
			return cmp.Or(write(file), file.Close())
		}
		if name, err = filepath.EvalSymlinks(name); err != nil {
			return err
		}
		mode = info.Mode().Perm()
	}
	draft, err := renameio.NewPendingFile(name, renameio.WithTempDir(filepath.Dir(name)), renameio.WithStaticPermissions(mode))
	if err != nil {
		return err
	}
	defer func() { _ = draft.Cleanup() }() // after the rename there is nothing to remove
	if err := write(draft); err != nil {
		return err
	}
	return draft.CloseAtomicallyReplace()
}
