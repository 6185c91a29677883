package loop

import (
	"context"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
)

// arrivalWait is how long a command may take to come to this runner before another is thought to have it.
const arrivalWait = 250 * time.Millisecond

// Outcome spares a caller that only wants the result of a command from folding the log a second time.
type Outcome struct {
	command       events.CommandID
	arrived, left chan struct{}
	summary       *projections.Summary
}

// Expect comes before the runner serves the command's pool. stop comes after the wait.
func (r *Runner) Expect(id events.SessionID, command events.CommandID) (o *Outcome, stop func()) {
	o = &Outcome{command: command, arrived: make(chan struct{}), left: make(chan struct{})}
	r.outcomes.Store(id, o)
	return o, func() { r.outcomes.CompareAndDelete(id, o) }
}

// Wait reports whether this runner has brought the session to rest with no other command since. If not, the log has to tell.
func (o *Outcome) Wait(ctx context.Context) (summary projections.Summary, ok bool) {
	select {
	case <-o.arrived:
	case <-time.After(arrivalWait):
		return summary, false
	}
	select {
	case <-o.left:
	case <-ctx.Done():
		return summary, false
	}
	if o.summary == nil {
		return summary, false
	}
	return *o.summary, true
}

// arrive returns what follows the first delivery for a session. That takes nil unless the delivery led to a sound visit.
func (r *Runner) arrive(id events.SessionID) (leave func(*session)) {
	expected, ok := r.outcomes.LoadAndDelete(id)
	if !ok {
		return func(*session) {}
	}
	o := expected.(*Outcome)
	close(o.arrived)
	return func(s *session) {
		if s != nil && s.Spent(o.command) && s.Latest() == o.command && !s.State.Running() {
			o.summary = new(s.State.Summary())
		}
		close(o.left)
	}
}
