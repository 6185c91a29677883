// Package budget caps what a namespace spends on models in a window of time.
//
// One register holds the cap, what is spent, and a hold for each process. A
// process's [Account] raises its hold before a request, to cover the most that
// the request can cost, and later turns part of the hold into spending. Every
// change is a compare-and-swap, and no hold is raised past the cap.
//
// A hold is never given back for its process, which may have used it. When its
// process falls silent it counts as spent, until the window ends or the process returns.
package budget

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
)

const (
	register stream.Register = "budget"

	// maxUSD is the largest cap, and bounds every amount so that sums cannot overflow.
	maxUSD = 1e9
	// trustFor is how long a process acts on what it last read of the register.
	trustFor = time.Second
	// A hold is renewed every renewEvery, and is lost after lostAfter.
	renewEvery, lostAfter = 10 * time.Second, 30 * time.Second
	// forgetAfter outlasts the retries of a swap, so that a process still finds its own last report.
	forgetAfter = 2 * time.Minute
	// maxHolds keeps the register small when processes die in a loop.
	maxHolds = 1024
)

// micros is millionths of a dollar. Whole numbers add up the same in any order.
type micros int64

func microsOf(usd float64) micros {
	// The margin keeps a binary fraction just over a whole number from rounding up.
	return micros(math.Ceil(min(max(usd, 0), maxUSD)*1e6 - 1e-3))
}

func (m micros) usd() float64 { return float64(m) / 1e6 }

type holder string

// ledger is the register's value. With no cap it is empty.
type ledger struct {
	Cap micros `json:"cap,omitempty"`
	Per Period `json:"per,omitempty"`
	// Spent has every period, so that a cap can change from one to another.
	Spent map[Period]tally `json:"spent,omitempty"`
	Holds map[holder]hold  `json:"holds,omitempty"`
}

type tally struct {
	Since  time.Time `json:"since"`
	Amount micros    `json:"amount"`
}

type hold struct {
	Amount micros `json:"amount"`
	// Reported is all that the process has added to Spent, so that a report made twice counts once.
	Reported micros    `json:"reported"`
	Seen     time.Time `json:"seen"`
}

func (h hold) lost(now time.Time) bool { return now.Sub(h.Seen) > lostAfter }

// advance starts the windows that have begun, and drops the holds that no longer matter.
// A window never goes back, so a slow clock cannot reopen one.
func (l *ledger) advance(now time.Time) {
	for _, p := range periods {
		if start, _ := p.window(now); start.After(l.Spent[p].Since) {
			l.Spent[p] = tally{Since: start}
		}
	}
	for who, h := range l.Holds {
		switch {
		case now.Sub(h.Seen) > forgetAfter && h.Amount == 0, h.lost(now) && h.Amount > 0 && h.Seen.Before(l.Spent[l.Per].Since):
			delete(l.Holds, who)
		case h.lost(now) && len(l.Holds) > maxHolds:
			l.spend(h.Amount)
			delete(l.Holds, who)
		}
	}
}

func (l *ledger) spend(amount micros) {
	for p, t := range l.Spent {
		l.Spent[p] = tally{t.Since, t.Amount + amount}
	}
}

// held sums the holds of the processes that are alive, and of those that are not.
func (l *ledger) held(now time.Time) (live, lost micros) {
	for _, h := range l.Holds {
		if h.lost(now) {
			lost += h.Amount
		} else {
			live += h.Amount
		}
	}
	return live, lost
}

func (l *ledger) status(now time.Time) Status {
	if l.Cap == 0 {
		return Status{}
	}
	spent := l.Spent[l.Per]
	live, lost := l.held(now)
	start, end := l.Per.window(spent.Since)
	return Status{
		USD: l.Cap.usd(), Per: l.Per, Start: start, End: end,
		Spent: spent.Amount.usd(), Reserved: live.usd(), Lost: lost.usd(), Left: max(l.Cap-spent.Amount-live-lost, 0).usd(),
	}
}

// errUnreadable stops all spending: a cap that cannot be read cannot be kept.
var errUnreadable = &events.Failure{
	Code:    events.CodeNamespaceBudget,
	Message: "the namespace's budget cannot be read: replace it with `spool budget set`, or remove it with `spool budget clear`",
}

// load returns an empty ledger and the register's version with errUnreadable too.
func load(ctx context.Context, store *stream.Store, now time.Time) (ledger, stream.Position, error) {
	data, version, err := store.Load(ctx, register)
	if err != nil {
		return ledger{}, 0, fmt.Errorf("read the budget: %w", err)
	}
	l := ledger{Spent: map[Period]tally{}, Holds: map[holder]hold{}}
	if version == 0 {
		return l, 0, nil
	}
	if json.Unmarshal(data, &l) != nil || l.Spent == nil || l.Holds == nil || l.Cap < 0 || l.Cap > 0 && l.Per.Validate() != nil {
		return ledger{Spent: map[Period]tally{}, Holds: map[holder]hold{}}, version, errUnreadable
	}
	if l.Cap > 0 {
		l.advance(now)
	}
	return l, version, nil
}

// save reports false, after a pause, if the ledger has to be loaded and changed again.
func (l *ledger) save(ctx context.Context, store *stream.Store, version stream.Position) (bool, error) {
	data, err := json.Marshal(l)
	if err == nil {
		_, err = store.Swap(ctx, register, version, data)
	}
	switch {
	case errors.Is(err, stream.ErrConflict):
		return false, pause(ctx, rand.N(4*time.Millisecond), nil)
	case err != nil:
		return false, fmt.Errorf("write the budget: %w", err)
	default:
		return true, nil
	}
}

func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-wake:
	case <-time.After(d):
	}
	return nil
}
