package projections

import (
	"slices"

	"github.com/spool-runtime/spool/events"
)

// Signal is one that a session has received, and who sent it.
type Signal struct {
	events.SignalReceived
	By events.Actor
}

// TakesSignal reports whether a call waits for the signal, or the session has room to keep it.
func (s *State) TakesSignal(name string) bool {
	_, awaited := s.WaitForSignal(name)
	return awaited || len(s.Signals) < events.MaxKeptSignals
}

// WaitForSignal returns the wait that a signal of this name would end, if there is one.
func (s *State) WaitForSignal(name string) (Wait, bool) {
	for _, open := range s.Waits() {
		if open.Kind == events.WaitSignal && open.Signal == name {
			return open, true
		}
	}
	return Wait{}, false
}

func (s *State) receiveSignal(signal Signal) {
	if !s.deliverSignal(signal) {
		s.Signals = append(slices.Clip(s.Signals), signal)
	}
}

// deliverSignals follows each new wait, which may be for a signal that came early. A command to a child takes
// its id from its event, so a child is sent one signal at a time, and the next when it has reported again.
func (s *State) deliverSignals() {
	kept := s.Signals
	s.Signals = nil
	for _, signal := range kept {
		if s.hasJustDirectedWaiter(signal.Name) || !s.deliverSignal(signal) {
			s.Signals = append(s.Signals, signal)
		}
	}
}

// hasJustDirectedWaiter reports whether the present event has led to a command for the child that a signal would go to.
func (s *State) hasJustDirectedWaiter(name string) bool {
	wait, awaited := s.WaitForSignal(name)
	return awaited && slices.ContainsFunc(s.Family.Children, func(c Child) bool {
		return c.Directed == s.Seq && slices.ContainsFunc(c.Waits, func(own Wait) bool { return own.ID == wait.ID })
	})
}

// deliverSignal reports whether the signal has ended a wait.
func (s *State) deliverSignal(signal Signal) bool {
	wait, awaited := s.WaitForSignal(signal.Name)
	if !awaited {
		return false
	}
	if call := s.endWait(wait.ID, OutboxCommand{Verb: events.VerbSignal, Signal: &signal.SignalReceived, Actor: signal.By}); call != nil {
		call.Phase, call.Wake = Woken, &Wake{Value: events.Text(signal.Payload), By: signal.By}
	}
	return true
}
