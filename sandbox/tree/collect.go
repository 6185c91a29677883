package tree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spool-runtime/spool/events"
)

// Content stays in the cache while the latest state or a baseline needs it, and
// for grace after a scan has read it. A baseline stays until End or, once its
// call no longer runs, for retention. All of a root's cache goes when it has been
// unused for retention, or sooner if it has no baseline and the caches of
// other roots together exceed idleBudget.
const (
	grace      = 10 * time.Minute
	retention  = 7 * 24 * time.Hour
	idleBudget = 4 << 30
	// smallPack is the size below which packs are merged.
	smallPack = 1 << 20
)

// collectIfDue collects once in each period of grace, at a moment when nobody
// scans. A failure only leaves more in the cache.
func (t *Tree) collectIfDue(ctx context.Context) {
	marker := t.cache.path(collectedFile)
	if info, err := os.Stat(marker); err == nil && time.Since(info.ModTime()).Abs() < grace || t.cache.create() != nil {
		return
	}
	release, err := t.cache.tryLock(useLock, exclusive)
	if err != nil {
		return
	}
	defer release()
	_ = os.WriteFile(marker, []byte{'\n'}, 0o600)
	t.cache.dropAbandoned()
	t.cache.evictOthers(idleBudget)
	if needed, err := t.needed(); err == nil && t.store.refresh() == nil {
		_ = t.store.compact(ctx, needed)
	}
}

// dropAbandoned removes what dead processes left. It needs the use lock to itself.
func (c cache) dropAbandoned() {
	temps, _ := listFiles(c.path(tempDir))
	for _, temp := range temps {
		_ = os.RemoveAll(c.path(tempDir, temp.Name()))
	}
	baselines, _ := listFiles(c.path(baselinesDir))
	for _, baseline := range baselines {
		if running, _ := c.running(baseline.Name()); !running && time.Since(baseline.ModTime()) > retention {
			c.forget(baseline.Name())
		}
	}
	calls, _ := listFiles(c.path(callsDir))
	for _, call := range calls {
		_, err := os.Stat(c.path(baselinesDir, call.Name()))
		if running, _ := c.running(call.Name()); !running && errors.Is(err, fs.ErrNotExist) && time.Since(call.ModTime()) > grace {
			c.forget(call.Name())
		}
	}
}

// needed returns the hashes in the latest state and in every baseline.
func (t *Tree) needed() (map[events.Hash]bool, error) {
	baselines, err := listFiles(t.cache.path(baselinesDir))
	if err != nil {
		return nil, err
	}
	files := []string{t.cache.path(latestFile)}
	for _, baseline := range baselines {
		files = append(files, t.cache.path(baselinesDir, baseline.Name()))
	}
	needed := map[events.Hash]bool{}
	add := func(_ string, n *node) { needed[n.hash] = true }
	t.latest.each("", add)
	for _, file := range files {
		state, err := loadState(file)
		if err != nil && !errors.Is(err, errDamaged) && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		state.each("", add)
	}
	return needed, nil
}

// compact moves what is needed from the packs that are small or mostly waste to
// a new one. So, recent packs aside, the store is at most twice what is needed.
func (s *store) compact(ctx context.Context, needed map[events.Hash]bool) error {
	packs, err := listFiles(s.cache.path(packsDir))
	if err != nil {
		return err
	}
	live, sizes := map[string][]events.Hash{}, map[string]int64{}
	for hash := range needed {
		if at, ok := s.locate(hash); ok {
			live[at.pack] = append(live[at.pack], hash)
			sizes[at.pack] += at.size
		}
	}
	packs = slices.DeleteFunc(packs, func(pack os.FileInfo) bool {
		return time.Since(pack.ModTime()) < grace || pack.Size() >= smallPack && 2*sizes[pack.Name()] >= pack.Size()
	})
	merged := s.newPack()
	defer merged.discard()
	var moved []string
	for _, pack := range packs {
		path := s.cache.path(packsDir, pack.Name())
		if len(live[pack.Name()]) == 0 {
			// At once, as the space may be needed for the rest.
			_ = os.Remove(path)
			continue
		}
		moved = append(moved, path)
		for _, hash := range live[pack.Name()] {
			if err := s.move(ctx, hash, merged); err != nil {
				return err
			}
		}
	}
	if err := merged.commit(); err != nil {
		return err
	}
	for _, path := range moved {
		_ = os.Remove(path)
	}
	return nil
}

// move copies content to a new pack, unless it is damaged.
func (s *store) move(ctx context.Context, hash events.Hash, to *packWriter) error {
	data, ok := s.get(hash)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case ok:
		return to.write(hash, data)
	case s.has(hash):
		return errors.New("a pack cannot be opened")
	}
	return nil
}

// evictOthers removes the caches of other roots, the least recently used first.
func (c cache) evictOthers(budget int64) {
	type other struct {
		cache
		used time.Time
	}
	var others []other
	parent := filepath.Dir(string(c))
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		o := cache(filepath.Join(parent, entry.Name()))
		if o == c || !o.named() {
			continue
		}
		// Every call changes this directory.
		if info, err := os.Stat(o.path(callsDir)); err == nil {
			others = append(others, other{o, info.ModTime()})
		}
	}
	slices.SortFunc(others, func(a, b other) int { return b.used.Compare(a.used) })
	for _, o := range others {
		packs, _ := listFiles(o.path(packsDir))
		for _, pack := range packs {
			budget -= pack.Size()
		}
		if idle := time.Since(o.used); idle > retention || idle > grace && budget < 0 {
			o.evict(c.path(tempDir, filepath.Base(string(o.cache))))
		}
	}
}

// evict removes a cache that has no call, by way of trash so that it goes in one step.
func (c cache) evict(trash string) {
	for _, name := range []string{useLock, writeLock} {
		release, err := c.tryLock(name, exclusive)
		if err != nil {
			return
		}
		defer release()
	}
	c.dropAbandoned()
	if calls, err := os.ReadDir(c.path(callsDir)); err == nil && len(calls) == 0 && os.Rename(string(c), trash) == nil {
		_ = os.RemoveAll(trash)
	}
}
