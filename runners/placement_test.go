package runners_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
	"github.com/spool-runtime/spool/runners/tools"
)

// hosts returns where the sessions of a tree were claimed.
func (p *process) hosts(root events.SessionID) string {
	all := map[string]bool{}
	for _, id := range p.tree(root) {
		for _, claim := range payloads[events.SessionClaimed](p.log(id)) {
			all[claim.Host] = true
		}
	}
	return fmt.Sprint(all)
}

func TestALocalWorkspaceKeepsItsTreeOnItsHost(t *testing.T) {
	t.Parallel()
	w, dir := newNursery(t, obeying), t.TempDir()
	for _, name := range []string{"other", "another"} {
		w.machine(name).serve(runners.ServeOptions{})
	}
	w.machine("home").serve(runners.ServeOptions{Roles: []events.Kind{events.KindWorkflow}})
	p := w.machine("home")
	must(p.Submit(w.ctx, taskOf("s", dir, delegate(write("a", "x")), delegate(), delegate()), ""))
	w.eventually("the prompt to be recorded", func() bool { return len(p.log("s")) > 0 })
	p.serve(runners.ServeOptions{})
	equal(t, "status", p.wait("s").Status, events.StatusCompleted)
	equal(t, "hosts", p.hosts("s"), "map[home:true]")
	runners := map[events.RunnerID]bool{}
	for _, id := range p.tree("s") {
		runners[payloads[events.SessionClaimed](p.log(id))[0].Runner] = true
	}
	equal(t, "runners with the role", len(runners), 1)
}

func TestARunnerLeavesWhatItCannotRunToAnother(t *testing.T) {
	t.Parallel()
	special := tool("special", tools.Once, func(context.Context, tools.Call) (string, error) { return "done", nil })
	for lack, strip := range map[string]func(*world){
		"the model nowhere/other": func(w *world) { w.models = nil },
		`the tool "special"`:      func(w *world) { w.tools = nil },
	} {
		w := newWorld(t, obeying, special)
		w.models["nowhere/other"] = w.models[scriptedModel]
		fit := w.machine("fit")
		strip(w)
		w.machine("unfit").serve(runners.ServeOptions{})
		task := taskOf("s", "", toolCall("special"))
		task.Settings.Model, task.Settings.Tools = "nowhere/other", "special"
		session := must(fit.Submit(w.ctx, task, ""))
		w.eventually("a reason", func() bool { return must(session.Summary(w.ctx)).Lack != "" })
		contains(t, "the reason", must(session.Summary(w.ctx)).Lack, lack)
		fit.serve(runners.ServeOptions{})
		summary := fit.wait("s")
		gives(t, summary, "done")
		equal(t, "afterwards", fmt.Sprint(summary.Lack, len(payloads[events.SessionPassed](fit.log("s"))), fit.hosts("s")), "1map[fit:true]")
	}
}

func TestARepeatWithAnIdempotencyKeySendsNothingNew(t *testing.T) {
	t.Parallel()
	w := newWorld(t, obeying)
	p := w.start(w.data)
	task := runners.Task{Prompt: "a", Settings: auto, IdempotencyKey: "job 7", Labels: []events.Label{{Key: "team", Value: "web"}}}
	first := must(p.Run(w.ctx, task))
	gives(t, must(p.Run(w.ctx, task)), "A")
	equal(t, "a detached repeat", must(p.Submit(w.ctx, task, "")).ID(), first.Session)
	task.Session, task.Prompt, task.IdempotencyKey = first.Session, "b", "job 8"
	for range 2 {
		gives(t, must(p.Run(w.ctx, task)), "B")
		gives(t, must(p.RunWorkflow(w.ctx, flow("return agent('c')"), runners.Task{Settings: auto, IdempotencyKey: "job 9"})), `"C"`)
	}
	equal(t, "prompts", w.prompts(), "a b c")
	equal(t, "labels", fmt.Sprint(first.Labels), "map[team:web]")
}

func TestLaunchesAtOneMomentJoinOneSession(t *testing.T) {
	t.Parallel()
	g := newGate()
	where := tool("where", tools.Read, func(_ context.Context, call tools.Call) (string, error) { return call.Workspace, nil })
	w, dir := newNursery(t, obeying, g.tool(tools.Read), where), t.TempDir()
	put(dir, ".spool/agents/reader.md", "---\ntools: gate, where, read_file\nworkspace: portable\nworkspace_sharing: shareable\n---\nRead.")
	put(dir, ".spool/agents/other.md", "---\ntools: gate, where, read_file\nworkspace: portable\nworkspace_sharing: shareable\n---\nRead more.")
	p := w.machine("client")
	launch := func(id events.SessionID, slug string, change events.Settings) error {
		task := taskOf(id, dir, toolCall("gate"), toolCall("where"))
		settings, _ := must2(runners.Agent(task, slug))
		task.Settings = task.Settings.With(settings).With(change)
		_, err := p.Submit(w.ctx, task, "")
		return err
	}
	threads := []events.SessionID{"a", "b", "c", "d", "e", "f"}
	for _, id := range threads {
		must(0, launch(id, "reader", events.Settings{}))
	}
	must(0, launch("bundle", "other", events.Settings{}))
	must(0, launch("alone", "reader", events.Settings{Sharing: events.Isolated}))
	for _, name := range []string{"one", "two", "three"} {
		w.machine(name).serve(runners.ServeOptions{})
	}
	for range len(threads) + 2 {
		<-g.entered
	}
	close(g.open)
	places, leaders := map[events.Text]int{}, map[events.SessionID]int{}
	for _, id := range append(threads, "bundle", "alone") {
		summary := p.wait(id)
		places[summary.Result]++
		leaders[summary.Thread]++
	}
	equal(t, "workspaces", len(places), 3)
	equal(t, "sessions that joined none", leaders[""], 3)
	equal(t, "sessions that were joined", len(leaders)-1, 1)
	equal(t, "placements", len(payloads[events.SessionPlaced](p.log("a")))+len(payloads[events.SessionPlaced](p.log("alone"))), 1)
	equal(t, "the default", payloads[events.SessionStarted](p.log("alone"))[0].Sharing, events.Isolated)
	if err := launch("writer", "reader", events.Settings{Tools: "read_file,edit_file"}); err == nil || !strings.Contains(err.Error(), "edit_file") {
		t.Errorf("a shareable agent that edits gave %v", err)
	}
}

func TestThreadsOutliveTheErasureOfTheSessionThatTheyJoined(t *testing.T) {
	t.Parallel()
	first, second := newGate(), newGate()
	w, dir := newNursery(t, obeying, tool("gate", tools.Read, func(ctx context.Context, call tools.Call) (string, error) {
		g := map[events.SessionID]*gate{"first": first, "second": second}[call.Session]
		g.entered <- none{}
		select {
		case <-g.open:
		case <-ctx.Done():
		}
		return "", ctx.Err()
	})), t.TempDir()
	put(dir, "a", "kept")
	put(dir, ".spool/agents/reader.md", "---\ntools: gate, read_file\nworkspace: portable\nworkspace_sharing: shareable\n---\nRead.")
	p := w.start(w.data)
	p.serve(runners.ServeOptions{})
	submit := func(id events.SessionID, g *gate) {
		task := taskOf(id, dir, toolCall("gate"))
		settings, _ := must2(runners.Agent(task, "reader"))
		task.Settings = task.Settings.With(settings)
		must(p.Submit(w.ctx, task, ""))
		<-g.entered
	}
	submit("first", first)
	submit("second", second)
	close(first.open)
	equal(t, "joined", must(p.Session("second").Summary(w.ctx)).Thread, "first")
	p.wait("first")
	p.inboxEmpties("first")
	must(p.Erase(w.ctx, "first", runners.EraseOptions{}))
	equal(t, "copies", len(filesHolding(filepath.Join(w.data, "portable"), "kept")) > 0, true)
	close(second.open)
	p.wait("second")
}

func TestAThreadCanBeCancelledDuringTheSetupOfAnother(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	p, task := w.machine("one"), portable("a", t.TempDir())
	task.Settings.Setup, task.Settings.Tools, task.Settings.Sharing = ": > begun; sleep 600", "read_file", events.Shareable
	p.serve(runners.ServeOptions{})
	must(p.Submit(w.ctx, task, ""))
	w.eventually("the setup", func() bool {
		return len(must(filepath.Glob(filepath.Join(w.data, "one/portable/*/*/*/work/begun")))) > 0
	})
	task.Session = "b"
	thread := must(p.Submit(w.ctx, task, ""))
	w.eventually("the thread to join", func() bool { return len(payloads[events.SessionPlaced](p.log("b"))) > 0 })
	must(thread.Cancel(w.ctx, client.Options{}))
	equal(t, "status", p.wait("b").Status, events.StatusCancelled)
}
