package portable

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/history"
	"github.com/spool-runtime/spool/runners/internal/filecontent"
	"github.com/spool-runtime/spool/sandbox"
)

// Copies is a directory of copies, which processes may share. Each is locked while its process lives.
type Copies struct {
	root string

	mu    sync.Mutex
	swept time.Time
}

// Open returns the copies under root.
func Open(root string) *Copies { return &Copies{root: root} }

// sweep removes what dead processes have left, at most once a minute.
func (cs *Copies) sweep() {
	if !cs.mu.TryLock() {
		return
	}
	defer cs.mu.Unlock()
	if time.Since(cs.swept) < time.Minute {
		return
	}
	cs.swept = time.Now()
	homes, _ := fs.Glob(os.DirFS(cs.root), "*/*/*") // tidying is optional
	for _, home := range homes {
		c := &Copy{home: filepath.Join(cs.root, home)}
		c.lock = flock.New(filepath.Join(c.home, "lock"))
		// A new one may be about to be locked.
		if info, err := os.Stat(c.home); err == nil && time.Since(info.ModTime()) > time.Minute {
			if free, _ := c.lock.TryLock(); free {
				c.Remove()
			}
		}
	}
}

// Copy is a session's workspace on one runner.
type Copy struct {
	Dir string
	// At is the last checkpoint that it holds, as [projections.State.TreeAt].
	At uint64
	// Used says that a command may have changed it.
	Used bool

	home    string
	lock    *flock.Flock
	written bool
	// logged has each path that the log has had while the copy lived.
	logged Paths
	// setup has what the setup command changed.
	setup map[events.Path]events.Change
}

// New returns an empty copy, in a place that no other has had. So an owner that is only paused cannot write in its successor's.
func (cs *Copies) New(namespace events.Namespace, id events.SessionID) (c *Copy, err error) {
	cs.sweep()
	c = &Copy{home: filepath.Join(cs.root, string(namespace), string(id), events.NewID[string]()), logged: Paths{}}
	// Another copy's removal can take the parent away in between.
	for range 3 {
		if err = os.MkdirAll(filepath.Join(c.home, "work"), 0o700); err == nil {
			break
		}
	}
	c.lock = flock.New(filepath.Join(c.home, "lock"))
	if err == nil {
		err = c.lock.Lock()
	}
	if err == nil {
		c.Dir, err = filepath.EvalSymlinks(filepath.Join(c.home, "work"))
	}
	if err != nil {
		c.Remove()
		return nil, err
	}
	return c, nil
}

// Cache is where checkpoints of the copy keep its content, or "" for no copy.
func (c *Copy) Cache() string {
	if c == nil {
		return ""
	}
	return filepath.Join(c.home, "cache")
}

// Tracks reports whether the log knows a path. Checkpoints must then follow it even if
// it is ignored, or the next copy would have it as it once was.
func (c *Copy) Tracks(name string) bool { return c != nil && c.logged.Has(name) }

// Track notes changes that go to the log. It does nothing for nil.
func (c *Copy) Track(changes []events.Change) {
	for i := 0; i < len(changes) && c != nil; i++ {
		c.logged.Add(string(changes[i].Path))
	}
}

// Write brings the copy up to the log. What is ignored stays as it is.
func (c *Copy) Write(ctx context.Context, store *stream.Store, id events.SessionID) error {
	ledger, s, err := history.Ledger(ctx, store, id)
	if err != nil {
		return err
	}
	var want map[events.Path]events.FileState
	if c.written {
		_, want, err = layersOf(ctx, store, ledger, s, s.At())
	} else {
		want, err = TreeOf(ctx, store, ledger, s, s.At())
	}
	if err != nil {
		return err
	}
	for name := range want {
		c.logged.Add(string(name))
	}
	w, err := sandbox.Open(c.Dir)
	if err != nil {
		return err
	}
	defer w.Close()
	// A file that was too large to keep is missing, as one that is ignored is.
	batch := sandbox.Batch{ID: fmt.Sprint("copy.", s.TreeAt), Content: filecontent.Source(ctx, store), Step: func(string) error { return ctx.Err() }}
	if batch.Changes, _, err = projections.Towards(want, w); err == nil {
		err = w.Apply(batch)
	}
	c.At, c.written = s.TreeAt, true
	return err
}

// Remove deletes the copy. It does nothing for nil.
func (c *Copy) Remove() {
	if c == nil {
		return
	}
	_ = sandbox.RemoveAll(c.home)       // what is left goes in a later sweep
	_ = os.Remove(filepath.Dir(c.home)) // unless it holds another
	c.lock.Close()
}
