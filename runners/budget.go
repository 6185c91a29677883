package runners

import (
	"context"

	"github.com/spool-runtime/spool/runners/internal/budget"
)

type (
	// Budget is the cap on what a namespace spends on models, and its window so far. It is zero if there is no cap.
	Budget = budget.Status
	// Period is the length of a budget's window, in UTC.
	Period = budget.Period
)

// The periods of a budget.
const (
	PerHour  = budget.Hour
	PerDay   = budget.Day
	PerMonth = budget.Month
)

// Budget returns the namespace's budget. What a runner has spent shows within a second.
func (rt *Runtime) Budget(ctx context.Context) (Budget, error) {
	return rt.host.Models.Budget.Status(ctx)
}

// SetBudget caps the namespace, and keeps what has been spent. It takes a second, after which
// every runner goes by the cap. A run that it stops fails with [events.CodeNamespaceBudget], and can be resumed.
func (rt *Runtime) SetBudget(ctx context.Context, usd float64, per Period) error {
	return rt.host.Models.Budget.Set(ctx, usd, per)
}

// ClearBudget removes the cap, and forgets what has been spent.
func (rt *Runtime) ClearBudget(ctx context.Context) error { return rt.host.Models.Budget.Clear(ctx) }

// Dollars shows an amount in cents, or as finely as a small one needs.
func Dollars(usd float64) string { return budget.Dollars(usd) }
