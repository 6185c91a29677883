package runners_test

import (
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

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
