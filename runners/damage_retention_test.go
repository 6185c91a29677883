package runners_test

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

// damagedAfter runs session "s", does more, and opens the store again with damage in the first commit that has the marker.
func damagedAfter(w *world, more func(*process)) *process {
	p := w.embed(w.data)
	p.do("s", w.t.TempDir(), write("first", "sound"))
	more(p)
	p.stop()
	spoil(w.data, "SPOOL_LOG_*", erasedMarker)
	return w.embed(w.data)
}

// restored returns a new store with a backup of this one.
func (p *process) restored() *process {
	file := filepath.Join(p.world.t.TempDir(), "backup")
	must(p.Backup(p.world.ctx, file))
	fresh := p.world.embed(p.world.t.TempDir())
	must(fresh.Restore(p.world.ctx, file))
	equal(p.world.t, "commits that a second restore adds", must(fresh.Restore(p.world.ctx, file)).Added, 0)
	return fresh
}

func TestABackupKeepsTheHoldOnADamagedSession(t *testing.T) {
	t.Parallel()
	for name, heldBefore := range map[string]bool{"held before the damage": true, "held after it": false} {
		t.Run(name, func(t *testing.T) {
			w := newNursery(t, obeying)
			p := damagedAfter(w, func(p *process) {
				p.do("s", "", write("second", erasedMarker))
				if heldBefore {
					must(0, p.Hold(w.ctx, "s", "evidence"))
				}
			})
			must(0, p.Hold(w.ctx, "s", "evidence"))
			fresh := p.restored().restored()
			fresh.eraseGives("s", runners.EraseOptions{}, "session_held")
			_, err := fresh.Session("s").State(w.ctx)
			equal(t, "it is still damaged", errors.Is(err, events.ErrCorrupt), true)
			must(0, fresh.Release(w.ctx, "s"))
			must(fresh.restored().Erase(w.ctx, "s", runners.EraseOptions{}))
		})
	}
}

func TestABackupKeepsTheTombstoneOfADamagedSource(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	p := damagedAfter(w, func(p *process) {
		must(0, p.forkAs("s", "fork"))
		p.do("s", "", write("second", erasedMarker))
	})
	// This is what an erasure leaves if a fork wins the race with it.
	log := must(p.Store().Log("s"))
	must(0, log.Salvage(w.ctx, func(events.Commit) {}))
	must(0, log.Note(w.ctx, "user:test", projections.LastFence, events.SessionErased{}))

	fresh := p.restored()
	log = must(fresh.Store().Log("s"))
	must(0, log.SeekEnd(w.ctx))
	equal(t, "the source is erased", log.Erased(), true)
	must(fresh.Erase(w.ctx, "fork", runners.EraseOptions{}))
	must(fresh.Collect(w.ctx, runners.CollectOptions{}))
	equal(t, "its commits", len(fresh.commits("s")), 1)
}

func TestCancellingADamagedSessionIsNoNewIncident(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	p := damagedAfter(w, func(p *process) {
		p.do("s", "", write("second", erasedMarker))
		must(p.Session("s").Compact(w.ctx, client.Options{Pool: "idle"}))
	})
	must(0, p.Hold(w.ctx, "s", "evidence"))
	must(p.CancelDamaged(w.ctx, "s"))
	must(0, p.Settle(w.ctx, "s"))
	equal(t, "its commands", len(must(p.Store().Inbox(w.ctx, "s", 0))), 0)
	must(p.Collect(w.ctx, runners.CollectOptions{}))
	equal(t, "incidents", len(must(p.Incidents(w.ctx))), 1)
}
