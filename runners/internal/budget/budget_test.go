package budget

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
)

// world is a real server, and a clock that only the test moves.
type world struct {
	*testing.T
	conn  *nats.Conn
	store *stream.Store
	clock atomic.Int64
	admin *Account
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{T: t}
	s, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir()})
	w.check(err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	w.conn, err = nats.Connect("", nats.InProcessServer(s), nats.Timeout(time.Minute))
	w.check(err)
	t.Cleanup(w.conn.Close)
	w.store, err = stream.Open(t.Context(), w.conn, stream.Options{Shards: 1})
	w.check(err)
	t.Cleanup(w.store.Close)
	w.clock.Store(time.Date(2027, 1, 31, 22, 30, 0, 0, time.UTC).UnixNano())
	w.admin = w.account()
	w.admin.trust = 0
	return w
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// account reports only when the test says so, and one that never does has died.
func (w *world) account() *Account {
	a := Open(w.store, slog.New(slog.DiscardHandler))
	a.now, a.start = func() time.Time { return time.Unix(0, w.clock.Load()) }, func() {}
	return a
}

func (w *world) pass(d time.Duration) { w.clock.Add(int64(d)) }

func (w *world) set(usd float64, per Period) { w.check(w.admin.Set(w.Context(), usd, per)) }

func costing(usd float64) func() Quote {
	return func() Quote { return Quote{Model: "p/m", Priced: true, USD: usd} }
}

func (w *world) reserve(a *Account, usd float64) Reservation {
	w.Helper()
	r, err := a.Reserve(w.Context(), costing(usd))
	w.check(err)
	return r
}

func (w *world) refuses(a *Account, quote func() Quote, want string) {
	w.Helper()
	_, err := a.Reserve(w.Context(), quote)
	if f, ok := errors.AsType[*events.Failure](err); !ok || f.Code != events.CodeNamespaceBudget || !strings.Contains(err.Error(), want) {
		w.Fatalf("got %v, want a refusal with %q", err, want)
	}
}

func (w *world) shows(spent, reserved, lost float64) {
	w.Helper()
	s, err := w.admin.Status(w.Context())
	w.check(err)
	if s.Spent != spent || s.Reserved != reserved || s.Lost != lost {
		w.Fatalf("got %+v, want %g spent, %g reserved and %g lost", s, spent, reserved, lost)
	}
}

func TestAccountsTogetherSpendUpToTheCapAndNoMore(t *testing.T) {
	w := newWorld(t)
	w.set(1, Day)
	var (
		all   sync.WaitGroup
		spent atomic.Int64
	)
	const most = 20_000
	for n := range uint64(3) {
		a := w.account()
		var own sync.WaitGroup
		for m := range uint64(4) {
			own.Go(func() {
				for random := rand.New(rand.NewPCG(n, m)); ; {
					r, err := a.Reserve(t.Context(), costing(micros(most).usd()))
					if _, refused := errors.AsType[*events.Failure](err); err != nil {
						if !refused {
							t.Error(err)
						}
						return
					}
					cost := random.Int64N(most + 1)
					spent.Add(cost)
					r.Settle(micros(cost).usd())
				}
			})
		}
		all.Go(func() { own.Wait(); a.Close() })
	}
	all.Wait()
	if total := spent.Load(); total > 1e6 || total <= 1e6-most {
		t.Errorf("spent %d millionths of a cap of $1, in requests of up to %d", total, most)
	}
	w.shows(micros(spent.Load()).usd(), 0, 0)
}

func TestMostRequestsNeedNoRoundTrip(t *testing.T) {
	w := newWorld(t)
	a := w.account()
	trips := func() uint64 {
		before := w.conn.Stats().OutMsgs
		for range 100 {
			w.reserve(a, 0.1).Settle(0.001)
		}
		return w.conn.Stats().OutMsgs - before
	}
	if n := trips(); n != 1 {
		t.Errorf("with no cap, 100 requests took %d round trips", n)
	}
	w.set(100, Day)
	w.pass(trustFor)
	if n := trips(); n != 2 {
		t.Errorf("with a cap, 100 requests took %d round trips", n)
	}
	a.Close()
	w.shows(0.1, 0, 0)
}

func TestARequestWaitsForThoseInFlight(t *testing.T) {
	w := newWorld(t)
	w.set(1, Day)
	a, b := w.account(), w.account()
	first := w.reserve(a, 0.9)
	brief, cancel := context.WithTimeout(t.Context(), 2*pollEvery)
	defer cancel()
	if _, err := b.Reserve(brief, costing(0.5)); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v, want a wait", err)
	}
	first.Settle(0.25)
	a.report(t.Context())
	w.reserve(b, 0.5).Settle(0.5)
	w.refuses(b, costing(0.5), "$0.75 is spent, and the next request can cost $0.50: resume the session after the window ends at 2027-02-01 00:00 UTC")
}

func TestADeadRunnersHoldCountsUntilTheWindowEnds(t *testing.T) {
	w := newWorld(t)
	w.set(1, Hour)
	dead, paused, heir := w.account(), w.account(), w.account()
	w.reserve(dead, 0.5)
	late := w.reserve(paused, 0.25)
	w.shows(0, 0.77, 0)
	w.pass(lostAfter + time.Second)
	w.shows(0, 0, 0.77)
	w.refuses(heir, costing(0.3), "$0.77 is spent")

	late.Settle(0.1)
	paused.report(t.Context())
	w.shows(0.1, 0, 0.51)
	w.pass(30 * time.Minute)
	w.shows(0, 0, 0)
	w.reserve(heir, 1)
}

func TestALongRequestKeepsItsHold(t *testing.T) {
	w := newWorld(t)
	w.set(1, Day)
	a := w.account()
	w.reserve(a, 1)
	for range 2 * lostAfter / renewEvery {
		w.pass(renewEvery)
		w.shows(0, 1, 0)
		a.report(t.Context())
	}
}

func TestAReportWhoseAnswerWasLostCountsOnce(t *testing.T) {
	w := newWorld(t)
	w.set(1, Day)
	a := w.account()
	w.reserve(a, 0.5).Settle(0.25)
	a.report(t.Context())
	a.reported, a.unsure = 0, true
	a.report(t.Context())
	w.shows(0.25, 0, 0)
}

func TestChangingTheCap(t *testing.T) {
	w := newWorld(t)
	a := w.account()
	spend := func(usd float64) { w.reserve(a, usd).Settle(usd); a.report(t.Context()) }
	w.set(10, Day)
	spend(2)
	w.pass(time.Hour)
	spend(1)
	for per, spent := range map[Period]float64{Hour: 1, Day: 3, Month: 3} {
		w.set(10, per)
		w.shows(spent, 0, 0)
	}

	w.set(3, Month)
	w.pass(trustFor)
	w.refuses(a, costing(0.01), "$3.00 per month")
	w.refuses(a, costing(4), "lower --max-tokens")
	w.refuses(a, func() Quote { return Quote{Model: "p/m"} }, "the price of p/m is not known")
	w.reserve(a, 0)
	w.pass(time.Hour)
	spend(3)
	w.pass(-time.Hour) // a slow clock does not bring January back
	w.shows(3, 0, 0)

	w.check(w.admin.Clear(t.Context()))
	w.reserve(a, 1000)
	for _, usd := range []float64{0, -1, 1e-9, 2e9, math.NaN()} {
		if err := w.admin.Set(t.Context(), usd, Day); !errors.Is(err, events.ErrInvalid) {
			t.Errorf("a cap of %g: %v", usd, err)
		}
	}
}

func TestAnUnreadableBudgetStopsSpendingUntilItIsReplaced(t *testing.T) {
	w := newWorld(t)
	_, err := w.store.Swap(t.Context(), register, 0, []byte("{"))
	w.check(err)
	a := w.account()
	w.refuses(a, costing(1), "cannot be read")
	w.set(1, Day)
	w.reserve(a, 1)
}
