package tools

import (
	"time"

	"github.com/spool-runtime/spool/events"
)

// Wait is what a tool returns, as its error, to wait without a process. The runtime records it and releases the session.
// When the wait ends, any runner runs the tool again with the same arguments, and with [Call.Wake] set.
//
// A tool returns it before it changes anything, because a cancel or a new rule may keep it from running again. A tracked tool cannot wait.
type Wait struct {
	// Until ends the wait if nothing has ended it before.
	Until time.Time
	// Signal is the name of the signal to wait for.
	Signal string
	// Question is put to a person, in place of a signal. Options are suggestions, and any text is an answer.
	Question string
	Options  []string
}

// Error implements error.
func (Wait) Error() string { return "the call waits" }

// Wake is what ended a call's last [Wait].
type Wake struct {
	// TimedOut says that the wait has lasted until its time.
	TimedOut bool
	// Value is a person's answer, or a signal's payload, which is JSON or empty. By is who gave it.
	Value string
	By    events.Actor
}
