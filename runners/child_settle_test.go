package runners_test

import (
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
)

func TestAnAnswerGivenToAGrandchildReachesTheRoot(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	p := w.start(w.data)
	open := awaited(t, must(p.Run(w.ctx, asking("s", t.TempDir(), delegate(delegate(write("a", "1")))))))
	must(0, p.Decide(w.ctx, open.Session, answer(open, events.Approved, "")))
	equal(t, "open at the root", len(must(p.Session("s").Summary(w.ctx)).Approvals), 0)
	equal(t, "status", must(p.Resume(w.ctx, runners.Task{Session: "s"})).Status, events.StatusCompleted)
}
