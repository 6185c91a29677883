package runners_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
	"github.com/spool-runtime/spool/runners/tools"
)

// waitingTool returns a wait when it is first run, and afterwards what woke it.
func waitingTool(name string, effect events.Effect, wait func() tools.Wait) tools.Tool {
	return tool(name, effect, func(_ context.Context, call tools.Call) (string, error) {
		if call.Wake == nil {
			return "", wait()
		}
		return fmt.Sprintf("timed out: %v", call.Wake.TimedOut), nil
	})
}

func inAWhile(d time.Duration) func() tools.Wait {
	return func() tools.Wait { return tools.Wait{Until: time.Now().Add(d)} }
}

// timers counts those of all sessions in the inbox.
func (p *process) timers() (n uint64) {
	inbox := must(must(jetstream.New(p.conn)).Stream(p.world.ctx, "SPOOL_INBOX"))
	for _, count := range must(inbox.Info(p.world.ctx, jetstream.WithSubjectFilter("spool.timer.>"))).State.Subjects {
		n += count
	}
	return n
}

// atRestWith returns once the session has no owner and no command, and its tree has so many waits.
func (p *process) atRestWith(id events.SessionID, waits int) (open []projections.Wait) {
	p.world.t.Helper()
	p.world.eventually("a session at rest", func() bool {
		state := must(p.Session(id).State(p.world.ctx))
		open = state.Waits()
		return len(open) == waits && !state.Owned && !state.Busy()
	})
	p.inboxEmpties(id)
	return open
}

func toolOutputs(log []events.Event) (all []events.Text) {
	for _, receipt := range payloads[events.ToolFinished](log) {
		all = append(all, receipt.Output)
	}
	return all
}

func matches[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestReadsThatWaitTogetherEachGetTheirOwnWake(t *testing.T) {
	t.Parallel()
	w := newWorld(t, turns(calls("slow", "read", "quick", "once")),
		waitingTool("slow", tools.Read, inAWhile(100*time.Millisecond)), waitingTool("quick", tools.Read, inAWhile(0)),
		waitingTool("once", tools.Once, inAWhile(0)), tool("read", tools.Read, func(context.Context, tools.Call) (string, error) { return "read", nil }))
	p := w.start(w.data)
	equal(t, "result", p.run("s", auto).Result, "done")
	matches(t, "outputs", toolOutputs(p.log("s")), []events.Text{"read", "timed out: true", "timed out: true", "timed out: true"})
}

func TestAWaitHoldsNoSlotAndACancelTakesBackItsTimer(t *testing.T) {
	t.Parallel()
	w := newWorld(t, turns(calls("nap", "nap")), waitingTool("nap", tools.Once, inAWhile(time.Hour)))
	p := w.start(w.data)
	p.serve(runners.ServeOptions{Slots: 1})
	for _, id := range []events.SessionID{"a", "b"} {
		p.submit(id)
		equal(t, "kind", p.atRestWith(id, 1)[0].Kind, events.WaitTimer)
		equal(t, "status", must(p.Session(id).Summary(w.ctx)).Status, events.StatusRunning)
	}
	equal(t, "timers", p.timers(), 2)
	cancel := must(p.Session("a").Cancel(w.ctx, client.Options{}))
	equal(t, "status", must(p.Session("a").Wait(w.ctx, cancel, client.Observer{})).Status, events.StatusCancelled)
	equal(t, "outcomes", outcomes(p.log("a")), "[interrupted skipped]")
	equal(t, "timers", p.timers(), 1)
}

func TestAWaitThatIsNotValidFailsOnlyItsCall(t *testing.T) {
	t.Parallel()
	returning := func(name string, wait tools.Wait) tools.Tool {
		return waitingTool(name, tools.Once, func() tools.Wait { return wait })
	}
	w := newWorld(t, turns(calls("empty", "both", "far")), returning("empty", tools.Wait{}),
		returning("both", tools.Wait{Signal: "s", Question: "q"}), returning("far", tools.Wait{Until: time.Now().AddDate(11, 0, 0)}))
	p := w.start(w.data)
	equal(t, "result", p.run("s", auto).Result, "done")
	matches(t, "outputs", toolOutputs(p.log("s")), []events.Text{
		"Error: the wait would never end: give it a time, a signal or a question",
		"Error: a wait is for a signal or for an answer: leave out one of them",
		"Error: a wait can last at most 10 years; give an earlier time",
	})
}
