package sandbox

import (
	"context"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/spool-runtime/spool/guard"
)

// Open opens a regular file for reading. It never blocks on a pipe or device.
func (w *Workspace) Open(ctx context.Context, name string) (fs.File, error) {
	path, err := w.resolve(name)
	if err == nil {
		err = w.permit(ctx, (*guard.Policy).Readable, name, path)
	}
	if err != nil {
		return nil, explain(name, err)
	}
	file, err := w.openRegular(path)
	if err != nil {
		return nil, explain(name, err)
	}
	return file, nil
}

func (w *Workspace) openRegular(path string) (*os.File, error) {
	// Merely opening a pipe or device has effects, so look first.
	if err := regular(w.root.Lstat(path)); err != nil {
		return nil, err
	}
	// The flags and the second look cover a file that is swapped in between.
	file, err := w.root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	if err := regular(file.Stat()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func (w *Workspace) openDirectory(path string) (*os.File, error) {
	return w.root.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
}

// readPrefix returns at most the first n bytes of a regular file.
func (w *Workspace) readPrefix(path string, n int64) (string, error) {
	file, err := w.openRegular(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, n))
	return string(data), err
}

// regular checks that the result of a stat call describes a regular file.
func regular(info fs.FileInfo, err error) error {
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return errDirectory
	case !info.Mode().IsRegular():
		return errSpecial
	}
	return nil
}
