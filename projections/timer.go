package projections

import (
	"fmt"

	"github.com/spool-runtime/spool/events"
)

// WaitTimer is a command that waits in a pool's inbox, and ends a wait at its time.
type WaitTimer struct {
	ID   events.CommandID
	Pool events.Pool
	Wait events.WaitID
	Due  events.Instant
}

// queueTimers follows each event. It keeps one timer in the session's pool for each wait that has a time, and takes back any other.
// Each has an id of its own, so a runner that has lost the session cannot take back its successor's.
func (s *State) queueTimers(cause events.CommandID) {
	for i := range s.Reply.Calls {
		call := &s.Reply.Calls[i]
		timed := call.Wait != nil && call.Wait.Until != 0
		if old := call.Timer; old != nil && (!timed || old.Pool != s.Pool) {
			call.Timer = nil
			if old.ID != cause { // one that has fired has left the inbox
				s.Outbox = append(s.Outbox, OutboxCommand{Seq: s.Seq, To: s.Session, Verb: events.VerbWake, Timer: old, Clears: true})
			}
		}
		if timed && call.Timer == nil {
			call.Timer = &WaitTimer{ID: events.CommandID(fmt.Sprintf("timer-%d-%d", s.Seq, i)), Pool: s.Pool, Wait: call.Wait.ID, Due: call.Wait.Until}
			s.Outbox = append(s.Outbox, OutboxCommand{Seq: s.Seq, To: s.Session, Verb: events.VerbWake, Timer: call.Timer})
		}
	}
}

// Overdue returns the session's own waits whose time had come by its last event.
func (s *State) Overdue() (ids []events.WaitID) {
	for i := range s.Reply.Calls {
		if timer := s.Reply.Calls[i].Timer; timer != nil && !timer.Due.Time().After(s.Updated) {
			ids = append(ids, timer.Wait)
		}
	}
	return ids
}
