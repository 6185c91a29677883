package throttle

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/model"
)

// provider takes so many requests at once, and none during its outage. The tests run on a simulated clock.
type provider struct {
	takes      int
	down, up   time.Time
	outageCode events.Code

	mu                            sync.Mutex
	inFlight, peak, sent, refused int
}

func (p *provider) serve() *model.Error {
	p.mu.Lock()
	var failure *model.Error
	switch now := time.Now(); {
	case !now.Before(p.down) && now.Before(p.up):
		failure = &model.Error{Code: p.outageCode, Retryable: true}
	case p.inFlight >= p.takes:
		failure = &model.Error{Code: events.CodeRateLimit, Status: http.StatusTooManyRequests, Retryable: true}
	}
	p.sent++
	if failure != nil {
		p.refused++
		p.mu.Unlock()
		time.Sleep(20 * time.Millisecond)
		return failure
	}
	p.inFlight++
	p.peak = max(p.peak, p.inFlight)
	took := 2*time.Second + time.Duration(p.sent%7)*100*time.Millisecond
	p.mu.Unlock()
	time.Sleep(took)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inFlight--
	return nil
}

// work has each session make its requests, and returns how long all of them took.
func work(t *testing.T, g *Gate, p *provider, sessions, turns int) time.Duration {
	start := time.Now()
	var all sync.WaitGroup
	for n := range sessions {
		all.Go(func() {
			for done := 0; done < turns; {
				permit, err := g.Enter(t.Context(), Request{Model: "p/m", Session: events.SessionID(fmt.Sprint(n))})
				if paused, ok := errors.AsType[*Paused](err); ok {
					time.Sleep(paused.For)
					continue
				}
				failure := p.serve()
				permit.Leave(failure)
				if failure == nil {
					done++
				} else {
					time.Sleep(500 * time.Millisecond)
				}
			}
		})
	}
	all.Wait()
	return time.Since(start)
}

func TestItFindsTheProvidersLimit(t *testing.T) {
	for _, takes := range []int{1, 4, 30} {
		synctest.Test(t, func(t *testing.T) {
			p := &provider{takes: takes}
			took := work(t, New(0), p, 50, 6)
			ideal := 300 * 2300 * time.Millisecond / time.Duration(takes)
			if p.refused*10 >= p.sent || p.peak != takes || took > ideal*5/4+3*time.Second {
				t.Errorf("with a limit of %d, %d of %d were refused, the peak was %d, and it took %s against %s", takes, p.refused, p.sent, p.peak, took, ideal)
			}
		})
	}
}

func TestItRisesAgainWhenTheLimitDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(0)
		work(t, g, &provider{takes: 2}, 50, 1)
		p := &provider{takes: 1000}
		work(t, g, p, 50, 6)
		if p.peak != 50 {
			t.Errorf("the peak was %d", p.peak)
		}
	})
}

func TestTheUsersBoundHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &provider{takes: 1000}
		work(t, New(7), p, 50, 6)
		if p.peak != 7 {
			t.Errorf("the peak was %d", p.peak)
		}
	})
}

func TestAnOutageIsProbedByOneRequestAtATime(t *testing.T) {
	for _, code := range []events.Code{events.CodeUnreachable, events.CodeRateLimit} {
		synctest.Test(t, func(t *testing.T) {
			down := time.Now().Add(10 * time.Second)
			p := &provider{takes: 4, down: down, up: down.Add(2 * time.Minute), outageCode: code}
			took := work(t, New(0), p, 50, 6)
			if p.refused*10 >= p.sent || took > 6*time.Minute {
				t.Errorf("with %s, %d of %d were refused, and it took %s", code, p.refused, p.sent, took)
			}
		})
	}
}

func TestABreakerHoldsBackOnlyItsModelAndOnlyForSeveralSessions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(0)
		try := func(req Request) error {
			permit, err := g.Enter(t.Context(), req)
			if err == nil {
				permit.Leave(&model.Error{Code: events.CodeUnavailable, Message: "down", Retryable: true})
			}
			return err
		}
		for range 10 {
			if err := try(Request{Model: "p/a", Session: "alone"}); err != nil {
				t.Fatalf("one session opened the breaker: %v", err)
			}
		}
		for i, tc := range []struct {
			req    Request
			paused bool
		}{
			{Request{Model: "p/a", Session: "second"}, false},
			{Request{Model: "p/a", Session: "third"}, true},
			{Request{Model: "p/a", Session: "third", Insist: true}, false},
			{Request{Model: "p/b", Session: "third"}, false},
		} {
			if err := try(tc.req); (err != nil) != tc.paused {
				t.Errorf("request %d: got %v", i, err)
			}
		}
	})
}

func TestARequestThatGivesUpLeavesNoPlaceTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(1)
		first, _ := g.Enter(t.Context(), Request{})
		ctx, cancel := context.WithTimeout(t.Context(), 3500*time.Millisecond)
		defer cancel()
		told := 0
		if _, err := g.Enter(ctx, Request{Waiting: func(inFlight int) { told += inFlight }}); !errors.Is(err, context.DeadlineExceeded) || told != 3 {
			t.Errorf("got %v, after %d reports", err, told)
		}
		first.Abandon()
		if took := work(t, g, &provider{takes: 1}, 1, 1); took > 3*time.Second {
			t.Errorf("the next request took %s", took)
		}
	})
}

func TestTheLimitRisesWhileRepliesAreLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, start := New(0), time.Now()
		for range 50 {
			if _, err := g.Enter(t.Context(), Request{}); err != nil || time.Since(start) > 20*time.Second {
				t.Fatalf("got %v after %s", err, time.Since(start))
			}
		}
	})
}

func TestNobodyWaitsLongForAProbeThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(0)
		for _, session := range []events.SessionID{"a", "b", "c"} {
			permit, _ := g.Enter(t.Context(), Request{Session: session})
			permit.Leave(&model.Error{Code: events.CodeIdleTimeout, Retryable: true})
		}
		time.Sleep(firstPause)
		if _, err := g.Enter(t.Context(), Request{}); err != nil {
			t.Fatalf("the probe got %v", err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		if _, err := g.Enter(ctx, Request{}); !errors.As(err, new(*Paused)) {
			t.Errorf("got %v", err)
		}
	})
}
