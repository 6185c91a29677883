package retention

import (
	"context"
	"errors"
	"slices"

	"github.com/spool-runtime/spool/events/stream"
)

// scrubRegister has a value from before the first purge of an erase or a gc until the servers' files are scrubbed.
// A purged log cannot show that its bytes are still in those files, so this tells the next run to scrub them.
const scrubRegister stream.Register = "scrub-pending"

// scrubMark is one run's value in [scrubRegister].
type scrubMark struct {
	version stream.Position
	// inherited says that another run had set the register. That run was cut short, or is still at work.
	inherited bool
}

func markScrubPending(ctx context.Context, store *stream.Store) (scrubMark, error) {
	for {
		value, version, err := store.Load(ctx, scrubRegister)
		if err != nil {
			return scrubMark{}, err
		}
		version, err = store.Swap(ctx, scrubRegister, version, []byte("pending"))
		if !errors.Is(err, stream.ErrConflict) {
			return scrubMark{version: version, inherited: len(value) > 0}, err
		}
	}
}

// clear leaves the register to any run that has set it since.
func (m scrubMark) clear(ctx context.Context, store *stream.Store) error {
	_, err := store.Swap(ctx, scrubRegister, m.version, nil)
	if errors.Is(err, stream.ErrConflict) {
		return nil
	}
	return err
}

// unpurged reports whether a session has a tombstone, and commits before it.
func unpurged(e *entry) bool { return !alive(e) && e.commits > 1 }

// purgesAll reports whether no other session than those that are going waits to be purged.
func (c *catalog) purgesAll(going []*entry) bool {
	goes, by := setOf(going), c.needed(alive)
	return !slices.ContainsFunc(c.all(), func(e *entry) bool { return unpurged(e) && !goes[e.id] && by[e.id] == "" })
}
