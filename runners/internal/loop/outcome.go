package loop

import (
	"context"
	"sync"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
)

// arrivalWait is how long a command may take to come to this runner, once that has joined its queue, before another is thought to have it.
const arrivalWait = 250 * time.Millisecond

// Outcome spares a caller that only wants the result of a command from folding the log a second time.
type Outcome struct {
	command               events.CommandID
	joined, arrived, left chan struct{}
	join                  func()
	summary               *projections.Summary
}

// Expect comes before the runner serves the command's pool. stop comes after the wait.
func (r *Runner) Expect(id events.SessionID, command events.CommandID) (o *Outcome, stop func()) {
	o = &Outcome{command: command, joined: make(chan struct{}), arrived: make(chan struct{}), left: make(chan struct{})}
	o.join = sync.OnceFunc(func() { close(o.joined) })
	if displaced, ok := r.outcomes.Swap(id.OwnPool(), o); ok {
		displaced.(*Outcome).join() // it will hear nothing more
	}
	return o, func() { r.outcomes.CompareAndDelete(id.OwnPool(), o) }
}

// Wait reports whether this runner has brought the session to rest with no other command since. If not, the log has to tell.
func (o *Outcome) Wait(ctx context.Context) (summary projections.Summary, ok bool) {
	select {
	case <-o.joined:
	case <-ctx.Done():
	}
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

func (r *Runner) joined(pool events.Pool) {
	if expected, ok := r.outcomes.Load(pool); ok {
		expected.(*Outcome).join()
	}
}

// arrive returns what follows the first delivery for a session. That takes nil unless the delivery led to a sound visit.
func (r *Runner) arrive(id events.SessionID) (leave func(*session)) {
	expected, ok := r.outcomes.LoadAndDelete(id.OwnPool())
	if !ok {
		return func(*session) {}
	}
	o := expected.(*Outcome)
	o.join()
	close(o.arrived)
	return func(s *session) {
		if s != nil && s.Spent(o.command) && s.Latest() == o.command && !s.State.Running() {
			o.summary = new(s.State.Summary())
		}
		close(o.left)
	}
}
