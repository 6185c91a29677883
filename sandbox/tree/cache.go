package tree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/spool-runtime/spool/events"
)

// cache is the directory that holds all that is kept for one root. Its files
// appear whole, by rename, and are checked against a hash when they are read, so
// none is synced: after a power cut they may be lost, but are never believed.
type cache string

// The entries of a cache.
const (
	packsDir     = "packs"
	baselinesDir = "baselines"
	callsDir     = "calls"
	journalsDir  = "journals"
	tempDir      = "temp"
	// latestFile is the state at the last Begin that found a change.
	latestFile = "latest"
	// collectedFile was last written when collection last ran.
	collectedFile = "collected"
	// useLock is shared by scans, and exclusive to collection.
	useLock = "use.lock"
	// writeLock is the workspace lock.
	writeLock = "write.lock"
)

const (
	shared    = unix.LOCK_SH
	exclusive = unix.LOCK_EX

	cachePrefix     = "tree-"
	cacheNameLength = 32
	lockPoll        = 5 * time.Millisecond
)

func cacheOf(parent, root string) cache {
	return cache(filepath.Join(parent, cachePrefix+events.Sum([]byte(root)).String()[:cacheNameLength]))
}

// named reports whether c has the name that cacheOf gives.
func (c cache) named() bool {
	name := filepath.Base(string(c))
	return strings.HasPrefix(name, cachePrefix) && len(name) == len(cachePrefix)+cacheNameLength
}

func (c cache) path(names ...string) string { return filepath.Join(string(c), filepath.Join(names...)) }

func (c cache) explain(err error) error { return cacheError(filepath.Dir(string(c)), err) }

func cacheError(dir string, err error) error {
	switch {
	case err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		return err
	case errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT):
		return fmt.Errorf("the disk that holds the checkpoint cache %s is full; free some space, or pass --checkpoints files: %w", dir, err)
	default:
		return fmt.Errorf("use the checkpoint cache %s: %w", dir, err)
	}
}

// create is called before each use, since anybody may clear a cache at any time.
func (c cache) create() error {
	for _, dir := range []string{packsDir, baselinesDir, callsDir, journalsDir, tempDir} {
		if err := os.MkdirAll(c.path(dir), 0o700); err != nil {
			return err
		}
	}
	return nil
}

func (c cache) createTemp() (*os.File, error) { return os.CreateTemp(c.path(tempDir), "") }

func (c cache) write(path string, data []byte) error {
	file, err := c.createTemp()
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = cmp.Or(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

// forget removes a call with its baseline and its journal.
func (c cache) forget(name string) {
	_ = os.Remove(c.path(baselinesDir, name))
	_ = os.Remove(c.path(journalsDir, name))
	_ = os.Remove(c.path(callsDir, name))
}

// lock creates the cache if need be, and waits for one of its locks.
func (c cache) lock(ctx context.Context, name string, how int) (release func(), err error) {
	for ctx.Err() == nil {
		if err := c.create(); err != nil {
			return nil, err
		}
		release, err := c.tryLock(name, how)
		if !errors.Is(err, unix.EWOULDBLOCK) && !errors.Is(err, fs.ErrNotExist) {
			return release, err
		}
		select {
		case <-ctx.Done():
		case <-time.After(lockPoll):
		}
	}
	return nil, ctx.Err()
}

// tryLock fails with EWOULDBLOCK if the lock is taken.
func (c cache) tryLock(name string, how int) (release func(), err error) {
	file, err := os.OpenFile(c.path(name), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err = flock(file, how|unix.LOCK_NB); err == nil && !stillAtPath(file) {
		// The cache was evicted in between, and this lock would exclude nobody.
		err = unix.EWOULDBLOCK
	}
	if err != nil {
		unlock(file)
		return nil, err
	}
	return func() { unlock(file) }, nil
}

func stillAtPath(file *os.File) bool {
	held, err := file.Stat()
	named, nameErr := os.Stat(file.Name())
	return err == nil && nameErr == nil && os.SameFile(held, named)
}

func flock(file *os.File, how int) error {
	return uninterrupted(func() error { return unix.Flock(int(file.Fd()), how) })
}

// unlock does not rely on closing, since a child between fork and exec shares the lock.
func unlock(file *os.File) {
	_ = flock(file, unix.LOCK_UN)
	_ = file.Close()
}
