package projections

import (
	"math"

	"github.com/spool-runtime/spool/events"
)

// LastFence is the fence of a tombstone. It stops any owner.
const LastFence events.Fence = math.MaxInt32

// Retention says whether a session may be removed, or has been.
type Retention struct{ Held, Erased bool }

func (s *State) applyRetention(e events.Event) {
	switch e.Data.(type) {
	case events.HoldPlaced:
		s.Retention.Held = true
	case events.HoldReleased:
		s.Retention.Held = false
	case events.SessionErased:
		// The state is the same whether or not the events before have been purged yet.
		*s = State{
			Session: e.Session, Seq: e.Seq, Updated: e.Time,
			Ownership: Ownership{Claim: events.SessionClaimed{Fence: LastFence}}, Retention: Retention{Erased: true},
		}
	}
}
