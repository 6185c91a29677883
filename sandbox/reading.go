package sandbox

import (
	"context"
	"crypto/sha256"
	"hash"
	"io"
	"io/fs"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/sandbox/internal/edit"
)

type readingKey struct{}

// WithReading returns a context under which [Workspace.OpenForModel] notes, in to, which content it gave.
func WithReading(ctx context.Context, to *atomic.Pointer[events.FileRead]) context.Context {
	return context.WithValue(ctx, readingKey{}, to)
}

// OpenForModel is [Workspace.Open] for a file whose text the model is shown. Closing it notes the
// hash of all its content, by which a later write can tell that somebody has changed it.
func (w *Workspace) OpenForModel(ctx context.Context, name string) (fs.File, error) {
	file, err := w.Open(ctx, name)
	to, _ := ctx.Value(readingKey{}).(*atomic.Pointer[events.FileRead])
	if err != nil || to == nil {
		return file, err
	}
	path, _ := w.resolve(name) // Open has just resolved it
	return &notedFile{File: file, path: events.Path(path), hash: sha256.New(), to: to}, nil
}

type notedFile struct {
	fs.File
	path events.Path
	hash hash.Hash
	to   *atomic.Pointer[events.FileRead]
}

func (f *notedFile) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	f.hash.Write(p[:n])
	return n, err
}

// Close notes nothing of a file that is too large for a tool to change.
func (f *notedFile) Close() error {
	if info, err := f.Stat(); err == nil && info.Size() <= edit.MaxSize {
		if _, err := io.CopyN(f.hash, f.File, edit.MaxSize+1); err == io.EOF {
			f.to.Store(&events.FileRead{Path: f.path, Hash: events.Hash(f.hash.Sum(nil))})
		}
	}
	return f.File.Close()
}

// ChangeTime returns when a path of a workspace last changed in any way, or zero if it does not exist.
func ChangeTime(workspace string, path events.Path) time.Time {
	var stat unix.Stat_t
	if unix.Lstat(filepath.Join(workspace, string(path)), &stat) != nil {
		return time.Time{}
	}
	return time.Unix(stat.Ctim.Unix())
}
