package agent

import (
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
)

// ObeySource returns the events, at least one, that record a command to a source or of one.
func ObeySource(*projections.State, events.Command) []events.Payload {
	return []events.Payload{events.SessionResumed{}}
}

func (*Agent) planSource(*projections.State, time.Time) Plan { return Plan{} }
