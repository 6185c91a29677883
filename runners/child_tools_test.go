package runners_test

import (
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
)

func TestAToolThatTheRootLosesIsLostToItsChildren(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	p := w.start(w.data)
	open := awaited(t, must(p.Run(w.ctx, asking("s", t.TempDir(), delegate(delegate(write("a", "1")))))))
	must(p.Resume(w.ctx, runners.Task{Session: "s", Settings: events.Settings{Mode: events.ModeAuto, Tools: "read_file,agent"}}))
	equal(t, "outcomes", outcomes(p.log(open.Session)), "[refused]")
}
