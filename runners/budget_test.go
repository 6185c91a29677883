package runners_test

import (
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

func TestTheNamespaceBudgetCoversDigests(t *testing.T) {
	t.Parallel()
	w := newBrowser(t)
	w.profiles = []events.Profile{{Model: scriptedModel, Priced: true}, {Model: digester, Priced: true, Output: 1000}}
	address, settings := website(t)
	settings.Web.DigestModel = digester
	p := w.start(w.data)
	must(0, p.SetBudget(w.ctx, 4.1, runners.PerMonth)) // a digest may cost $4.096, and does cost $0.005
	p.browse("first", settings, fetchOf(address))
	equal(t, "the first digest", p.lastReceipt("first").Output, "digested by digester")
	p.browse("second", settings, fetchOf(address))
	contains(t, "the second", p.lastReceipt("second").Output, "not digested")
	p.stop()
	equal(t, "spent", must(w.start(w.data).Budget(w.ctx)).Spent, 0.005)
}

func TestTheNamespaceBudgetChargesACutReplyAndNotARefusedRequest(t *testing.T) {
	t.Parallel()
	replies := make(chan scripted.Reply, 2)
	replies <- scripted.Reply{Status: 400, Text: "no"}
	replies <- scripted.Reply{Text: "eightish", Break: true}
	w := newWorld(t, func(scripted.Request) scripted.Reply { return <-replies })
	w.profiles = []events.Profile{{Model: scriptedModel, Priced: true, Input: 1, Output: 1e6}}
	admin := w.start(w.data)
	must(0, admin.SetBudget(w.ctx, 1e4, runners.PerMonth))
	spent := func(id events.SessionID) float64 {
		p := w.start(w.data)
		equal(t, "status", p.run(id, auto.With(events.Settings{MaxAttempts: 1})).Status, events.StatusFailed)
		p.stop()
		return must(admin.Budget(w.ctx)).Spent
	}
	equal(t, "after a refusal", spent("refused"), 0)
	if usd := spent("cut"); usd <= 2 || usd >= 3 {
		t.Errorf("the input and two tokens of a reply cost $%g", usd)
	}
}

func TestTheNamespaceBudgetEndsAWorkflow(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	w.profiles = []events.Profile{{Model: scriptedModel, Priced: true, Output: 1000}}
	p := w.start(w.data)
	must(0, p.SetBudget(w.ctx, 0.01, runners.PerMonth))
	fails(t, p.flow("w", "return [await agent('a'), await agent('b')]"), events.CodeNamespaceBudget, "has a budget")
	equal(t, "agents", len(p.children("w")), 1)
}

func TestTheNamespaceBudgetGoesByTheRunnersPrices(t *testing.T) {
	t.Parallel()
	w := newWorld(t, obeying)
	w.profiles = []events.Profile{{Model: scriptedModel, Priced: true, Input: 1e6, Output: 1e6}}
	p := w.start(w.data)
	must(0, p.SetBudget(w.ctx, 1, runners.PerMonth))
	free := auto.With(events.Settings{Profile: events.Profile{Model: scriptedModel, Priced: true}})
	fails(t, p.run("s", free), events.CodeNamespaceBudget, "")
	equal(t, "requests", len(w.asked()), 0)
}
