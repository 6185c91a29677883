package projections

import (
	"cmp"
	"slices"

	"github.com/spool-runtime/spool/events"
)

// Joined returns what the checkpoints of sessions that shared a workspace add up to, by path.
//
// Calls that overlap see each other's changes, so one change can be on record
// several times and in no certain order. A path is in doubt only if some change
// starts from a state that none of the sessions left it in.
func Joined(ledgers []*Ledger) []events.Change {
	var all []Checkpoint
	for _, l := range ledgers {
		for _, c := range l.Checkpoints {
			// A sum has lost the order of its changes. The ledgers that it came from have that.
			if c.happened() && !c.adopted {
				all = append(all, c)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Checkpoint) int { return a.Time.Compare(b.Time) })
	net := map[events.Path]events.Change{}
	for _, c := range slices.Backward(all) {
		for _, change := range c.Changes {
			net[change.Path] = events.Change{Path: change.Path, Before: change.Before}
		}
	}
	slices.SortStableFunc(all, func(a, b Checkpoint) int { return a.closed.Compare(b.closed) })
	trails := map[events.Path][]events.Change{}
	for _, c := range all {
		for _, change := range c.Changes {
			trails[change.Path] = append(trails[change.Path], change)
		}
	}
	for path, trail := range trails {
		net[path] = join(net[path], trail)
	}
	return slices.DeleteFunc(sorted(net), func(c events.Change) bool { return c.Before.Same(c.After) })
}

// join completes a path's sum, which has its first state, from its changes in the order in which they ended.
func join(sum events.Change, trail []events.Change) events.Change {
	// A call that ends after another's change to its file has that change in its after state.
	explained := func(change events.Change) bool {
		return change.Kin && change.Doubt == events.CodeExternalModified && slices.ContainsFunc(trail, func(c events.Change) bool {
			return c.Doubt == "" && (c.After.Same(change.After) || c.Before.Same(change.After)) && !c.Before.Same(change.Before)
		})
	}
	// Its own result is then not on record.
	unrecorded := 0
	for _, change := range trail {
		if explained(change) {
			unrecorded++
		}
	}
	last := trail[0]
	for _, change := range trail {
		// A call can end after a later change that it did not see.
		if stale := change.After.Same(last.Before) && !change.Before.Same(last.After); !stale {
			last = change
		}
		sum.Contested, sum.Unverified = sum.Contested || change.Contested && !change.Kin, sum.Unverified || change.Unverified
		if !explained(change) {
			sum.Doubt = cmp.Or(sum.Doubt, change.Doubt)
		}
		if !change.Before.Same(sum.Before) && !slices.ContainsFunc(trail, func(c events.Change) bool { return c.After.Same(change.Before) }) {
			unrecorded--
		}
	}
	if unrecorded < 0 {
		sum.Doubt = events.CodeExternalModified
	}
	sum.After = last.After
	return sum
}
