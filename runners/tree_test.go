package runners_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/model/scripted"
	"github.com/spool-runtime/spool/runners/tools"
)

// obeying is a scripted model for trees. It makes the calls that its prompt lists, and then
// answers with their results. Any other prompt it repeats in capitals, except that it fails on "fail".
func obeying(req scripted.Request) scripted.Reply {
	var reply scripted.Reply
	switch last := req.Last(); {
	case last.Role == "tool":
		var results []string
		for i := len(req.Messages) - 1; req.Messages[i].Role == "tool"; i-- {
			results = append(results, req.Messages[i].Content)
		}
		slices.Reverse(results)
		reply.Text = strings.Join(results, "|")
	case last.Content == "fail":
		reply.Status, reply.Text = 400, "refused"
	case json.Unmarshal([]byte(last.Content), &reply.Calls) != nil:
		reply.Text = strings.ToUpper(last.Content)
	}
	return reply
}

func newNursery(t *testing.T, script scripted.Script, more ...tools.Tool) *world {
	w := newWorld(t, script, slices.Concat(tools.Builtin(), more)...)
	w.config.Agents = true
	return w
}

// orders is the prompt that makes an obeying model make these calls.
func orders(list ...scripted.Call) string { return string(must(json.Marshal(list))) }

func delegate(list ...scripted.Call) scripted.Call {
	return toolCall("agent", "prompt", orders(list...))
}

// js is orders as a JavaScript string.
func js(list ...scripted.Call) string { return string(must(json.Marshal(orders(list...)))) }

func flow(body string) runners.Workflow {
	return runners.Workflow{Source: "export const meta = {name: 'test', description: 'a test'}\n" + body}
}

func (p *process) flow(id events.SessionID, body string) projections.Summary {
	return must(p.RunWorkflow(p.world.ctx, flow(body), runners.Task{Session: id, Settings: auto}))
}

func (p *process) children(id events.SessionID) (ids []events.SessionID) {
	for _, started := range payloads[events.ChildStarted](p.log(id)) {
		ids = append(ids, started.Child)
	}
	return ids
}

// tree returns a session and all below it.
func (p *process) tree(id events.SessionID) []events.SessionID {
	all := []events.SessionID{id}
	for _, child := range p.children(id) {
		all = append(all, p.tree(child)...)
	}
	return all
}

func (p *process) statuses(id events.SessionID) string {
	var all []events.Status
	for _, each := range p.tree(id) {
		all = append(all, must(p.Session(each).Summary(p.world.ctx)).Status)
	}
	return fmt.Sprint(all)
}

func gives(t *testing.T, summary projections.Summary, want string) {
	t.Helper()
	if summary.Status != events.StatusCompleted || string(summary.Result) != want {
		t.Fatalf("%s is %s (%v) with the result\n%s\nand should give\n%s", summary.Session, summary.Status, summary.Error, summary.Result, want)
	}
}

func fails(t *testing.T, summary projections.Summary, code events.Code, want string) {
	t.Helper()
	if e := summary.Error; summary.Status != events.StatusFailed || e.Code != code || !strings.Contains(string(e.Message), want) {
		t.Fatalf("%s is %s with %+v, and should fail with %s and %q", summary.Session, summary.Status, e, code, want)
	}
}

// prompts returns the prompts that the model has been sent, in order of their text.
func (w *world) prompts() string {
	var all []string
	for _, req := range w.asked() {
		all = append(all, req.Last().Content)
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}
