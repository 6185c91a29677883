package runners_test

import (
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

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
