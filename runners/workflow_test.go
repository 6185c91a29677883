package runners_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
	"github.com/spool-runtime/spool/runners/model/scripted"
	"github.com/spool-runtime/spool/runners/tools"
)

// killAt makes a process die at its nth commit, just before or just after that is sent.
func (p *process) killAt(n int64, sent bool) {
	var commits atomic.Int64
	p.onCommit.Store(new(func() (send, die bool) {
		die = commits.Add(1) == n
		return !die || sent, die
	}))
}

// askedOnce fails if a request was made for a turn whose reply was in the log, or if two children had one prompt.
func (p *process) askedOnce(root events.SessionID, agents int) {
	t, prompts := p.world.t, map[events.Text]bool{}
	t.Helper()
	for _, id := range p.tree(root) {
		replied := false
		for _, e := range p.log(id) {
			switch data := e.Data.(type) {
			case events.UserMessage:
				if prompts[data.Text] {
					t.Errorf("%q was asked of two agents", data.Text)
				}
				prompts[data.Text] = true
			case events.AssistantMessage:
				replied = true
			case events.ModelRequested:
				if replied {
					t.Errorf("%s was asked again after its answer", id)
				}
			}
		}
	}
	equal(t, "agents", len(prompts), agents)
}

func TestLong_APipelineKilledAtFiftyPointsGivesOneResult(t *testing.T) {
	t.Parallel()
	const body = `
		const stage = (name) => (last, item) => agent(args.run + name + item + last)
		log(String(Math.random() + Date.now()))
		return pipeline([1, 2, 3], stage('a'), stage('b'))`
	var mu sync.Mutex
	pace, points := rand.New(rand.NewPCG(1, 1)), rand.New(rand.NewPCG(2, 2))
	w := newWorld(t, func(req scripted.Request) scripted.Reply {
		mu.Lock()
		pause := time.Duration(pace.IntN(30)) * time.Millisecond
		mu.Unlock()
		time.Sleep(pause)
		return scripted.Reply{Text: strings.ToUpper(strings.TrimLeft(req.Last().Content, "0123456789"))}
	})
	orders := map[string]bool{}
	for kills, run := 0, 0; kills < 50; run++ {
		id, script := events.SessionID(fmt.Sprint("w", run)), flow(body)
		script.Args = events.JSON(fmt.Sprintf(`{"run": "%d"}`, run))
		// Each run is killed again and again, until one life gets it to its end.
		for life := 0; ; life++ {
			p := w.start(w.data)
			p.killAt(2+points.Int64N(12), points.IntN(2) == 0)
			summary, err := p.Session(id).Summary(w.ctx)
			if life == 0 {
				summary, err = p.RunWorkflow(w.ctx, script, runners.Task{Session: id, Settings: auto})
			} else if err == nil {
				summary, err = p.Resume(w.ctx, runners.Task{Session: id})
			}
			p.stop()
			if p.crashed.Load() {
				kills++
				continue
			}
			gives(t, must(summary, err), `["B1A11","B2A22","B3A33"]`)
			break
		}
		p := w.start(w.data)
		p.askedOnce(id, 6)
		equal(t, "lines", len(payloads[events.WorkflowLogged](p.log(id))), 1)
		var order []int
		for _, result := range payloads[events.WorkflowReturned](p.log(id)) {
			order = append(order, result.Call)
		}
		orders[fmt.Sprint(order)] = true
		p.stop()
	}
	if len(orders) < 2 {
		t.Errorf("the stages always ended in one order: %v", orders)
	}
}

func TestLong_OfAHundredAgentsOnlyTheUnfinishedGoOn(t *testing.T) {
	t.Parallel()
	var victim atomic.Pointer[process]
	w := newWorld(t, func(req scripted.Request) scripted.Reply {
		if p := victim.Load(); req.Last().Content == "n95" && victim.CompareAndSwap(p, nil) && p != nil {
			p.crash()
		}
		return obeying(req)
	})
	p := w.start(w.data)
	victim.Store(p)
	script := flow(`const all = await parallel([...Array(100).keys()].map((i) => () => agent(i == 7 ? 'fail' : 'n' + i)))
		return [all.filter(Boolean).length, all[7], all[99]]`)
	if _, err := p.RunWorkflow(w.ctx, script, runners.Task{Session: "w", Settings: auto}); err == nil {
		t.Fatal("the runner survived")
	}
	p.stop()
	p = w.start(w.data)
	gives(t, must(p.Resume(w.ctx, runners.Task{Session: "w"})), `[99,null,"N99"]`)
	p.askedOnce("w", 100)
	if n := len(w.asked()); n > 100+events.DefaultConcurrency {
		t.Errorf("there were %d requests", n)
	}
}

func TestLong_NestedWorkflows(t *testing.T) {
	t.Parallel()
	w, dir := newWorld(t, obeying), t.TempDir()
	put(dir, ".spool/workflows/deep.js", flow(`
		if (args == 0) return parallel([() => agent('x'), () => agent('y')])
		return [await agent('n' + args), await workflow(args % 2 ? 'deep' : {scriptPath: 'deep.js'}, args - 1)]`).Source)
	p := w.start(w.data)
	p.serve(runners.ServeOptions{Slots: 1})
	run := func(id events.SessionID, body string) {
		must(p.SubmitWorkflow(w.ctx, flow(body), runners.Task{Session: id, Dir: dir, Settings: auto}, ""))
	}
	run("three", "return workflow('deep', 2)")
	gives(t, p.wait("three"), `["N2",["N1",["X","Y"]]]`)
	run("nine", "return workflow('deep', 8)")
	fails(t, p.wait("nine"), events.CodeNotResolved, "at most 8 deep")
	equal(t, "sessions, with 8 nested", len(p.tree("nine")), 1+2*8)
	run("absent", "return parallel([() => workflow('nowhere')])")
	fails(t, p.wait("absent"), events.CodeNotResolved, "nowhere")
	run("nobody", "return pipeline([1], () => agent('x', {agentType: 'nobody'}))")
	fails(t, p.wait("nobody"), events.CodeNotResolved, "nobody")
}

func TestChildrenSpreadOverRunners(t *testing.T) {
	t.Parallel()
	g := newGate()
	w := newWorld(t, obeying, g.tool(tools.Read))
	for range 3 {
		w.start("").serve(runners.ServeOptions{Slots: 1})
	}
	p := w.start("")
	must(p.SubmitWorkflow(w.ctx, flow("return parallel([1, 2, 3, 4].map(() => () => agent("+js(toolCall("gate"))+")))"), runners.Task{Session: "w", Settings: auto}, ""))
	for range 3 {
		<-g.entered
	}
	close(g.open)
	gives(t, p.wait("w"), `["through","through","through","through"]`)
	owners := map[events.RunnerID]bool{}
	for _, id := range p.children("w") {
		owners[payloads[events.SessionClaimed](p.log(id))[0].Runner] = true
	}
	equal(t, "runners", len(owners), 3)
}

func TestABudgetHoldsAcrossSixteenChildren(t *testing.T) {
	t.Parallel()
	// No agent ever stops by itself.
	w, dir := newWorld(t, func(scripted.Request) scripted.Reply { return calls("noop") }, tool("noop", tools.Read, func(context.Context, tools.Call) (string, error) { return "", nil })), t.TempDir()
	const spend = "return parallel([...Array(args).keys()].map((i) => () => agent('go' + i)))"
	put(dir, ".spool/workflows/spend.js", flow(spend).Source)
	p := w.start(w.data)
	const budget = 40_000
	for id, script := range map[events.SessionID]runners.Workflow{
		"flat": {Source: flow(spend).Source, Args: "20"}, "nested": flow("return parallel([8, 8].map((n) => () => workflow('spend', n)))"),
	} {
		summary := must(p.RunWorkflow(w.ctx, script, runners.Task{Session: id, Dir: dir, Settings: auto.With(events.Settings{TokenBudget: budget})}))
		fails(t, summary, events.CodeTokenBudget, "budget")
		// The overshoot is at most one generation of each running agent.
		var spent, slack, agents int64
		for _, each := range p.tree(id) {
			var largest int64
			for _, reply := range payloads[events.AssistantMessage](p.log(each)) {
				tokens := reply.Usage.InputTokens + reply.Usage.OutputTokens
				spent, largest = spent+tokens, max(largest, tokens)
			}
			slack, agents = slack+largest, agents+min(largest, 1)
		}
		if spent < budget || spent > budget+slack || agents != 16 || slack > budget/2 {
			t.Errorf("%s: %d agents spent %d tokens of %d, and one generation of each is %d", id, agents, spent, budget, slack)
		}
		equal(t, "the reported spend", summary.Usage.InputTokens+summary.Usage.OutputTokens, spent)
	}
}

func TestLong_WhatAScriptKnowsOfItsLimits(t *testing.T) {
	t.Parallel()
	w := newWorld(t, obeying)
	p := w.start(w.data)
	gives(t, p.flow("none", "await agent('a'); return [budget.total, budget.spent() > 0]"), "[null,true]")
	limited := func(id events.SessionID, limits events.Settings, body string) events.Text {
		return must(p.RunWorkflow(w.ctx, flow(body), runners.Task{Session: id, Settings: auto.With(limits)})).Result
	}
	const catching = "let n = 0; try { for (;;) { await agent('a'); n++ } } catch (e) { return [n, e.message, budget.remaining()] }"
	contains(t, "past the budget", limited("tokens", events.Settings{TokenBudget: 1}, catching), `[1,"`)
	contains(t, "past the agents", limited("agents", events.Settings{MaxChildren: 2}, catching), `[2,"a run may start at most 2 agents`)
	fails(t, p.flow("thousand", "await parallel([...Array(1001).keys()].map(() => () => agent('a')))"), events.CodeTooManyAgents, "1000 agents")
	equal(t, "without a model", must(p.RunWorkflow(w.ctx, flow("return 1"), runners.Task{})).Result, "1")
	fails(t, must(p.RunWorkflow(w.ctx, flow("return agent('a')"), runners.Task{})), events.CodeNotResolved, "--model")
}

func TestLong_AFaultyScriptFailsItsRunAndNoOther(t *testing.T) {
	t.Parallel()
	w := newWorld(t, obeying)
	p := w.start(w.data)
	p.serve(runners.ServeOptions{Slots: 1})
	for id, body := range map[events.SessionID]string{
		"stuck": "\nawait agent('a'); await new Promise(() => {})", "thrown": "agent('a')\nnull.x", "deep": "await agent('a')\nconst f = () => f() + 1; f()",
	} {
		must(p.SubmitWorkflow(w.ctx, flow(body), runners.Task{Session: id, Settings: auto}, ""))
		fails(t, p.wait(id), events.CodeScript, "script:3:")
	}
	for source, place := range map[string]string{flow("\nlet = = 1").Source: "script:3:", "export const meta = {name: 'a' + 1}": "script:1:"} {
		if _, err := p.SubmitWorkflow(w.ctx, runners.Workflow{Source: source}, runners.Task{Settings: auto}, ""); err == nil || !strings.Contains(err.Error(), place) {
			t.Errorf("%q gave %v", source, err)
		}
	}
	p.submit("after")
	gives(t, p.wait("after"), "GO")
}

func TestAnAnswerMustFitItsSchema(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(req scripted.Request) scripted.Reply {
		for _, m := range req.Messages {
			if strings.HasPrefix(m.Content, fmt.Sprint("try", req.Turn)) {
				return scripted.Reply{Text: "Here:\n```json\n{\"n\": 1}\n```"}
			}
		}
		return scripted.Reply{Text: `{"n": "one"}`}
	})
	p := w.start(w.data)
	gives(t, p.flow("w", `const schema = {type: 'object', properties: {n: {type: 'integer'}}, required: ['n']}
		return parallel([1, 4, 5].map((n) => () => agent('try' + n, {schema})))`), `[{"n":1},{"n":1},null]`)
	equal(t, "requests", len(w.asked()), 1+4+4)
}

func TestLong_ResumingReusesWhatStillMatches(t *testing.T) {
	t.Parallel()
	var healed atomic.Bool
	w, dir := newWorld(t, func(req scripted.Request) scripted.Reply {
		if req.Last().Content == "b" && !healed.Load() {
			return scripted.Reply{Status: 400, Text: "not now"}
		}
		return obeying(req)
	}), t.TempDir()
	put(dir, ".spool/workflows/inner.js", flow("return parallel([() => agent('i' + (Math.random() < 2), {label: String(Math.random())}), () => agent('b')])").Source)
	p := w.start(w.data)
	const head = "const first = await pipeline(['a', 'b', 'c'], (x) => agent(x, {label: String(Math.random())}), (x) => x && agent(x + args))\n"
	script := flow(head + "return [first, await workflow('inner'), await agent('d'), await agent('e')]")
	script.Args = "1"
	gives(t, must(p.RunWorkflow(w.ctx, script, runners.Task{Session: "w1", Dir: dir, Settings: auto})), `[["A1",null,"C1"],["ITRUE",null],"D","E"]`)
	again := func(id, old events.SessionID, source, result, asked string, reused int) {
		t.Helper()
		w.mu.Lock()
		w.requests = nil
		w.mu.Unlock()
		summary := must(p.RunWorkflow(w.ctx, runners.Workflow{Source: source, Reuses: old}, runners.Task{Session: id}))
		gives(t, summary, result)
		equal(t, string(id)+" asked", w.prompts(), asked)
		equal(t, string(id)+" reused", summary.Reused, reused)
	}
	again("w2", "w1", "", `[["A1",null,"C1"],["ITRUE",null],"D","E"]`, "b b", 7)
	healed.Store(true)
	// The agent that follows from the healed one is new, so from there on all are live.
	again("w3", "w2", "", `[["A1","B1","C1"],["ITRUE","B"],"D","E"]`, "B1 b b d e itrue", 4)
	again("w4", "w3", "", `[["A1","B1","C1"],["ITRUE","B"],"D","E"]`, "", 10)
	again("w5", "w4", flow(head+"return [await workflow('inner'), await agent('d', {model: undefined}), await agent('x'), await agent('e')]").Source, `[["ITRUE","B"],"D","X","E"]`, "e x", 9)
	if _, err := p.Resume(w.ctx, runners.Task{Session: p.flow("failed", "throw 1").Session}); refusalCode(err) != client.CodeWorkflowEnded {
		t.Errorf("resuming an ended run in place gave %v", err)
	}
}

func TestAStoppedWorkflowKeepsItsFinishedAgents(t *testing.T) {
	t.Parallel()
	g := newGate()
	w := newWorld(t, obeying, g.tool(tools.Read))
	p := w.start(w.data)
	ctx, cancel := context.WithCancel(w.ctx)
	go func() { <-g.entered; cancel() }()
	summary, _ := p.RunWorkflow(ctx, flow("return [await agent('a'), await agent("+js(toolCall("gate"))+")]"), runners.Task{Session: "w", Settings: auto})
	equal(t, "status", summary.Status, events.StatusCancelled)
	equal(t, "statuses", p.statuses("w"), "[cancelled completed cancelled]")
	// A script that returns stops the agents that it has not waited for.
	gives(t, p.flow("race", "return Promise.race([agent("+js(toolCall("gate"))+"), agent('b')])"), `"B"`)
	equal(t, "after a race", p.statuses("race"), "[completed cancelled completed]")
	close(g.open)
	summary = must(p.RunWorkflow(w.ctx, runners.Workflow{Reuses: "w"}, runners.Task{}))
	gives(t, summary, `["A","through"]`)
	equal(t, "reused", summary.Reused, 1)
}

func TestLong_ResumingStopsReusingAtAnUndoneChange(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	p := w.start(w.data)
	script := flow("await agent('before'); await agent(" + js(write("a", "a")) + "); return agent('after')")
	resume := func(old events.SessionID) projections.Summary {
		return must(p.RunWorkflow(w.ctx, runners.Workflow{Reuses: old}, runners.Task{}))
	}
	for _, kind := range []events.WorkspaceKind{events.WorkspaceLocal, events.WorkspacePortable} {
		task := runners.Task{Dir: t.TempDir(), Settings: auto.With(events.Settings{Workspace: kind})}
		first := must(p.RunWorkflow(w.ctx, script, task)).Session
		second := resume(first)
		must(p.Rewind(w.ctx, first, runners.Rewind{Scope: events.ScopeFiles}))
		// The second run has reused the agent, and shares the first one's files only if they are local.
		want := map[events.WorkspaceKind][]int{events.WorkspaceLocal: {3, 1}, events.WorkspacePortable: {3, 3}}[kind]
		if diff := cmp.Diff(want, []int{second.Reused, resume(second.Session).Reused}); diff != "" {
			t.Errorf("agents reused in a %s workspace (-want +got):\n%s", kind, diff)
		}
		if kind == events.WorkspaceLocal {
			must(0, os.Remove(filepath.Join(task.Dir, "a")))
		}
		again := resume(first)
		equal(t, "reused after the undo", again.Reused, 1)
		sameFiles(t, "the files", p.written(again.Session), read(project(t, "printf a > a")))
	}
}
