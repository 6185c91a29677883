package rundir

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/history"
)

// The bounds on the cursors that are kept. The one used last is kept whatever its size.
const (
	maxCursors = 64
	maxBytes   = 64 << 20
)

// Dirs is the shared run directories under one root. It is safe for concurrent use, and any number of processes may share the root.
type Dirs struct {
	root string

	mu sync.Mutex
	// cursors has the one used last at its end.
	cursors []*cursor
}

// cursor is a parent's fold at a place in its log.
type cursor struct {
	store  *stream.Store
	parent events.SessionID
	// size is guarded by [Dirs.mu], and the rest by turn.
	size int
	turn chan struct{}
	log  *stream.Log
	run  *run
	// compared says that every file has been compared with the fold. Nothing is synced to disk, so
	// after a power cut the stamp may be ahead of the files; but then no cursor is left either.
	compared bool
}

// New returns the directories under root, which need not exist yet.
func New(root string) *Dirs { return &Dirs{root: root} }

// Host returns where a parent's directory is on this machine.
func (d *Dirs) Host(ns events.Namespace, parent events.SessionID) string {
	return filepath.Join(d.root, segment(string(ns)), segment(string(parent)))
}

// Sync brings a parent's directory up to all that was in its log at the call. There is none until a child has started.
func (d *Dirs) Sync(ctx context.Context, store *stream.Store, parent events.SessionID) error {
	c, err := d.cursor(store, parent)
	if err != nil {
		return err
	}
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	err = c.sync(ctx, d.Host(store.Namespace(), parent))
	d.trim(c)
	if err != nil {
		return fmt.Errorf("update the shared run directory of %s: %w", parent, err)
	}
	return nil
}

func (d *Dirs) cursor(store *stream.Store, parent events.SessionID) (*cursor, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if i := slices.IndexFunc(d.cursors, func(c *cursor) bool { return c.store == store && c.parent == parent }); i >= 0 {
		c := d.cursors[i]
		d.cursors = append(slices.Delete(d.cursors, i, i+1), c)
		return c, nil
	}
	log, err := store.Log(parent)
	if err != nil {
		return nil, err
	}
	c := &cursor{store: store, parent: parent, turn: make(chan struct{}, 1), log: log, run: newRun(parent)}
	d.cursors = append(d.cursors, c)
	return c, nil
}

// trim may drop a cursor that is in use. A second one for its directory is then as another process's.
func (d *Dirs) trim(used *cursor) {
	d.mu.Lock()
	defer d.mu.Unlock()
	used.size = used.run.size
	total := 0
	for _, c := range d.cursors {
		total += c.size
	}
	for len(d.cursors) > maxCursors || total > maxBytes && len(d.cursors) > 1 {
		total -= d.cursors[0].size
		d.cursors = slices.Delete(d.cursors, 0, 1)
	}
}

func (c *cursor) sync(ctx context.Context, host string) error {
	if err := c.read(ctx); err != nil || len(c.run.workers) == 0 {
		return err
	}
	if c.compared && readStamp(host).covers(c.stamp()) {
		return nil
	}
	dir, err := lockDirectory(ctx, host)
	if err != nil {
		return err
	}
	defer dir.close()
	// Whatever an earlier holder of the lock wrote, even one that was killed half-way, is in the log by now.
	if err := c.read(ctx); err != nil {
		return err
	}
	var since uint64
	if on := readStamp(host); c.compared && c.stamp().covers(on) {
		since = on.version
	}
	if err := dir.project(c.run, since, c.stamp()); err != nil {
		return err
	}
	c.compared = true
	return nil
}

func (c *cursor) stamp() stamp { return stamp{c.store.ID(), c.run.version} }

func (c *cursor) read(ctx context.Context) error {
	return c.log.Read(ctx, func(commit events.Commit) error {
		if started, ok := commit.Events[0].Data.(events.SessionStarted); ok && commit.Seq == 1 && started.Fork != nil {
			if err := c.inherit(ctx, *started.Fork); err != nil {
				return err
			}
		}
		for _, e := range commit.Events {
			c.run.apply(e)
		}
		return nil
	})
}

func (c *cursor) inherit(ctx context.Context, fork events.Point) error {
	past, err := history.Open(c.store, c.parent)
	if err != nil {
		return err
	}
	c.run = newRun(c.parent) // an earlier try may have got half-way
	return past.Inherit(ctx, fork, history.Hooks{Inherited: true, After: func(_ *projections.State, e events.Event) error {
		c.run.inherit(e)
		return nil
	}})
}
