package budget

import (
	"context"
	"errors"
	"time"

	"github.com/spool-runtime/spool/events"
)

// Status is a cap, and its window so far. It is zero if there is no cap. Amounts are in dollars.
type Status struct {
	USD   float64   `json:"usd"`
	Per   Period    `json:"per"`
	Start time.Time `json:"window_start"`
	End   time.Time `json:"window_end"`
	Spent float64   `json:"spent_usd"`
	// Reserved is held for requests in flight. Lost is held by runners that have died, and counts as spent.
	Reserved float64 `json:"reserved_usd"`
	Lost     float64 `json:"lost_usd"`
	Left     float64 `json:"left_usd"`
}

// Status reads the register.
func (a *Account) Status(ctx context.Context) (Status, error) {
	now := a.now()
	l, _, err := load(ctx, a.store, now)
	return l.status(now), err
}

// Set sets the cap, and keeps what has been spent. It returns once every process goes by the new cap.
func (a *Account) Set(ctx context.Context, usd float64, per Period) error {
	if !(usd >= 1e-6 && usd <= maxUSD) {
		return events.Invalidf("a budget is from $0.000001 to $%.0f, not %g: to have none, clear it", maxUSD, usd)
	}
	if err := per.Validate(); err != nil {
		return err
	}
	err := a.change(ctx, func(l *ledger) { l.Cap, l.Per = microsOf(usd), per })
	if err != nil {
		return err
	}
	return pause(ctx, a.trust, nil)
}

// Clear removes the cap, and forgets what has been spent.
func (a *Account) Clear(ctx context.Context) error {
	return a.change(ctx, func(l *ledger) { *l = ledger{} })
}

func (a *Account) change(ctx context.Context, change func(*ledger)) error {
	for {
		l, version, err := load(ctx, a.store, a.now())
		if err != nil && !errors.Is(err, errUnreadable) {
			return err
		}
		change(&l)
		if saved, err := l.save(ctx, a.store, version); saved || err != nil {
			return err
		}
	}
}
