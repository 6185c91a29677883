package tree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// discardWait is how long Discard waits for a scan to end.
const discardWait = 30 * time.Second

// Discard removes what the cache directory holds of the tree at root or, for "", of every tree. The root need not exist.
// The content of a tree with an open call stays, whether the call runs or awaits a resume, and kept reports that there was one.
// It is safe beside running sessions, whose next scan reads the files again.
func Discard(dir, root string) (kept bool, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	errs := []error{err}
	for _, entry := range entries {
		c := cache(filepath.Join(dir, entry.Name()))
		if !c.named() || root != "" && c != cacheOf(dir, root) {
			continue
		}
		open, err := c.discard()
		kept, errs = kept || open, append(errs, err)
	}
	return kept, cacheError(dir, errors.Join(errs...))
}

// Abandon ends calls that will never be resumed, in whichever tree's cache they are, so that [Discard] keeps nothing for them.
func Abandon(dir string, baselines ...string) {
	entries, _ := os.ReadDir(dir) // Discard reports a cache that cannot be read
	for _, entry := range entries {
		c := cache(filepath.Join(dir, entry.Name()))
		for _, name := range baselines {
			if running, _ := c.running(name); c.named() && validName(name) && !running {
				c.forget(name)
			}
		}
	}
}

// Relocate gives the open calls of a tree that was moved, and the content that they need, to the cache of its new root.
func Relocate(dir, from, to string) error {
	old, moved := cacheOf(dir, from), cacheOf(dir, to)
	if err := moved.create(); err != nil {
		return moved.explain(err)
	}
	var errs []error
	for _, part := range []string{packsDir, journalsDir, callsDir, baselinesDir} {
		files, _ := listFiles(old.path(part)) // a tree that had no call has no cache
		for _, file := range files {
			errs = append(errs, os.Rename(old.path(part, file.Name()), moved.path(part, file.Name())))
		}
	}
	return moved.explain(errors.Join(errs...))
}

func (c cache) discard() (kept bool, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), discardWait)
	defer cancel()
	release, err := c.lock(ctx, useLock, exclusive)
	if err != nil {
		return true, err
	}
	defer release()
	c.dropAbandoned()
	baselines, err := listFiles(c.path(baselinesDir))
	if err != nil || len(baselines) > 0 {
		return true, err
	}
	packs, err := listFiles(c.path(packsDir))
	errs := []error{err, os.RemoveAll(c.path(latestFile))}
	for _, pack := range packs {
		errs = append(errs, os.Remove(c.path(packsDir, pack.Name())))
	}
	return false, errors.Join(errs...)
}
