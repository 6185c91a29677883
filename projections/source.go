package projections

import "github.com/spool-runtime/spool/events"

// Source is the state of an ingestion source.
type Source struct{}

func (Source) busy() bool { return false }

func (*State) sourced(events.Event) {}
