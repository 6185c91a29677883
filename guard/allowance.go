package guard

import (
	"cmp"
	"math"

	"github.com/spool-runtime/spool/events"
)

// Budget is a session's budget, which it shares with its children.
type Budget struct {
	Settings events.Settings
	// Allowance is what its own parent has granted.
	Allowance events.Allowance
	// Spent covers the session and all below it. Promised is what running children may still spend.
	Spent    events.Spend
	Promised events.Allowance
}

// Promise sets aside what a running child has left of its allowance.
func (p *Budget) Promise(allowance events.Allowance, spent events.Spend) {
	p.Promised.Tokens += max(allowance.Tokens-spent.Tokens(), 0)
	p.Promised.USD += max(allowance.USD-spent.Cost, 0)
}

// Limit returns the lower of the session's own budget and its allowance.
func (p Budget) Limit() events.Allowance {
	return events.Allowance{Tokens: Lower(max(p.Settings.TokenBudget, 0), p.Allowance.Tokens), USD: Lower(max(p.Settings.MaxUSD, 0), p.Allowance.USD)}
}

// Lower returns the lower of two bounds, where 0 is none.
func Lower[N int | int64 | float64](a, b N) N { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// Check says whether anything more may be spent. If not, there is either a
// failure, or the session is starved, and must ask its parent for more.
func (p Budget) Check() (failure *events.Failure, starved bool) {
	own := p.Settings
	if own.MaxUSD <= 0 && p.Allowance.USD > 0 {
		own.MaxUSD = math.Inf(1) // the price must still be known
	}
	if failure := CheckBudget(own, p.Spent.Usage, p.Spent.Cost); failure != nil {
		return failure, false
	}
	refuse := func(code events.Code, flag string) (*events.Failure, bool) {
		if !p.Allowance.Final {
			return nil, true
		}
		return events.Failuref(code, "the budget that it shares with its parent is spent: give the root a higher %s", flag), false
	}
	switch a := p.Allowance; {
	case a.Tokens > 0 && p.Spent.Tokens() >= a.Tokens:
		return refuse(events.CodeTokenBudget, "--token-budget")
	case a.USD > 0 && p.Spent.Cost >= a.USD:
		return refuse(events.CodeMaxUSD, "--max-usd")
	default:
		return nil, false
	}
}

// Share returns the allowance of a child that has spent so much, and that is one
// of so many that want a share. It reports false if all that is left is promised.
//
// Promises never add up to more than is left, and a child overshoots its own by
// at most one generation. So the tree overshoots by at most one for each running agent.
func (p Budget) Share(spent events.Spend, among int) (share events.Allowance, ok bool) {
	limit, parts := p.Limit(), int64(among+1)
	if limit.Tokens > 0 {
		free := limit.Tokens - p.Spent.Tokens() - p.Promised.Tokens
		if free <= 0 {
			return share, false
		}
		share.Tokens = spent.Tokens() + max(free/parts, 1)
	}
	if limit.USD > 0 {
		const least = 1e-9
		free := limit.USD - p.Spent.Cost - p.Promised.USD
		if free <= 0 {
			return share, false
		}
		share.USD = spent.Cost + max(free/float64(parts), least)
	}
	return share, true
}
