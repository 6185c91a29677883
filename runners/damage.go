package runners

import (
	"context"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/embedded"
	"github.com/spool-runtime/spool/projections"
)

// Incident is damage that was found in the embedded store's files.
type Incident = embedded.Incident

// Incidents reads all files of the embedded store, marks the sessions that have lost something, and returns
// the damage found so far. An incident is listed until its directory is deleted. An external store has none.
func (rt *Runtime) Incidents(ctx context.Context) ([]Incident, error) {
	if rt.node == nil {
		return nil, nil
	}
	return rt.node.Inspect(ctx)
}

// SummaryFor returns the summary of a session that is to be forked at a moment. If its log is damaged after that, it is that of the sound part.
func (rt *Runtime) SummaryFor(ctx context.Context, id events.SessionID, at Moment) (projections.Summary, error) {
	state, damage, err := rt.Session(id).SoundState(ctx)
	if err != nil {
		return projections.Summary{}, err
	}
	if damage != nil && at == (Moment{}) {
		return projections.Summary{}, damage
	}
	return state.Summary(), nil
}

// isWithin reports whether the moment lies in the sound part of a damaged log, which may be nil.
func (at Moment) isWithin(sound *projections.State) bool {
	switch {
	case sound == nil:
		return false
	case at.Turn != nil:
		return *at.Turn <= sound.Turns
	default:
		return at.Seq != 0 && at.Seq <= sound.Seq
	}
}
