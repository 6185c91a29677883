package runners_test

import (
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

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
