package guard

import (
	"github.com/spool-runtime/spool/events"
)

// CheckBudget returns what forbids another generation after the given spend, or nil.
// It is asked before each one, so a session overshoots by at most one.
func CheckBudget(settings events.Settings, usage events.Usage, cost float64) *events.Failure {
	switch spent := usage.InputTokens + usage.OutputTokens; {
	case settings.TokenBudget > 0 && spent >= settings.TokenBudget:
		return events.Failuref(events.CodeTokenBudget, "%d tokens are spent, of a budget of %d: go on with a higher --token-budget, or 0 for none", spent, settings.TokenBudget)
	case settings.MaxUSD > 0 && !settings.Known().Priced:
		return events.Failuref(events.CodeMaxUSD, "the price of %s is not known, so --max-usd cannot hold: add the model under `prices:` in your configuration, or use --token-budget", settings.Model)
	case settings.MaxUSD > 0 && cost >= settings.MaxUSD:
		return events.Failuref(events.CodeMaxUSD, "$%.4f is spent, of a limit of $%g: go on with a higher --max-usd, or 0 for none", cost, settings.MaxUSD)
	default:
		return nil
	}
}
