// Package throttle decides when a process may send a request to a provider, so that
// its sessions do not each find a limit or an outage by being refused.
//
// A [Gate] does two things. It finds the provider's limit on concurrent requests: it
// starts low, raises its own limit while requests wait, and lowers it to what the provider
// had in hand when it refused one. And it is a circuit breaker for each model: once
// several sessions have failed in a row, one request at a time is let through, at growing intervals.
//
// It keeps nothing durable. The waits of a session are in its log.
package throttle

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/model"
)

const (
	firstLimit = 4
	// acceptedAfter is how long a request must go without a refusal to count as accepted, if no reply has begun by then.
	acceptedAfter = 250 * time.Millisecond
	// stalledAfter is how long requests wait for those in flight before something else is tried.
	stalledAfter = 2 * time.Second
	// The limit is raised by one after so many accepted requests. It is fastStep at first, which is half as
	// many again in each round. A refusal makes it slowStep, and doubles it if the provider's limit is where it was.
	fastStep, slowStep, slowestStep = 2, 16, 256

	// tripFailures in a row, of more than one session, open a model's breaker.
	tripFailures         = 3
	firstPause, maxPause = 2 * time.Second, 30 * time.Second
)

// Gate admits the requests to one provider, in order of arrival. It is safe for concurrent use.
type Gate struct {
	// most is the user's bound on the limit, or 0.
	most int

	mu       sync.Mutex
	inFlight int
	waiting  []*Permit
	// proven is the pace as of the last reply.
	pace, proven pace
	breakers     map[events.ModelRef]*breaker
	answered     bool
	// admitted is when the last request was let through.
	admitted time.Time
}

// pace is the limit on requests in flight, and how it grows.
type pace struct {
	limit int
	// accepted counts towards step.
	step, accepted int
	// ceiling and penalty are the limit and the step that the last refusal led to.
	ceiling, penalty int
}

// breaker tracks a model's failures since its last reply.
type breaker struct {
	failures int
	first    events.SessionID
	// shared says that they are those of more than one session, so that no single request is at fault.
	shared bool
	cause  model.Error
	// pause is 0 while the breaker is closed. When it has passed, at until, one request is the probe.
	pause time.Duration
	until time.Time
	probe *Permit
}

// New returns a gate that admits at most so many requests at once, or with 0 as many as the provider takes.
func New(most int) *Gate {
	start := pace{limit: firstLimit, step: fastStep}
	if most > 0 { // the user knows the provider's limit
		start.limit = most
	}
	return &Gate{most: most, pace: start, proven: start, breakers: map[events.ModelRef]*breaker{}}
}

// Request describes one that is to be sent.
type Request struct {
	Model   events.ModelRef
	Session events.SessionID
	// Insist lets it pass an open breaker.
	Insist bool
	// Waiting, if set, is called every second while the request waits for its turn.
	Waiting func(inFlight int)
}

// Paused is the error for a request that is held back because its model's breaker is open.
type Paused struct {
	// Cause is the last failure, and For is the time until the model is tried again.
	Cause model.Error
	For   time.Duration
}

func (p *Paused) Error() string { return p.Cause.Message }

// Permit is the right to have one request in flight.
type Permit struct {
	Request
	gate *Gate
	// decided gets nil, or why the request must not be sent.
	decided  chan *Paused
	timer    *time.Timer
	admitted time.Time
	accepted bool
}

// Enter waits for the request's turn. Its error is a [*Paused], or that of ctx.
func (g *Gate) Enter(ctx context.Context, req Request) (*Permit, error) {
	p := &Permit{Request: req, gate: g, decided: make(chan *Paused, 1)}
	g.update(func() { g.waiting = append(g.waiting, p) })
	for {
		select {
		case paused := <-p.decided:
			if paused != nil {
				return nil, paused
			}
			return p, nil
		case <-time.After(time.Second):
			var inFlight int
			g.update(func() { inFlight = g.inFlight })
			if req.Waiting != nil {
				req.Waiting(inFlight)
			}
		case <-ctx.Done():
			g.update(func() {
				g.waiting = slices.DeleteFunc(g.waiting, func(other *Permit) bool { return other == p })
				if p.timer != nil { // it was admitted meanwhile
					g.release(p)
				}
			})
			return nil, ctx.Err()
		}
	}
}

// Answered reports whether the provider has ever given this process a reply or an HTTP status.
func (g *Gate) Answered() (answered bool) {
	g.update(func() { answered = g.answered })
	return answered
}

// update makes a change under the lock, and then decides about the requests that wait.
func (g *Gate) update(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change()
	// Long replies leave no requests to accept, so until the first refusal the limit also rises with time.
	untested := g.pace.ceiling == 0 && g.most == 0 && len(g.breakers) == 0
	if untested && len(g.waiting) > 0 && g.inFlight >= g.pace.limit && time.Since(g.admitted) >= stalledAfter {
		g.pace.limit += g.pace.limit / 2
	}
	if g.inFlight < g.pace.limit || len(g.breakers) > 0 {
		g.waiting = slices.DeleteFunc(g.waiting, g.decide)
	}
}

// decide reports whether a request's wait is over.
func (g *Gate) decide(p *Permit) bool {
	b := g.breakers[p.Model]
	open := b != nil && b.pause > 0 && !p.Insist
	if open && time.Until(b.until) > 0 {
		p.decided <- &Paused{Cause: b.cause, For: time.Until(b.until)}
		return true
	}
	// A probe may hang for minutes, in which a session could use its fallback.
	if open && b.probe != nil && time.Since(b.probe.admitted) >= stalledAfter {
		p.decided <- &Paused{Cause: b.cause, For: firstPause}
		return true
	}
	if g.inFlight >= g.pace.limit || open && b.probe != nil {
		return false
	}
	if open {
		b.probe = p
	}
	g.inFlight++
	p.admitted = time.Now()
	g.admitted = p.admitted
	p.timer = time.AfterFunc(acceptedAfter, p.Accepted)
	p.decided <- nil
	return true
}

// Accepted says that the provider has begun its response.
func (p *Permit) Accepted() { p.gate.update(func() { p.gate.accept(p) }) }

// Generating says that the model is writing, so that the provider is not down.
func (p *Permit) Generating() { p.gate.update(func() { delete(p.gate.breakers, p.Model) }) }

func (g *Gate) accept(p *Permit) {
	if p.accepted {
		return
	}
	p.accepted = true
	// A limit that holds nobody back has not been tested. Nor has one that is reached during an outage.
	if b := g.breakers[p.Model]; len(g.waiting) == 0 || b != nil && b.pause > 0 || g.pace.limit == g.most {
		return
	}
	g.pace.accepted++
	if g.pace.accepted >= g.pace.step {
		g.pace.limit, g.pace.step, g.pace.accepted = g.pace.limit+1, max(g.pace.step/2, fastStep), 0
	}
}

func (g *Gate) release(p *Permit) {
	p.timer.Stop()
	p.accepted = true // in case the timer has fired
	g.inFlight--
	if b := g.breakers[p.Model]; b != nil && b.probe == p {
		b.probe = nil
	}
}

// Abandon ends a request that says nothing of the provider.
func (p *Permit) Abandon() { p.gate.update(func() { p.gate.release(p) }) }

// Leave ends a request, with its failure or nil.
func (p *Permit) Leave(failure *model.Error) {
	g := p.gate
	g.update(func() {
		g.answered = g.answered || failure == nil || failure.Status != 0
		if failure != nil && failure.Retryable {
			g.fail(p, *failure)
		} else {
			delete(g.breakers, p.Model)
			g.accept(p)
			g.proven = g.pace
		}
		g.release(p)
	})
}

func (g *Gate) fail(p *Permit, failure model.Error) {
	b := g.breakers[p.Model]
	if b == nil {
		b = &breaker{first: p.Session}
		g.breakers[p.Model] = b
	}
	b.failures, b.shared, b.cause = b.failures+1, b.shared || p.Session != b.first, failure
	others := g.inFlight - 1
	// Either may mean no more than that the provider has enough requests in hand.
	busy := failure.Code == events.CodeRateLimit || failure.Status == http.StatusServiceUnavailable
	switch {
	case b.probe == p:
		b.open(min(2*b.pause, maxPause))
	case b.pause > 0:
	case busy && others > 0:
		g.lower(others)
	case b.shared && b.failures >= tripFailures:
		// It refuses even one request, so the refusals before this one said nothing of its limit.
		g.pace = g.proven
		b.open(firstPause)
	}
}

func (b *breaker) open(pause time.Duration) {
	b.pause, b.until = pause, time.Now().Add(max(pause, min(b.cause.RetryAfter, 2*maxPause)))
}

func (g *Gate) lower(limit int) {
	penalty := slowStep
	if limit == g.pace.ceiling {
		penalty = min(2*g.pace.penalty, slowestStep)
	}
	g.pace = pace{limit: min(limit, g.pace.limit), step: penalty, ceiling: limit, penalty: penalty}
}
