package client

import (
	"context"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
)

// Signal is a named message for a call that waits, or will wait.
type Signal struct {
	events.SignalReceived
	// Command, if set, is the id of the command that carries the signal, which makes it safe to send again.
	Command events.CommandID
}

// Signal is the operation that ends the first wait for a signal, in the session or below it. If no call waits
// for it yet, the session keeps it for the next that does. It returns once the signal is in the log, and runs nothing.
func (s *Session) Signal(ctx context.Context, signal Signal, route Route) (Delivery, error) {
	if err := signal.Validate(); err != nil {
		return Delivery{}, err
	}
	return s.reply(ctx, reply{
		what:    "signal",
		command: signal.Command,
		awaited: func(state *projections.State) bool {
			// The root must not pass a signal that was meant for one child to another.
			wait, awaited := state.WaitForSignal(signal.Name)
			return awaited && (state.Session == s.id || wait.Session == s.id)
		},
		send: func(ctx context.Context, taker *Session, state *projections.State) (events.CommandID, error) {
			if !state.TakesSignal(signal.Name) {
				return "", taker.tooManySignals()
			}
			return taker.command(ctx, events.Command{Verb: events.VerbSignal, Signal: &signal.SignalReceived}, Options{ID: signal.Command, Pool: state.Pool})
		},
		check: func(_ context.Context, taker *Session, e events.Event) error {
			if e.Type() == events.TypeSignalIgnored {
				return taker.tooManySignals()
			}
			return nil
		},
	}, route)
}

func (s *Session) tooManySignals() error {
	return events.Invalidf("session %s already keeps %d signals that no call has waited for: check the name, or send it once a call waits", s.id, events.MaxKeptSignals)
}
