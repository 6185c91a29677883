package rundir

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

const (
	// stampFile is written last, and says how far the other files have been brought.
	stampFile = ".version"
	// draftFile is outside every worker's folder, and only the holder of the lock uses it.
	draftFile = ".draft"
	lockPoll  = 2 * time.Millisecond
)

type stamp struct {
	store   string
	version uint64
}

func (s stamp) covers(t stamp) bool { return s.store == t.store && s.version >= t.version }

// readStamp returns zero for a stamp that is missing or damaged, which has every file compared.
func readStamp(host string) stamp {
	var s stamp
	text, _ := os.ReadFile(filepath.Join(host, stampFile))
	if _, err := fmt.Sscanf(string(text), "%q %d\n", &s.store, &s.version); err != nil {
		return stamp{}
	}
	return s
}

// directory is a shared run directory that this process alone projects into.
type directory struct {
	root *os.Root
	lock *flock.Flock
}

func lockDirectory(ctx context.Context, host string) (*directory, error) {
	if err := os.MkdirAll(host, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(host, flock.SetFlag(os.O_RDONLY))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(host)
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	return &directory{root, lock}, nil
}

func (d *directory) close() {
	_ = d.root.Close()
	_ = d.lock.Unlock()
}

// project writes what changed after a version. The manifest follows the files that it names.
func (d *directory) project(r *run, since uint64, now stamp) error {
	if since == now.version {
		return nil
	}
	if since == 0 {
		if err := errors.Join(d.makeDir(plansDir), d.makeDir(agentsDir)); err != nil {
			return err
		}
	}
	for name, f := range r.files {
		if f.version <= since {
			continue
		}
		// What one worker has made of its folder must not stop the others.
		if err := d.write(name, []byte(f.text)); err != nil && (path.Base(name) != briefName || !obstructed(err)) {
			return err
		}
	}
	if err := d.write(manifestFile, r.manifest()); err != nil {
		return err
	}
	return d.write(stampFile, fmt.Appendf(nil, "%q %d\n", now.store, now.version))
}

func obstructed(err error) bool {
	return errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EISDIR) || errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrPermission)
}

// write replaces a file in one step, unless it has the content already. A link in its place is replaced, not followed.
func (d *directory) write(name string, content []byte) error {
	if err := d.makeDir(path.Dir(name)); err != nil {
		return err
	}
	if d.holds(name, content) {
		return nil
	}
	if err := d.root.Remove(draftFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	draft, err := d.root.OpenFile(draftFile, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return err
	}
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return d.root.Rename(draftFile, name)
}

// makeDir refuses a link on the way, which [os.Root] would follow into another worker's folder.
func (d *directory) makeDir(dir string) error {
	at := ""
	for part := range strings.SplitSeq(dir, "/") {
		at = path.Join(at, part)
		info, err := d.root.Lstat(at)
		if errors.Is(err, fs.ErrNotExist) {
			err = d.root.Mkdir(at, 0o755)
		} else if err == nil && !info.IsDir() {
			err = &fs.PathError{Op: "mkdir", Path: at, Err: syscall.ENOTDIR}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *directory) holds(name string, content []byte) bool {
	info, err := d.root.Lstat(name)
	if err != nil || !info.Mode().IsRegular() || info.Size() != int64(len(content)) {
		return false
	}
	// It may have become a pipe since, which would block.
	file, err := d.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	if opened, err := file.Stat(); err != nil || !os.SameFile(info, opened) {
		return false
	}
	found := make([]byte, len(content))
	_, err = io.ReadFull(file, found)
	return err == nil && bytes.Equal(found, content)
}
