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
	started := changesByPath(all)
	slices.SortStableFunc(all, func(a, b Checkpoint) int { return a.closed.Compare(b.closed) })
	net := map[events.Path]events.Change{}
	for path, ended := range changesByPath(all) {
		net[path] = join(started[path], ended)
	}
	return slices.DeleteFunc(sorted(net), func(c events.Change) bool { return c.Before.Same(c.After) })
}

// pathChanges are the changes of one path.
type pathChanges []events.Change

func changesByPath(checkpoints []Checkpoint) map[events.Path]pathChanges {
	changes := map[events.Path]pathChanges{}
	for _, c := range checkpoints {
		for _, change := range c.Changes {
			changes[change.Path] = append(changes[change.Path], change)
		}
	}
	return changes
}

// join returns the sum of a path's changes, which it is given in the order in which their calls started and in that in which they ended.
func join(started, ended pathChanges) events.Change {
	sum := events.Change{Path: ended[0].Path, After: ended.last()}
	sum.Before = started.first(sum.After)
	for _, change := range ended {
		sum.Contested = sum.Contested || change.Contested && !change.Kin
		sum.Unverified = sum.Unverified || change.Unverified
		sum.Partial = sum.Partial || change.Partial
		if !ended.explain(change) {
			sum.Doubt = cmp.Or(sum.Doubt, change.Doubt)
		}
		if !change.Before.Same(sum.Before) && ended.leaving(change.Before) == 0 {
			sum.Doubt = events.CodeExternalModified
		}
	}
	return sum
}

// result returns the state in which a call itself left the path.
func result(change events.Change) events.FileState {
	if change.HasLeft {
		return change.Left
	}
	return change.After
}

// finding counts the changes that start from a state, and leaving those that end in it.
func (all pathChanges) finding(state events.FileState) int {
	return all.count(func(c events.Change) bool { return c.Before.Same(state) })
}

func (all pathChanges) leaving(state events.FileState) int {
	return all.count(func(c events.Change) bool { return result(c).Same(state) })
}

func (all pathChanges) count(matches func(events.Change) bool) (n int) {
	for _, change := range all {
		if matches(change) {
			n++
		}
	}
	return n
}

// explain reports whether all that happened to a path between a call's change and the call's end was done by other calls.
func (all pathChanges) explain(change events.Change) bool {
	return change.HasLeft && all.finding(change.Left) > 0 && all.leaving(change.After) > 0
}

// first returns the state before all the changes. The call that started first need not be the first to change the path.
func (all pathChanges) first(last events.FileState) events.FileState {
	for _, change := range all {
		if all.leaving(change.Before) == 0 {
			return change.Before
		}
	}
	// The path has come back to its first state, which it has then left again, or is still in.
	for _, change := range all {
		if all.finding(change.Before) > all.leaving(change.Before) {
			return change.Before
		}
	}
	return last
}

// last returns the state after all the changes.
func (all pathChanges) last() events.FileState {
	last := all[0]
	for _, change := range all {
		// A call can end after a later change that it did not see.
		if stale := change.After.Same(last.Before) && !change.Before.Same(last.After); !stale {
			last = change
		}
	}
	return last.After
}
