package runners_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
	"github.com/spool-runtime/spool/runners/tools"
)

func TestCollectSparesWhatIsNeeded(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	p := w.start(w.data)
	p.do("old", t.TempDir(), delegate(write("a", erasedMarker)))
	p.do("tree", t.TempDir(), toolCall("agent", "prompt", "x"))
	must(0, p.Hold(w.ctx, p.children("tree")[0], ""))
	p.run("source", auto)
	must(0, p.forkAs("source", "fork"))
	must(p.Session("fork").Send(w.ctx, "more", client.Options{}))
	p.flow("flow", "return await agent('a')")
	reuse := payloads[events.WorkflowStarted](p.log("flow"))[0]
	reuse.Reuses = "flow"
	must(p.Session("again").Launch(w.ctx, reuse, client.Options{Settings: auto}))
	old := p.tree("old")
	slices.Sort(old)

	equal(t, "young sessions that go", len(must(p.Collect(w.ctx, runners.CollectOptions{OlderThan: time.Hour})).Sessions), 0)
	dry := must(p.Collect(w.ctx, runners.CollectOptions{DryRun: true}))
	must(0, p.Settle(w.ctx, "again"))
	done := must(p.Collect(w.ctx, runners.CollectOptions{Archive: t.TempDir()}))
	equal(t, "what went", fmt.Sprint(done.Sessions, done.Blobs), fmt.Sprint(old, 1))
	equal(t, "what was to go", fmt.Sprint(dry.Sessions, dry.Blobs), fmt.Sprint(old, 1))
	for _, reason := range []string{"is held", "{source session fork needs it}", "{flow session again needs it}", "fork has not ended"} {
		contains(t, "spared", events.Text(fmt.Sprint(done.Spared)), reason)
	}
	equal(t, "messages", fmt.Sprint(p.traces(erasedMarker)), "[]")
	ids, _ := p.projected("x")
	for _, id := range ids {
		must(p.Replay(w.ctx, id))
	}

	equal(t, "left out of the same namespace", fmt.Sprint(must(p.Restore(w.ctx, done.Archive)).Erased), fmt.Sprint(old))
	equal(t, "messages after that", fmt.Sprint(p.traces(erasedMarker)), "[]")
	w.config.Namespace = "attic"
	attic := w.start(w.data)
	equal(t, "archived", must(attic.Restore(w.ctx, done.Archive)).Sessions, 2)
	for _, id := range old {
		must(attic.Replay(w.ctx, id))
	}
}

// Every session names the same blobs, so each collection makes garbage of what the next session is about to name.
func TestCollectBesideBusyRunners(t *testing.T) {
	t.Parallel()
	var p *process
	// A hold keeps each session until it has been checked.
	w := newNursery(t, obeying, tool("hold", tools.Read, func(ctx context.Context, call tools.Call) (string, error) {
		return "held", p.Hold(ctx, call.Session, "")
	}))
	p = w.start(w.data)
	collector := w.start(w.data)
	content := strings.Repeat("same ", events.InlineLimit/4)
	sound := func(_ any, err error) {
		if err != nil {
			t.Error(err)
		}
	}
	var working sync.WaitGroup
	for worker := range 2 {
		working.Go(func() {
			for n := range 3 {
				id, dir := events.SessionID(fmt.Sprintf("s%d-%d", worker, n)), t.TempDir()
				sound(p.Run(w.ctx, taskOf(id, dir, write("a", content), toolCall("hold"))))
				sound(p.Replay(w.ctx, id))
				sound(nil, os.Remove(filepath.Join(dir, "a")))
				sound(p.Checkout(w.ctx, id, runners.Moment{}, filepath.Join(t.TempDir(), "out")))
				sound(nil, p.Release(w.ctx, id))
			}
		})
	}
	finished := make(chan none)
	go func() { working.Wait(); close(finished) }()
	for busy := true; busy; {
		select {
		case <-finished:
			busy = false
		case <-time.After(50 * time.Millisecond):
		}
		sound(collector.Collect(w.ctx, runners.CollectOptions{}))
	}
	equal(t, "messages", fmt.Sprint(p.traces("same same")), "[]")
}

func TestFullStorePausesWork(t *testing.T) {
	t.Parallel()
	g := newGate()
	w := newWorld(t, turns(calls("gate")), g.tool(tools.Once))
	told := make(fullLog, 1)
	w.config.Logger = slog.New(slog.NewTextHandler(told, nil))
	p := w.start(w.data)
	limit := func(bytes int64) {
		must(0, w.server.GlobalAccount().UpdateJetStreamLimits(map[string]server.JetStreamAccountLimits{"": {MaxStore: bytes, MaxMemory: -1}}))
	}
	wait := p.background(w.ctx, "s")
	<-g.entered
	used := int64(w.server.GlobalAccount().JetStreamUsage().Store)
	limit(used * 100 / 89)
	must(0, w.start("").Store().Room(w.ctx))
	limit(used * 100 / 91)
	_, err := w.start("").Submit(w.ctx, runners.Task{Session: "new", Prompt: "go", Settings: auto}, "")
	equal(t, "a new session is refused", errors.Is(err, stream.ErrFull), true)

	limit(used)
	close(g.open)
	<-told
	equal(t, "while it is full", outcomes(p.log("s")), "[]")
	limit(-1)
	equal(t, "once there is room", fmt.Sprint(must(wait()).Status, outcomes(p.log("s"))), "completed[ok]")
}

type fullLog chan none

func (l fullLog) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "the store is full") {
		l <- none{}
	}
	return len(line), nil
}

// resumed runs a portable workflow "old", whose agent writes a file, and goes on from it as "new".
func (p *process) resumed() {
	w := p.world
	task := portable("old", w.t.TempDir())
	task.Prompt = ""
	must(p.RunWorkflow(w.ctx, flow("await agent("+js(write("a", "1"))+")"), task))
	must(p.RunWorkflow(w.ctx, runners.Workflow{Reuses: "old"}, runners.Task{Session: "new"}))
}

func TestAResumedWorkflowKeepsTheOldRun(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	p := w.start(w.data)
	p.resumed()
	p.eraseGives("old", runners.EraseOptions{}, "session_needed")
	p.eraseGives(p.children("old")[0], runners.EraseOptions{}, "session_needed")
	must(0, p.Hold(w.ctx, "new", ""))
	equal(t, "sessions that go", len(must(p.Collect(w.ctx, runners.CollectOptions{})).Sessions), 0)
	equal(t, "files", len(p.written("new")), 1)
	must(0, p.Release(w.ctx, "new"))
	equal(t, "sessions in a cascade", len(must(p.Erase(w.ctx, "old", runners.EraseOptions{Cascade: true})).Sessions), 3)
}
