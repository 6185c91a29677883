package runners_test

import (
	"context"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

func TestACancelHoldsWhenAPromptToTheChildCrossesIt(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	p := w.start(w.data)
	child := awaited(t, must(p.Run(w.ctx, asking("s", t.TempDir(), delegate(write("a", "1")))))).Session
	stop := p.serve(runners.ServeOptions{Pool: "other"})
	cancel := must(p.Session("s").Cancel(w.ctx, client.Options{Pool: "other"}))
	p.inboxEmpties("s")
	stop()
	must(p.Session(child).Send(w.ctx, orders(write("b", "2")), client.Options{}))
	p.serve(runners.ServeOptions{Pool: events.SessionID("s").OwnPool()})
	equal(t, "status", must(p.Session("s").Wait(w.ctx, cancel, client.Observer{})).Status, events.StatusCancelled)
}

func TestAnAnswerCountsWhenNewRulesTravelAheadOfIt(t *testing.T) {
	t.Parallel()
	w, dir := newNursery(t, obeying), t.TempDir()
	p := w.start(w.data)
	open := must(p.Run(w.ctx, asking("s", dir, delegate(write("a", "1")), delegate(write("b", "2"))))).Approvals
	always := answer(open[0], events.Approved, "")
	always.Always = open[0].Always
	must(0, p.Decide(w.ctx, "s", always))
	must(0, p.Decide(w.ctx, "s", answer(open[1], events.Approved, "")))
	equal(t, "status", must(p.Resume(w.ctx, runners.Task{Session: "s"})).Status, events.StatusCompleted)
	equal(t, "files", content(dir, "a")+content(dir, "b"), "12")
}

func TestALoweredBudgetBindsRunningChildren(t *testing.T) {
	t.Parallel()
	w := newNursery(t, func(req scripted.Request) scripted.Reply {
		if req.Turn == 1 || req.Turn > 20 {
			return obeying(req)
		}
		return calls("list_files")
	})
	p := w.start(w.data)
	task := asking("s", t.TempDir(), delegate(delegate(write("a", "1"))))
	task.Settings.TokenBudget = 10_000_000
	open := awaited(t, must(p.Run(w.ctx, task)))
	fails(t, must(p.Resume(w.ctx, runners.Task{Session: "s", Settings: events.Settings{Mode: events.ModeAuto, TokenBudget: 1}})), events.CodeTokenBudget, "budget")
	equal(t, "the grandchild's turns", must(p.Session(open.Session).Summary(w.ctx)).Turns, 1)
}

func TestResumingARootFindsAGrandchildThatWasResumedByItself(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	p := w.start(w.data)
	open := awaited(t, must(p.Run(w.ctx, asking("s", t.TempDir(), delegate(delegate(write("a", "1")))))))
	awaited(t, must(p.Resume(w.ctx, runners.Task{Session: open.Session})))
	must(0, p.Decide(w.ctx, open.Session, answer(open, events.Approved, "")))
	equal(t, "status", must(p.Resume(w.ctx, runners.Task{Session: "s"})).Status, events.StatusCompleted)
}

func TestAnAnswerGivenToAGrandchildReachesTheRoot(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	p := w.start(w.data)
	open := awaited(t, must(p.Run(w.ctx, asking("s", t.TempDir(), delegate(delegate(write("a", "1")))))))
	must(0, p.Decide(w.ctx, open.Session, answer(open, events.Approved, "")))
	equal(t, "open at the root", len(must(p.Session("s").Summary(w.ctx)).Approvals), 0)
	equal(t, "status", must(p.Resume(w.ctx, runners.Task{Session: "s"})).Status, events.StatusCompleted)
}

func TestChildrenThatAreStoppingMoveWithTheirParent(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	p := w.start(w.data)
	stop := p.serve(runners.ServeOptions{})
	must(p.SubmitWorkflow(w.ctx, flow("await agent("+js(write("a", "1"))+")"), runners.Task{Session: "w", Dir: t.TempDir(), Settings: events.Settings{Model: scriptedModel}}, ""))
	awaited(t, p.wait("w"))
	stop()
	// This runner passes the cancel on, into the pool that nobody serves any more.
	stop = p.serve(runners.ServeOptions{Pool: "other"})
	must(p.Session("w").Cancel(w.ctx, client.Options{Pool: "other"}))
	p.inboxEmpties("w")
	stop()
	equal(t, "status", must(p.Resume(w.ctx, runners.Task{Session: "w"})).Status, events.StatusCancelled)
}

func TestAnswersAndCancelsFollowASessionToItsPool(t *testing.T) {
	t.Parallel()
	w, dir := newNursery(t, obeying), t.TempDir()
	p := w.start(w.data)
	p.serve(runners.ServeOptions{})
	move := func(task runners.Task) client.Answer {
		open, session := awaited(t, must(p.Run(w.ctx, task))), p.Session(task.Session)
		must(session.Wait(w.ctx, must(session.Resume(w.ctx, client.Options{Pool: events.DefaultPool})), client.Observer{}))
		p.inboxEmpties(task.Session)
		return answer(open, events.Approved, "")
	}
	must(0, p.Decide(w.ctx, "answered", move(asking("answered", dir, write("a", "1")))))
	equal(t, "answered", p.wait("answered").Status, events.StatusCompleted)

	move(asking("cancelled", dir, delegate(write("a", "2"))))
	session := p.Session("cancelled")
	equal(t, "cancelled", must(session.Wait(w.ctx, must(session.Cancel(w.ctx, client.Options{})), client.Observer{})).Status, events.StatusCancelled)
}

func TestACancelDuringSetupLeavesNoWorktree(t *testing.T) {
	t.Parallel()
	w, mark := newNursery(t, obeying), t.TempDir()
	dir := project(t, "git init -q; git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m start")
	p := w.start(w.data)
	task := taskOf("s", dir)
	task.Settings.Workspace, task.Settings.Sandbox.Writable = events.WorkspaceWorktree, []string{mark}
	task.Settings.Setup = events.Text("echo x > " + mark + "/begun; sleep 600")
	ctx, cancel := context.WithCancel(w.ctx)
	go func() { w.eventually("the setup", func() bool { return content(mark, "begun") != "" }); cancel() }()
	summary, _ := p.Run(ctx, task)
	equal(t, "status", summary.Status, events.StatusCancelled)
	sh(dir, "test $(git worktree list | wc -l) = 1")
}
