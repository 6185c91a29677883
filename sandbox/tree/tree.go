// Package tree finds what a call changed in a directory tree, by comparing the
// tree before and after. It owns a local cache of file stats and content, and
// never writes to the tree or to a .git.
//
// For each call, the caller:
//
//  1. calls [Tree.Begin], and records the baseline's name;
//  2. makes the call;
//  3. calls [Tree.Since], and takes the file states that it needs from [Tree.Content];
//  4. calls [Tree.End].
//
// Another process can take over at step 3.
package tree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/sandbox/internal/journal"
)

const defaultKeptSize = 64 << 20

var (
	// errNoBaseline says that the cache has lost the state from before a call.
	errNoBaseline = errors.New("the cache no longer has the state of the tree before the call")
	// errTooLarge says that a tree is past the limits.
	errTooLarge = errors.New("the workspace is too large to checkpoint")
)

// Options configure a [Tree].
type Options struct {
	// Cache is a directory that all sessions and processes share.
	Cache string
	// KeptSize is the largest file whose content is kept. Zero means 64 MiB.
	KeptSize int64
	// Exclude lists absolute directories below the root that are never looked at. The cache always is.
	Exclude []string
	// Skip, if set, names the files and directories, relative to the root, that
	// are never read, cached or recorded. It is called from several goroutines.
	Skip func(rel string) bool
	// Tracked, if set, names the paths that are covered although they are ignored, each with
	// the directories above it. It is called from several goroutines.
	Tracked func(rel string) bool
	// Private says that only the caller changes the tree, so that every change is a call's.
	Private bool
	// Open, if set, is kept up to date by [Tree.Since].
	Open OpenFiles
	// Family, if set, is shared by the trees of sessions that work for one root.
	Family string
	// Progress, if set, is told about twice a second how many files a scan has
	// found and how many bytes it has read, once it has taken over a second.
	Progress func(files int, bytes int64)
}

// Tree compares states of one directory. It is safe for concurrent use, and its
// own calls do not contest each other.
type Tree struct {
	root   string
	id     string
	opts   Options
	limits limits
	cache  cache
	store  *store

	// scanning guards latest and encoded, which is latest's encoding or nil.
	scanning sync.Mutex
	latest   *node
	encoded  []byte
	// indexed has the paths that git tracks and their directories, which are covered although they are ignored. scanning guards it too.
	indexed    map[string]bool
	indexStamp string

	mu    sync.Mutex
	calls map[string]*call
}

// Open returns the tree at root, without scanning it.
func Open(root string, opts Options) (*Tree, error) {
	root, err := filepath.Abs(root)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return nil, fmt.Errorf("open the workspace: %w", err)
	}
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("the workspace %s is not a directory", root)
	}
	if opts.Cache == "" {
		return nil, errors.New("checkpoints need a cache directory")
	}
	if opts.Cache, err = filepath.Abs(opts.Cache); err != nil {
		return nil, cacheError(opts.Cache, err)
	}
	if opts.KeptSize <= 0 {
		opts.KeptSize = defaultKeptSize
	}
	opts.Exclude = append(slices.Clone(opts.Exclude), opts.Cache)
	c := cacheOf(opts.Cache, root)
	return &Tree{
		root: root, id: newID(opts.Family), opts: opts, limits: defaultLimits,
		cache: c, store: &store{cache: c}, calls: map[string]*call{},
	}, nil
}

// Close stops the tree's calls from counting as running. Their baselines stay.
func (t *Tree) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.calls {
		c.stop()
	}
	clear(t.calls)
	return nil
}

// Begin starts a call. It keeps the tree's content in the cache, and saves its
// state under a name that outlives the process.
func (t *Tree) Begin(ctx context.Context) (baseline string, err error) {
	t.scanning.Lock()
	defer t.scanning.Unlock()
	t.collectIfDue(ctx)
	release, err := t.use(ctx)
	if err != nil {
		return "", err
	}
	defer release()
	// The call runs from before the scan, since what others write during it may be missed.
	c, err := t.startCall()
	if err != nil {
		return "", t.cache.explain(err)
	}
	state, err := t.snapshot(ctx)
	if err == nil {
		err = t.cache.explain(t.save(c.name, state))
	}
	if err != nil {
		t.End(c.name)
		return "", err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	c.baseline = state
	return c.name, nil
}

// Files returns the whole tree, as the changes that make it out of nothing. [Tree.Content] has their content.
func (t *Tree) Files(ctx context.Context) ([]events.Change, error) {
	baseline, err := t.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer t.End(baseline)
	t.scanning.Lock()
	defer t.scanning.Unlock()
	return slices.DeleteFunc(compare(nil, t.latest), func(c events.Change) bool { return t.skipsPath(string(c.Path)) }), nil
}

// snapshot returns the state of the tree, with all of its content in the cache.
func (t *Tree) snapshot(ctx context.Context) (*node, error) {
	if t.latest == nil {
		// Without it, every file is read.
		t.latest, _ = loadState(t.cache.path(latestFile))
	}
	t.coverIndex(ctx)
	s, err := t.newScan(ctx)
	if err != nil {
		return nil, err
	}
	defer s.close()
	s.limited = true
	state, err := s.walk(t.latest)
	if err != nil {
		return nil, err
	}
	pack := t.store.newPack()
	defer pack.discard()
	if err := s.readAll(func(hash events.Hash, data []byte) error { return t.cache.explain(pack.add(hash, data)) }); err != nil {
		return nil, err
	}
	return state, t.cache.explain(pack.commit())
}

// save writes a baseline, and the stat cache that the next process starts from.
func (t *Tree) save(baseline string, state *node) error {
	if state != t.latest || t.encoded == nil {
		encoded := encodeState(state)
		if err := t.cache.write(t.cache.path(latestFile), encoded); err != nil {
			return err
		}
		t.latest, t.encoded = state, encoded
	}
	return t.cache.write(t.cache.path(baselinesDir, baseline), t.encoded)
}

// Since returns what the call has changed since Begin, sorted by path, and stops it
// from counting as running. See [Tree.Journal] for the changes of others.
//
// What existed at Begin is covered or not as it was then. The ignore rules as
// they are now decide only about new paths.
func (t *Tree) Since(ctx context.Context, baseline string) ([]events.Change, error) {
	defer t.stopCall(baseline)
	t.scanning.Lock()
	defer t.scanning.Unlock()
	release, err := t.use(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	before, err := t.baseline(baseline)
	if err != nil {
		return nil, err
	}
	// First, since the sandbox of a runner that has died may still be ending the call's commands.
	record := journal.Read(t.Journal(baseline))
	s, err := t.newScan(ctx)
	if err != nil {
		return nil, err
	}
	defer s.close()
	s.pinned = true
	after, err := s.walk(before)
	if err != nil {
		return nil, err
	}
	// The call has happened. If the cache cannot take its new states, the
	// caller still needs to know what changed, and Content reports the loss.
	pack := t.store.newPack()
	defer pack.discard()
	s.keepAtMost(t.limits.kept)
	if err := s.readAll(func(hash events.Hash, data []byte) error { _ = pack.add(hash, data); return nil }); err != nil {
		return nil, err
	}
	changes := s.attribute(baseline, record, before, after, pack.add)
	_ = pack.commit()
	if after != t.latest {
		t.latest, t.encoded = after, nil
	}
	return slices.DeleteFunc(changes, func(c events.Change) bool { return t.skipsPath(string(c.Path)) }), nil
}

// skipsPath catches what a scan cannot: a path that is gone, and was in a baseline taken with another [Options.Skip].
func (t *Tree) skipsPath(path string) bool {
	for ; path != "" && t.opts.Skip != nil; path, _ = split(path) {
		if t.opts.Skip(path) {
			return true
		}
	}
	return false
}

func (t *Tree) baseline(name string) (*node, error) {
	if !validName(name) {
		return nil, errNoBaseline
	}
	file := t.cache.path(baselinesDir, name)
	if _, err := os.Stat(file); errors.Is(err, os.ErrNotExist) {
		return nil, errNoBaseline
	}
	var state *node
	t.mu.Lock()
	if c := t.calls[name]; c != nil {
		state = c.baseline
	}
	t.mu.Unlock()
	if state != nil {
		return state, nil
	}
	state, err := loadState(file)
	if errors.Is(err, errDamaged) {
		return nil, errNoBaseline
	}
	return state, t.cache.explain(err)
}

// End says that the call is settled, so that its baseline can go.
func (t *Tree) End(baseline string) {
	if !validName(baseline) {
		return
	}
	t.stopCall(baseline)
	t.mu.Lock()
	delete(t.calls, baseline)
	t.mu.Unlock()
	t.cache.forget(baseline)
}

// Content returns the content with the given hash, if the cache has it intact.
func (t *Tree) Content(hash events.Hash) ([]byte, bool) {
	if hash == emptyHash {
		return []byte{}, true
	}
	if data, ok := t.store.get(hash); ok {
		return data, true
	}
	// Another process may have added it, or moved it to another pack.
	release, err := t.use(context.Background())
	if err != nil {
		return nil, false
	}
	defer release()
	return t.store.get(hash)
}

// use keeps collection away until release, and learns what the cache holds.
func (t *Tree) use(ctx context.Context) (release func(), err error) {
	release, err = t.cache.lock(ctx, useLock, shared)
	if err != nil {
		return nil, t.cache.explain(err)
	}
	if err := t.store.refresh(); err != nil {
		release()
		return nil, t.cache.explain(err)
	}
	return release, nil
}
