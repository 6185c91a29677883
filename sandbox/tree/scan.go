package tree

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// limits bound the trees that Begin accepts.
type limits struct {
	// paths counts files, directories and links. kept is the size of the files
	// whose content is kept, and total includes those that are only hashed.
	paths, kept, total int64
}

var defaultLimits = limits{paths: 250_000, kept: 2 << 30, total: 16 << 30}

// scan is one look at a tree. It walks first and reads afterwards, so that a
// tree past the limits is refused before any of it is copied.
type scan struct {
	*Tree
	ctx  context.Context
	fail context.CancelCauseFunc
	top  descriptor
	// device is the root's, and local is what isLocal says of it.
	device   uint64
	local    bool
	excluded []identity

	// limited enforces the limits. pinned says that the earlier state is a
	// baseline, which decides whether the paths in it are covered.
	limited, pinned bool

	walkers                  chan struct{}
	reporter                 sync.WaitGroup
	paths, kept, total, read atomic.Int64

	unreadMu sync.Mutex
	unread   []unread
}

func (t *Tree) newScan(ctx context.Context) (*scan, error) {
	top, err := descriptor(unix.AT_FDCWD).openDir(t.root)
	if err != nil {
		return nil, fmt.Errorf("open the workspace %s: %w", t.root, err)
	}
	s := &scan{Tree: t, top: top, local: isLocal(int(top)), walkers: make(chan struct{}, min(4*runtime.GOMAXPROCS(0), 32))}
	s.ctx, s.fail = context.WithCancelCause(ctx)
	root, err := top.stat()
	if err != nil {
		s.close()
		return nil, fmt.Errorf("open the workspace %s: %w", t.root, err)
	}
	s.device = root.device
	for _, dir := range t.opts.Exclude {
		s.exclude(dir)
	}
	if s.excludes(root) {
		s.close()
		return nil, fmt.Errorf("the workspace %s is also where Spool keeps its data; move the data elsewhere, or pass --checkpoints files", t.root)
	}
	if t.opts.Progress != nil {
		s.reporter.Go(s.report)
	}
	return s, nil
}

func (s *scan) close() {
	s.fail(nil)
	s.reporter.Wait()
	s.top.close()
}

func (s *scan) report() {
	for wait := time.Second; ; wait = time.Second / 2 {
		select {
		case <-s.ctx.Done():
			return
		case <-time.After(wait):
			s.opts.Progress(int(s.paths.Load()), s.read.Load())
		}
	}
}

func (s *scan) exclude(dir string) {
	var st unix.Stat_t
	if unix.Stat(dir, &st) == nil {
		s.excluded = append(s.excluded, stampOf(&st).identity)
	}
}

func (s *scan) excludes(st stamp) bool { return st.isDir() && slices.Contains(s.excluded, st.identity) }

// skips applies [Options.Skip]. A skipped path stays in the state as hidden, so
// it is no change when a later scan skips other paths.
func (s *scan) skips(dir, name string) bool {
	return s.opts.Skip != nil && s.opts.Skip(join(dir, name))
}

func (s *scan) tracks(dir, name string) bool {
	path := join(dir, name)
	return s.indexed[path] || s.opts.Tracked != nil && s.opts.Tracked(path)
}

func (s *scan) isLocal(st stamp) bool { return s.local && st.device == s.device }

// failIfExhausted ends the scan on an error that would pass a readable path off as unreadable.
func (s *scan) failIfExhausted(err error) {
	if exhausted(err) {
		s.fail(fmt.Errorf("scan %s: %w", s.root, err))
	}
}

// tally is what some covered paths add to the totals.
type tally struct{ paths, kept, total int64 }

func (t *tally) add(n *node, keptSize int64) {
	if n.kind == kindHidden {
		return
	}
	t.paths++
	if n.kind == kindFile {
		t.total += n.stamp.size
		if n.stamp.size <= keptSize {
			t.kept += n.stamp.size
		}
	}
}

// count moves a tally to the totals, and ends a scan that is past the limits.
func (s *scan) count(t *tally) {
	paths, kept, total := s.paths.Add(t.paths), s.kept.Add(t.kept), s.total.Add(t.total)
	*t = tally{}
	var excess string
	switch {
	case !s.limited:
		return
	case paths > s.limits.paths:
		excess = fmt.Sprintf("%d files and directories", s.limits.paths)
	case kept > s.limits.kept:
		excess = fmt.Sprintf("%d MiB of files to keep", s.limits.kept>>20)
	case total > s.limits.total:
		excess = fmt.Sprintf("%d MiB of files", s.limits.total>>20)
	default:
		return
	}
	s.fail(fmt.Errorf("%w: %s has over %s; ignore the large directories in .gitignore, or pass --checkpoints files", errTooLarge, s.root, excess))
}
