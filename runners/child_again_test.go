package runners_test

import (
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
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
