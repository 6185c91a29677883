package runners_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/model/scripted"
	"github.com/spool-runtime/spool/runners/tools"
)

const crashTurns = 20

// crashReplies mixes every shape of reply. The ids repeat from turn to turn, as in real recordings.
var crashReplies = func() (replies []scripted.Reply) {
	shapes := [][]string{{"once"}, {"read", "read"}, {"once", "once"}, {"again"}, {"read", "once", "missing"}}
	for turn := range crashTurns - 1 {
		replies = append(replies, calls(shapes[turn%len(shapes)]...))
	}
	return replies
}()

// crashRig runs the same session again and again, and kills each run at the nth point of one kind.
type crashRig struct {
	*world
	victim atomic.Pointer[process]
	// effectsLeft counts down the moments before and after each effect.
	effectsLeft atomic.Int64

	effectsMu sync.Mutex
	effects   map[events.OperationID]int
}

func newCrashRig(t *testing.T) *crashRig {
	r := &crashRig{effects: map[events.OperationID]int{}}
	act := func(ctx context.Context, call tools.Call) (string, error) {
		if !r.survives() {
			<-ctx.Done()
			return "", ctx.Err()
		}
		r.effectsMu.Lock()
		r.effects[call.Operation]++
		r.effectsMu.Unlock()
		r.survives()
		return "did " + string(call.Operation), nil
	}
	script := func(req scripted.Request) scripted.Reply {
		r.survives()
		return turns(crashReplies...)(req)
	}
	r.world = newWorld(t, script, tool("once", tools.Once, act), tool("again", tools.Idempotent, act), tool("read", tools.Read, act))
	return r
}

func (r *crashRig) survives() bool {
	if r.effectsLeft.Add(-1) != 0 {
		return true
	}
	r.victim.Load().crash()
	return false
}

// sweep arms the nth crash for n = 1, 2, … until a run gets through, and returns the number of crashes.
func (r *crashRig) sweep(arm func(p *process, n int64)) int {
	for n := int64(1); ; n++ {
		id := events.SessionID(fmt.Sprint("crash", n))
		victim := r.start(r.data)
		r.victim.Store(victim)
		arm(victim, n)
		_, err := victim.Run(r.ctx, runners.Task{Session: id, Prompt: "go", Settings: auto})
		victim.stop()
		if !victim.crashed.Load() {
			return must(int(n-1), err)
		}
		r.check(id)
		if r.t.Failed() {
			r.t.Fatalf("after crash %d", n)
		}
	}
}

func (r *crashRig) check(id events.SessionID) {
	t, heir := r.t, r.start(r.data)
	defer heir.stop()
	// The scripted server refuses a request with an unpaired call, which would fail the run.
	summary := must(heir.Resume(r.ctx, runners.Task{Session: id}))
	equal(t, "status", summary.Status, events.StatusCompleted)
	equal(t, "result", summary.Result, "done")
	equal(t, "turns", summary.Turns, crashTurns)

	log := heir.log(id)
	equal(t, "prompts", len(payloads[events.UserMessage](log)), 1)
	equal(t, "ends", len(payloads[events.RunFinished](log)), 1)
	var receipts, unknown, wantReceipts int
	for _, reply := range crashReplies {
		wantReceipts += len(reply.Calls)
	}
	r.effectsMu.Lock()
	defer r.effectsMu.Unlock()
	for _, e := range log {
		receipt, ok := e.Data.(events.ToolFinished)
		if !ok {
			continue
		}
		receipts++
		operation := id.Operation(e.Run, e.Turn, receipt.Call)
		done := r.effects[operation]
		switch {
		case receipt.Tool == "missing":
			equal(t, "outcome of a tool that does not exist", receipt.Outcome, events.OutcomeError)
		case receipt.Tool == "once" && done > 1:
			t.Errorf("%s happened %d times", operation, done)
		case receipt.Tool == "once" && receipt.Outcome == events.OutcomeUnknown:
			unknown++
		case done == 0 || receipt.Outcome != events.OutcomeOK || receipt.Output != events.Text("did "+operation):
			t.Errorf("%s happened %d times, and its receipt is %+v", operation, done, receipt)
		}
	}
	equal(t, "receipts", receipts, wantReceipts)
	if unknown > 1 {
		t.Errorf("one crash left %d outcomes unknown", unknown)
	}

	must(heir.Resume(r.ctx, runners.Task{Session: id}))
	equal(t, "events after a second resume", len(heir.log(id)), len(log))
}

func TestCrashAtEveryCommit(t *testing.T) {
	t.Parallel()
	for name, send := range map[string]bool{"before": false, "after": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newCrashRig(t)
			crashes := r.sweep(func(p *process, n int64) {
				var seen atomic.Int64
				p.onCommit.Store(new(func() (bool, bool) {
					die := seen.Add(1) == n
					return send || !die, die
				}))
			})
			whole := r.start("")
			whole.run("whole", auto)
			equal(t, "crashes", crashes, len(whole.commits("whole")))
		})
	}
}

func TestLong_CrashAtEveryEffect(t *testing.T) {
	t.Parallel()
	r := newCrashRig(t)
	crashes := r.sweep(func(_ *process, n int64) { r.effectsLeft.Store(n) })
	want := crashTurns
	for _, reply := range crashReplies {
		want += 2 * len(slices.DeleteFunc(slices.Clone(reply.Calls), func(c scripted.Call) bool { return c.Tool == "missing" }))
	}
	equal(t, "crashes", crashes, want)
}

func TestKilledDuringSecondCall(t *testing.T) {
	t.Parallel()
	for _, effect := range []events.Effect{tools.Once, tools.Read} {
		t.Run(string(effect), func(t *testing.T) {
			t.Parallel()
			g := newGate()
			var ran atomic.Int64
			first := tool("a", effect, func(context.Context, tools.Call) (string, error) { return fmt.Sprint("run ", ran.Add(1)), nil })
			// The calls come with no ids, so the ids in the last request are the stored ones.
			w := newWorld(t, turns(scripted.Reply{Calls: []scripted.Call{{Tool: "a"}, {Tool: "gate"}}}), first, g.tool(tools.Once))
			victim := w.start(w.data)
			wait := victim.background(w.ctx, "s")
			<-g.entered
			victim.crash()
			if _, err := wait(); err == nil {
				t.Fatal("the crashed run reports no error")
			}
			victim.stop()

			heir := w.start(w.data)
			equal(t, "status", must(heir.Resume(w.ctx, runners.Task{Session: "s"})).Status, events.StatusCompleted)
			log := heir.log("s")
			equal(t, "outcomes", outcomes(log), "[ok unknown]")
			stored := payloads[events.AssistantMessage](log)[0].Blocks.Calls()
			last := w.asked()[1].Messages
			equal(t, "a's result", last[2].Content, "run 1")
			equal(t, "b's result", last[3].Content[:15], "Outcome unknown")
			equal(t, "ids", last[2].CallID+" "+last[3].CallID, stored[0].ID+" "+stored[1].ID)
			equal(t, "further entries", len(g.entered), 0)
			heir.inboxEmpties("s")
		})
	}
}
