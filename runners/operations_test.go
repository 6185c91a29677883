package runners_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
	"github.com/spool-runtime/spool/runners/tools"
)

// refusalCode returns the code of a [client.Error], or "" for any other error.
func refusalCode(err error) events.Code {
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		return refusal.Code
	}
	return ""
}

// runIn runs a prompt to its end in a shared pool, or else in the foreground.
func (p *process) runIn(id events.SessionID, pool events.Pool) {
	if pool.IsOwn() {
		p.run(id, auto)
		return
	}
	defer p.serve(runners.ServeOptions{Pool: pool})()
	must(p.Submit(p.world.ctx, runners.Task{Session: id, Prompt: "go", Settings: auto}, pool))
	p.wait(id)
	p.inboxEmpties(id)
}

func TestAPromptBetweenRunsGoesToTheRightPool(t *testing.T) {
	t.Parallel()
	const own events.Pool = "~s"
	for name, c := range map[string]struct {
		runs  []events.Pool
		route client.Route
		// foreground says that a foreground process still serves the session.
		foreground bool
		want       events.Pool
	}{
		"it stays in the foreground":            {runs: []events.Pool{own}, want: own},
		"it stays where it was detached":        {runs: []events.Pool{own, "gpu"}, want: "gpu"},
		"it stays where it was moved":           {runs: []events.Pool{"cpu", "gpu"}, route: client.Route{Fallback: "api"}, want: "gpu"},
		"it goes back after a foreground run":   {runs: []events.Pool{"gpu", own}, want: "gpu"},
		"the fallback takes it from there":      {runs: []events.Pool{"gpu", own}, route: client.Route{Fallback: "api"}, want: "api"},
		"a live foreground process keeps it":    {runs: []events.Pool{"gpu", own}, foreground: true, want: own},
		"a named pool takes it from any holder": {runs: []events.Pool{own}, foreground: true, route: client.Route{Pool: "gpu"}, want: "gpu"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, turns())
			p := w.start(w.data)
			for _, pool := range c.runs {
				p.runIn("s", pool)
			}
			if c.foreground {
				p.serve(runners.ServeOptions{Pool: own})
				w.eventually("the foreground process", func() bool { return len(must(p.Fleet(w.ctx))) == 1 })
			}
			sent := must(p.Send(w.ctx, runners.Task{Session: "s", Prompt: "more"}, c.route))
			equal(t, "the delivery's pool", sent.Pool, c.want)
			equal(t, "the session's pool", must(p.Session("s").State(w.ctx)).Pool, c.want)
		})
	}
}

func TestAPromptFollowsAMoveThatIsStillInTheInbox(t *testing.T) {
	t.Parallel()
	w := newWorld(t, turns())
	p := w.start(w.data)
	p.runIn("s", "cpu")
	must(p.Submit(w.ctx, runners.Task{Session: "s", Prompt: "move"}, "gpu"))
	must(p.Send(w.ctx, runners.Task{Session: "s", Prompt: "by the operation"}, client.Route{}))
	must(p.Session("s").Send(w.ctx, "by the command", client.Options{}))
	must(0, p.Settle(w.ctx, "s"))
	if diff := cmp.Diff([]events.SessionMoved{{Pool: "gpu"}}, payloads[events.SessionMoved](p.log("s"))); diff != "" {
		t.Error(diff)
	}
}

func TestWhoRecordsAPromptWhenNoRunnerIsAbout(t *testing.T) {
	t.Parallel()
	w := newWorld(t, turns())
	external, embedded := w.start(w.data), w.embed(t.TempDir())
	gateway := must(external.ActFor(w.ctx, "token:api"))
	got := map[events.SessionID]bool{}
	for id, c := range map[events.SessionID]struct {
		store  *process
		sender *runners.Runtime
		pool   events.Pool
	}{
		"embedded":   {embedded, embedded.Runtime, "gpu"},
		"fleet":      {external, external.Runtime, "gpu"},
		"foreground": {external, external.Runtime, "~foreground"},
		"gateway":    {external, gateway, "gpu"},
	} {
		c.store.runIn(id, c.pool)
		sent := must(c.sender.Send(w.ctx, runners.Task{Session: id, Prompt: "more"}, client.Route{}))
		got[id] = slices.ContainsFunc(c.store.log(id), func(e events.Event) bool { return e.Cause == sent.Command })
	}
	if diff := cmp.Diff(map[events.SessionID]bool{"embedded": true, "fleet": false, "foreground": true, "gateway": true}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAPromptBringsNewRulesAndLeavesThePricesAlone(t *testing.T) {
	t.Parallel()
	w, dir := newNursery(t, obeying), t.TempDir()
	w.profiles = []events.Profile{{Model: scriptedModel, Window: 54321}}
	must(w.start(w.data).Run(w.ctx, taskOf("s", dir)))

	w.profiles = nil
	sender := w.start(w.data)
	put(dir, ".claude/settings.local.json", `{"permissions": {"deny": ["Write(late)"]}}`)
	message := runners.Task{Session: "s", Prompt: orders(write("late", "x")), IdempotencyKey: "k"}
	first, again := must(sender.Send(w.ctx, message, client.Route{})), must(sender.Send(w.ctx, message, client.Route{}))
	if diff := cmp.Diff([]bool{false, true}, []bool{first.Repeat, again.Repeat}); diff != "" {
		t.Errorf("which is a repeat: %s", diff)
	}
	equal(t, "the window", must(sender.Session("s").State(w.ctx)).Settings.Profile.Window, 54321)
	sender.serve(runners.ServeOptions{Pool: first.Pool})
	sender.wait("s")
	sender.wantOutcomes("s", "[refused]")
}

func TestAnAnswerToAGrandchildIsTakenByTheRootAndCanBeRepeated(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	p := w.start(w.data)
	open := awaited(t, must(p.Run(w.ctx, asking("s", t.TempDir(), delegate(delegate(write("a", "1")))))))
	asker, yes := p.Session(open.Session), answer(open, events.Approved, "")
	yes.AlwaysAsOffered, yes.Command = true, "yes"

	want := client.Decision{Delivery: client.Delivery{Session: "s", Command: "yes", Pool: "~s", Awaited: true}, Always: open.Always}
	if diff := cmp.Diff(want, must(asker.Resolve(w.ctx, yes, client.Route{}))); diff != "" || len(open.Always) == 0 {
		t.Errorf("with the rules %q: %s", open.Always, diff)
	}
	for _, id := range p.tree("s") {
		equal(t, "answers in "+string(id), len(payloads[events.ApprovalDecided](p.log(id))), 1)
	}

	want.Repeat, want.Awaited, want.Always = true, false, nil
	if diff := cmp.Diff(want, must(asker.Resolve(w.ctx, yes, client.Route{Pool: "gpu"}))); diff != "" {
		t.Errorf("the repeat: %s", diff)
	}
	_, err := asker.Resolve(w.ctx, answer(open, events.Denied, ""), client.Route{})
	equal(t, "the code for another answer", refusalCode(err), client.CodeApprovalNotOpen)
	equal(t, "status", must(p.Resume(w.ctx, runners.Task{Session: "s"})).Status, events.StatusCompleted)
}

func TestAnAnswerWithAFallbackMovesTheRunWithItsNewRules(t *testing.T) {
	t.Parallel()
	w, dir := newNursery(t, obeying), t.TempDir()
	p := w.start(w.data)
	open := awaited(t, must(p.Run(w.ctx, asking("s", dir, write("late", "x")))))
	put(dir, ".claude/settings.local.json", `{"permissions": {"deny": ["Write(late)"]}}`)
	decision := must(p.Session("s").Resolve(w.ctx, answer(open, events.Approved, ""), client.Route{Fallback: "api"}))
	equal(t, "pool", decision.Pool, "api")
	p.serve(runners.ServeOptions{Pool: "api"})
	equal(t, "status", p.wait("s").Status, events.StatusCompleted)
	p.wantOutcomes("s", "[refused]")
}

func TestAnAnswerDoesNotResumeARunThatItsForegroundProcessThenEnds(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	p := w.start(w.data)
	task := asking("s", t.TempDir(), write("a", "1"))
	task.Settings.MaxTurns = 1
	open := awaited(t, must(p.Run(w.ctx, task)))
	leave := p.serve(runners.ServeOptions{Pool: "~s"})
	w.eventually("a foreground process", func() bool { return len(must(p.Fleet(w.ctx))) > 0 })
	endAndLeave := func(context.Context, events.SessionID) error {
		equal(t, "status", p.wait("s").Status, events.StatusFailed)
		leave()
		return nil
	}
	console := client.New(p.Store(), client.Config{Local: client.Local{Settle: endAndLeave}})
	decision := must(console.Session("s").Resolve(w.ctx, answer(open, events.Denied, ""), client.Route{Fallback: "api"}))
	equal(t, "pool", decision.Pool, "~s")
	equal(t, "status afterwards", must(p.Session("s").Summary(w.ctx)).Status, events.StatusFailed)
}

func TestAClientWithNoRunnerOfItsOwnAnswersAndStops(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	p := w.start(w.data)
	p.serve(runners.ServeOptions{})
	must(p.Submit(w.ctx, asking("s", t.TempDir(), delegate(write("a", "1"), write("b", "2"))), ""))
	open := awaited(t, p.wait("s"))
	light := client.New(p.Store(), client.Config{})
	must(light.Session(open.Session).Resolve(w.ctx, answer(open, events.Approved, ""), client.Route{}))
	awaited(t, p.wait("s"))
	equal(t, "status", must(light.Session("s").Stop(w.ctx, client.StopOptions{})).Status, events.StatusCancelled)
	equal(t, "the tree", p.statuses("s"), "[cancelled cancelled]")
}

func TestADamagedParentIsStoppedThoughAChildCannotBe(t *testing.T) {
	t.Parallel()
	g := newGate()
	w := newNursery(t, obeying, g.tool(tools.Once))
	live, data := w.embed(w.data), filepath.Join(t.TempDir(), "data")
	must(live.Submit(w.ctx, taskOf("s", t.TempDir(), delegate(toolCall("gate"))), ""))
	stop := live.serve(runners.ServeOptions{})
	<-g.entered
	child := live.children("s")[0]
	w.eventually("the parent rests", func() bool { return !must(live.Session("s").State(w.ctx)).Owned })
	must(0, os.CopyFS(data, os.DirFS(w.data)))
	close(g.open)
	stop()

	spoil(data, "SPOOL_LOG_*", "child.started")
	p := w.embed(data)
	sessions := func(context.Context) ([]projections.Summary, error) {
		return []projections.Summary{
			{Session: "missing", Parent: "s", Status: events.StatusRunning},
			{Session: child, Parent: "s", Status: events.StatusRunning},
		}, nil
	}
	summary, err := p.Session("s").Stop(w.ctx, client.StopOptions{Sessions: sessions})
	if !errors.Is(err, client.ErrNotFound) || summary.Damage == "" {
		t.Fatalf("got %+v and %v, want the damage and the missing child's error", summary, err)
	}
	equal(t, "the other child", must(p.Session(child).Summary(w.ctx)).Status, events.StatusCancelled)
	equal(t, "the parent's commands", len(must(p.Store().Inbox(w.ctx, "s", 0))), 0)
}
