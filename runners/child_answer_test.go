package runners_test

import (
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
)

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
