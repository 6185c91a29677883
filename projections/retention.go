package projections

import "github.com/spool-runtime/spool/events"

// Retention says whether a session may be removed, or has been.
type Retention struct{ Held, Erased bool }

func (*State) retained(events.Event) {}
