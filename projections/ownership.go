package projections

import (
	"github.com/spool-runtime/spool/events"
)

// Ownership is the part of [State] that says which runner has the session.
type Ownership struct {
	// Claim is the latest claim, and Owned says that it has not been released.
	Claim events.SessionClaimed
	Owned bool
	// Takeovers counts the claims taken from another owner since anything was achieved.
	Takeovers int
}

func (s *State) applyOwnership(e events.Event) {
	switch data := e.Data.(type) {
	case events.SessionClaimed:
		s.claimed(data)
	case events.SessionReleased:
		s.Owned = false
	}
}

// claimed is all there is to recovery: what the last owner had in hand becomes
// part of the state, and the next step follows from the state as always.
func (s *State) claimed(claim events.SessionClaimed) {
	// In its root's own pool a child goes on only because somebody has resumed that, which starts the count again.
	if s.Owned && (s.Family.Lineage.Parent == "" || !s.Pool.IsOwn()) {
		s.Takeovers++
	}
	s.Claim, s.Owned, s.Placement.Lack = claim, true, ""
	s.Request.Open, s.Checkpoint.Orphaned, s.Hooks.Orphaned = false, s.Checkpoint.At != 0, s.Hooks.Open != nil
	s.Source.Orphaned = s.Source.Posting != 0
	for i, call := range s.Reply.Calls {
		if call.Phase == Running {
			s.Reply.Calls[i].Phase = Orphaned
		}
	}
}
