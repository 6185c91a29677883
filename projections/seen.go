package projections

import (
	"cmp"
	"slices"
	"time"

	"github.com/spool-runtime/spool/events"
)

// reading is a call's view of a file.
type reading struct {
	events.FileRead
	// at is the receipt, numbered as [Message.Seq] is.
	at uint64
}

// Unseen reports whether a file has content that somebody else has put there since the model last read or wrote
// it. For a file that the model has not read, that is since its first request. changed is when the file last changed.
func (l *Ledger) Unseen(s *State, path events.Path, content events.Hash, changed time.Time) bool {
	type step struct {
		at     uint64
		change events.Change
		// whole says that the model knows the result, whatever was there before.
		whole bool
	}
	var steps []step
	for _, r := range l.readings {
		if r.Path == path {
			steps = append(steps, step{r.at, events.Change{After: events.Image{Hash: r.Hash}}, true})
		}
	}
	for _, c := range l.Checkpoints {
		i := slices.IndexFunc(c.Changes, func(change events.Change) bool { return change.Path == path })
		if i < 0 || !c.happened() || c.Rewind != nil || c.adopted || c.Changes[i].Doubt != "" || c.Changes[i].Unverified {
			continue
		}
		steps = append(steps, step{c.ended, c.Changes[i], c.Tool == "write_file" || c.Changes[i].Before.IsZero()})
	}
	steps = slices.DeleteFunc(steps, func(each step) bool { return !s.Stands(each.at) })
	if len(steps) == 0 {
		return changed.After(l.firstRequest) && !l.restored(path, content)
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	known := steps[0].change.After.Hash
	for _, each := range steps[1:] {
		if each.whole || each.change.Before.Hash == known {
			known = each.change.After.Hash
		}
	}
	return known != content
}

// restored reports whether a rewind has given a file its content.
func (l *Ledger) restored(path events.Path, content events.Hash) bool {
	return slices.ContainsFunc(l.Checkpoints, func(c Checkpoint) bool {
		return c.Rewind != nil && slices.ContainsFunc(c.Changes, func(change events.Change) bool { return change.Path == path && change.After.Hash == content })
	})
}
