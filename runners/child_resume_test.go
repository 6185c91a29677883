package runners_test

import (
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
)

func TestResumingARootFindsAGrandchildThatWasResumedByItself(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	p := w.start(w.data)
	open := awaited(t, must(p.Run(w.ctx, asking("s", t.TempDir(), delegate(delegate(write("a", "1")))))))
	awaited(t, must(p.Resume(w.ctx, runners.Task{Session: open.Session})))
	must(0, p.Decide(w.ctx, open.Session, answer(open, events.Approved, "")))
	equal(t, "status", must(p.Resume(w.ctx, runners.Task{Session: "s"})).Status, events.StatusCompleted)
}
