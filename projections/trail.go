package projections

import (
	"cmp"

	"github.com/spool-runtime/spool/events"
)

// marks are what the user is told before changes are taken back. They are as in [events.Change].
type marks struct{ unverified, partial bool }

func (m marks) or(other marks) marks {
	return marks{m.unverified || other.unverified, m.partial || other.partial}
}

// netMarks has the marks of the changes that were added to a path, and of those that rewinds removed from it.
type netMarks struct{ added, removed marks }

func (m netMarks) or(other netMarks) netMarks {
	return netMarks{m.added.or(other.added), m.removed.or(other.removed)}
}

// trail is one path through changes that follow on from each other.
type trail struct {
	first, last events.FileState
	// doubt is why the changes cannot be taken back.
	doubt events.Code
	netMarks
}

// trailsOf returns the trails of each path, between which somebody else has changed it.
func trailsOf(checkpoints []Checkpoint) map[events.Path][]trail {
	trails := map[events.Path][]trail{}
	for _, c := range checkpoints {
		for i := 0; i < len(c.Changes) && c.happened(); i++ {
			change := c.Changes[i]
			marked := netMarks{added: marks{change.Unverified, change.Partial}}
			if c.Rewind != nil {
				marked = c.reverses[change.Path]
			}
			trails[change.Path] = extend(trails[change.Path], change, marked)
		}
	}
	return trails
}

func extend(trails []trail, change events.Change, marked netMarks) []trail {
	if len(trails) == 0 || !trails[len(trails)-1].last.Same(change.Before) {
		trails = append(trails, trail{first: change.Before})
	}
	t := &trails[len(trails)-1]
	t.last, t.doubt, t.netMarks = change.After, cmp.Or(change.Doubt, t.doubt), t.or(marked)
	if change.Contested {
		t.doubt = events.CodeContested
	}
	// What came back to where it began, by a rewind or otherwise, has no say in the rest.
	if t.doubt == "" && t.last.Same(t.first) {
		return trails[:len(trails)-1]
	}
	return trails
}

// reversedMarks returns the marks of a rewind of checkpoints, which removes what they added and brings back what they removed.
func reversedMarks(checkpoints []Checkpoint) map[events.Path]netMarks {
	reversed := map[events.Path]netMarks{}
	for path, trails := range trailsOf(checkpoints) {
		for _, t := range trails {
			reversed[path] = reversed[path].or(netMarks{added: t.removed, removed: t.added})
		}
	}
	return reversed
}
