package family

import (
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
)

// Both have spent their tokens, and each has more dollars promised than the other has left free.
func TestStarvedChildrenDoNotWaitForEachOther(t *testing.T) {
	s := &projections.State{Settings: events.Settings{Model: "m/m", Profile: events.Profile{Model: "m/m", Priced: true}, TokenBudget: 1000, MaxUSD: 1}}
	s.Family.Spent.Cost = 0.8
	for _, id := range []events.SessionID{"a", "b"} {
		s.Family.Children = append(s.Family.Children, projections.Child{
			ChildStarted: events.ChildStarted{Child: id, Allowance: events.Allowance{Tokens: 100, USD: 0.25}},
			Report:       events.ChildReported{Starved: true, Spend: events.Spend{Usage: events.Usage{InputTokens: 100}, Cost: 0.01}},
		})
	}
	if grant, due := Grant(s); !due || grant.Allowance.Tokens <= 100 {
		t.Errorf("the grant is %+v, and due is %v", grant, due)
	}
}
