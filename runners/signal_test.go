package runners_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
	"github.com/spool-runtime/spool/runners/model/scripted"
	"github.com/spool-runtime/spool/runners/tools"
)

// crashAtEveryCommit kills a process just before and just after each commit of a run. It then has check go on with the session in another.
func crashAtEveryCommit(w *world, run func(*process, events.SessionID) error, check func(*process, events.SessionID)) {
	for n := int64(0); ; n++ {
		id, victim := events.SessionID(fmt.Sprint("crash", n)), w.start(w.data)
		var seen atomic.Int64
		victim.onCommit.Store(new(func() (send, die bool) {
			die = seen.Add(1) == 1+n/2
			return !die || n%2 == 1, die
		}))
		err := run(victim, id)
		victim.stop()
		heir := w.start(w.data)
		check(heir, id)
		heir.stop()
		if w.t.Failed() {
			w.t.Fatalf("after crash %d", n)
		}
		if !victim.crashed.Load() {
			must(0, err)
			return
		}
	}
}

// waitingTask makes the calls as an agent that may sleep and wait for signals.
func waitingTask(id events.SessionID, list ...scripted.Call) runners.Task {
	task := taskOf(id, "", list...)
	task.Settings.Tools = "sleep,wait_for_signal,ask_user,agent"
	return task
}

func awaitSignal(name string) scripted.Call { return toolCall("wait_for_signal", "name", name) }

func (p *process) signal(id events.SessionID, name string, payload events.JSON) (client.Delivery, error) {
	return p.Session(id).Signal(p.world.ctx, client.Signal{SignalReceived: events.SignalReceived{Name: name, Payload: payload}}, client.Route{})
}

func TestLong_SleepAndSignalsSurviveACrashAtEveryCommit(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying, tools.Waiting()...)
	signal := client.Signal{SignalReceived: events.SignalReceived{Name: "go", Payload: "7"}, Command: "the-signal"}
	finish := func(p *process, id events.SessionID) error {
		_, err := p.Session(id).Signal(w.ctx, signal, client.Route{})
		if err == nil {
			_, err = p.Resume(w.ctx, runners.Task{Session: id})
		}
		return err
	}
	crashAtEveryCommit(w, func(p *process, id events.SessionID) error {
		task := waitingTask(id, toolCall("sleep", "seconds", 0.1), toolCall("wait_for_signal", "name", "go", "timeout_seconds", 3600))
		if _, err := p.Run(w.ctx, task); err != nil {
			return err
		}
		return finish(p, id)
	}, func(heir *process, id events.SessionID) {
		must(0, finish(heir, id))
		log := heir.log(id)
		equal(t, "status", must(heir.Session(id).Summary(w.ctx)).Status, events.StatusCompleted)
		equal(t, "outcomes", outcomes(log), "[ok ok]")
		equal(t, "the signal", toolOutputs(log)[1], "Signal go came, with the payload: 7")
		equal(t, "signals", len(payloads[events.SignalReceived](log)), 1)
		if slept := payloads[events.ToolFinished](log)[0].Duration; len(payloads[events.WaitEnded](log)) > 0 && slept < 100*time.Millisecond {
			t.Errorf("the sleep took %s", slept)
		}
	})
}

func TestLong_EarlySignalsAreKeptInOrderAndReachChildren(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying, tools.Waiting()...)
	p := w.start(w.data)
	summary := must(p.Run(w.ctx, waitingTask("s", delegate(awaitSignal("first")), awaitSignal("next"), delegate(awaitSignal("next")))))
	equal(t, "status", summary.Status, events.StatusWaiting)
	equal(t, "who waits", summary.Waits[0].Session, p.children("s")[0])
	for n := range events.MaxKeptSignals {
		equal(t, "awaited", must(p.signal("s", "next", events.JSON(fmt.Sprint(n)))).Awaited, false)
	}
	if _, err := p.signal("s", "next", ""); !errors.Is(err, events.ErrInvalid) {
		t.Errorf("a signal over the limit gave %v", err)
	}
	equal(t, "who takes a child's signal", must(p.signal(p.children("s")[0], "first", "")).Session, "s")
	equal(t, "result", must(p.Resume(w.ctx, runners.Task{Session: "s"})).Result,
		"Signal first came, with no payload.|Signal next came, with the payload: 0|Signal next came, with the payload: 1")
}

func TestEarlySignalsReachAChildThatReportsSeveralWaitsAtOnce(t *testing.T) {
	t.Parallel()
	awaiting := func(name string) tools.Tool {
		return waitingTool(name, tools.Read, func() tools.Wait { return tools.Wait{Signal: name} })
	}
	w := newNursery(t, obeying, awaiting("start"), awaiting("a"), awaiting("b"))
	p := w.start(w.data)
	must(p.Run(w.ctx, taskOf("s", "", toolCall("start"), delegate(toolCall("a"), toolCall("b")))))
	for _, name := range []string{"a", "b", "start"} {
		must(p.signal("s", name, ""))
	}
	equal(t, "status", must(p.Resume(w.ctx, runners.Task{Session: "s"})).Status, events.StatusCompleted)
}

func TestAnswersAndSignalsLoseTheSecretsOfTheProjectsFiles(t *testing.T) {
	t.Parallel()
	const secret = "hunter2-0123456789abcdef"
	dir := t.TempDir()
	put(dir, ".mcp.json", `{"mcpServers": {"db": {"command": "db", "env": {"DB_TOKEN": "`+secret+`"}}}}`)
	w := newNursery(t, obeying, tools.Waiting()...)
	p := w.start(w.data)
	task := waitingTask("s", toolCall("ask_user", "question", "Which token?"))
	task.Dir = dir
	must(p.Run(w.ctx, task))
	must(p.signal("s", "token", `"`+secret+`"`))
	must(p.Session("s").Respond(w.ctx, client.Response{Text: secret}, client.Route{}))
	log := p.log("s")
	equal(t, "the answer has it", strings.Contains(string(payloads[events.WaitEnded](log)[0].Answer), secret), false)
	equal(t, "the signal has it", strings.Contains(string(payloads[events.SignalReceived](log)[0].Payload), secret), false)
}

func TestAHookThatIsAddedDuringAWaitChecksTheWokenCall(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying, waitingTool("deploy", tools.Once, func() tools.Wait { return tools.Wait{Signal: "go"} }))
	p := w.start(w.data)
	task := taskOf("s", t.TempDir(), toolCall("deploy"))
	task.Settings.Hooks = []events.Hook{{On: events.OnBeforeTool, Command: "true"}}
	must(p.Run(w.ctx, task))
	denying := events.Settings{Hooks: []events.Hook{{On: events.OnBeforeTool, Command: "exit 2"}}}
	must(0, p.Configure(w.ctx, runners.Task{Session: "s", Settings: denying}))
	must(p.signal("s", "go", ""))
	must(p.Resume(w.ctx, runners.Task{Session: "s"}))
	equal(t, "outcomes", outcomes(p.log("s")), "[refused]")
}

func TestATimeoutThatPassedWithNoRunnerCountsAtTheResume(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying, tools.Waiting()...)
	p := w.start(w.data)
	summary := must(p.Run(w.ctx, waitingTask("s", toolCall("wait_for_signal", "name", "never", "timeout_seconds", 0.2))))
	for _, wait := range summary.Waits {
		time.Sleep(time.Until(wait.Until.Time()))
	}
	equal(t, "result", must(p.Resume(w.ctx, runners.Task{Session: "s"})).Result, "Timed out: no signal never came in 0.2 seconds.")
}

func TestATimerFollowsItsSessionToAnotherPool(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying, tools.Waiting()...)
	p := w.start(w.data)
	must(p.Run(w.ctx, waitingTask("s", toolCall("wait_for_signal", "name", "go", "timeout_seconds", 3600))))
	p.serve(runners.ServeOptions{})
	must(p.Session("s").Resume(w.ctx, client.Options{Pool: events.DefaultPool}))
	p.inboxEmpties("s")
	equal(t, "the timer's pool", must(p.Session("s").State(w.ctx)).Reply.Calls[0].Timer.Pool, events.DefaultPool)
	equal(t, "timers", p.timers(), 1)
	must(p.signal("s", "go", ""))
	equal(t, "status", p.wait("s").Status, events.StatusCompleted)
	equal(t, "timers at the end", p.timers(), 0)
}
