package runners_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

func asking(id events.SessionID, dir string, list ...scripted.Call) runners.Task {
	task := taskOf(id, dir, list...)
	task.Settings.Mode = events.ModeAsk
	return task
}

func answer(to projections.Approval, decision events.Decision, reason events.Text) client.Answer {
	return client.Answer{ApprovalDecided: events.ApprovalDecided{ID: to.ID, Decision: decision, Reason: reason}}
}

func awaited(t *testing.T, summary projections.Summary) projections.Approval {
	t.Helper()
	if summary.Status != events.StatusWaiting || len(summary.Approvals) != 1 {
		t.Fatalf("the session is %s (%v) with %d approvals, and should wait for one", summary.Status, summary.Error, len(summary.Approvals))
	}
	return summary.Approvals[0]
}

func contains(t *testing.T, what string, got events.Text, want string) {
	t.Helper()
	if !strings.Contains(string(got), want) {
		t.Errorf("%s lacks %q: %s", what, want, got)
	}
}

func content(dir, name string) string {
	data, _ := os.ReadFile(filepath.Join(dir, name))
	return string(data)
}

func TestEachAnswerAppliesToItsOwnCallAcrossRestarts(t *testing.T) {
	t.Parallel()
	w, dir := newWorkshop(t), t.TempDir()
	p := w.start(w.data)
	same := shell("echo x >> log")
	summary := must(p.Run(w.ctx, asking("s", dir, same, same, write("a.txt", "new\n"))))
	var asked []projections.Approval
	for _, decision := range []events.Decision{events.Approved, events.Denied, events.Approved} {
		open := awaited(t, summary)
		asked = append(asked, open)
		p.inboxEmpties("s")
		equal(t, "owned while waiting", must(p.Session("s").State(w.ctx)).Owned, false)
		equal(t, "asked again by a resume", awaited(t, must(p.Resume(w.ctx, runners.Task{Session: "s"}))).Seq, open.Seq)
		p.stop()
		p = w.start(w.data)
		must(0, p.Decide(w.ctx, "s", answer(open, decision, "not twice")))
		if err := p.Decide(w.ctx, "s", answer(open, events.Approved, "")); !errors.Is(err, events.ErrInvalid) || !strings.Contains(err.Error(), "already") {
			t.Errorf("a second answer gave %v", err)
		}
		summary = must(p.Resume(w.ctx, runners.Task{Session: "s"}))
	}
	log := p.log("s")
	equal(t, "status", summary.Status, events.StatusCompleted)
	equal(t, "outcomes", outcomes(log), "[ok refused ok]")
	equal(t, "files", content(dir, "log")+content(dir, "a.txt"), "x\nnew\n")
	equal(t, "questions", len(payloads[events.ApprovalRequested](log)), 3)
	equal(t, "rule", payloads[events.ToolStarted](log)[0].Rule, events.Text("approval "+asked[0].ID))
	contains(t, "the denial", payloads[events.ToolFinished](log)[1].Output, "not twice")
	contains(t, "the diff", asked[2].Diff.Files[0].Patch, "+new")
	if err := p.Decide(w.ctx, "s", client.Answer{ApprovalDecided: events.ApprovalDecided{ID: "nope", Decision: events.Denied}}); !errors.Is(err, client.ErrNotAwaited) {
		t.Errorf("an unknown answer gave %v", err)
	}
}

func TestOfAnswersThatCrossOneCounts(t *testing.T) {
	t.Parallel()
	w, dir := newWorkshop(t), t.TempDir()
	p := w.start(w.data)
	p.serve(runners.ServeOptions{})
	must(p.Submit(w.ctx, asking("s", dir, write("a", "x")), ""))
	open := awaited(t, p.wait("s"))
	var mu sync.Mutex
	var counted []events.Decision
	var all sync.WaitGroup
	for _, decision := range []events.Decision{events.Approved, events.Denied, events.Approved, events.Denied} {
		other := w.start("")
		all.Go(func() {
			err := other.Decide(w.ctx, "s", answer(open, decision, ""))
			mu.Lock()
			defer mu.Unlock()
			if err == nil {
				counted = append(counted, decision)
			} else if !errors.Is(err, client.ErrNotAwaited) {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if len(counted) != 1 {
		t.Fatalf("%v were accepted", counted)
	}
	equal(t, "status", p.wait("s").Status, events.StatusCompleted)
	equal(t, "written", content(dir, "a") == "x", counted[0] == events.Approved)
}

func TestAWaitingSession(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	p := w.start(w.data)
	resume := func(id events.SessionID, change events.Settings) {
		must(p.Resume(w.ctx, runners.Task{Session: id, Settings: change}))
	}
	for id, c := range map[events.SessionID]struct {
		then     func(events.SessionID, projections.Approval)
		outcomes string
		status   events.Status
	}{
		"cancelled": {func(id events.SessionID, _ projections.Approval) {
			must(p.Session(id).Cancel(w.ctx, client.Options{}))
			must(0, p.Settle(w.ctx, id))
		}, "[skipped]", events.StatusCancelled},
		"raised": {func(id events.SessionID, _ projections.Approval) {
			resume(id, events.Settings{Mode: events.ModeEdits})
		}, "[ok]", events.StatusCompleted},
		"unattended": {func(id events.SessionID, _ projections.Approval) {
			resume(id, events.Settings{Permissions: events.Permissions{OnAsk: events.OnAskDeny}})
		}, "[refused]", events.StatusCompleted},
		"approved-then-denied-by-rule": {func(id events.SessionID, open projections.Approval) {
			must(0, p.Decide(w.ctx, id, answer(open, events.Approved, "")))
			resume(id, events.Settings{Permissions: events.Permissions{Deny: []events.Rule{"Edit(a)"}}})
		}, "[refused]", events.StatusCompleted},
		"steered": {func(id events.SessionID, _ projections.Approval) {
			must(p.Run(w.ctx, runners.Task{Session: id, Prompt: "yes, go ahead"}))
		}, "[]", events.StatusWaiting},
		"rewound": {func(id events.SessionID, _ projections.Approval) {
			if _, err := p.Rewind(w.ctx, id, runners.Rewind{}); err == nil || !strings.Contains(err.Error(), "approval") {
				t.Errorf("a rewind gave %v", err)
			}
		}, "[]", events.StatusWaiting},
		"forked": {func(id events.SessionID, _ projections.Approval) {
			equal(t, "the fork's approvals", len(must(p.Fork(w.ctx, id, runners.Moment{}, runners.Task{})).Approvals), 0)
		}, "[]", events.StatusWaiting},
	} {
		c.then(id, awaited(t, must(p.Run(w.ctx, asking(id, t.TempDir(), write("a", "x"))))))
		equal(t, string(id), outcomes(p.log(id)), c.outcomes)
		equal(t, string(id), must(p.Session(id).Summary(w.ctx)).Status, c.status)
	}
}

func TestAskingInPlace(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	p, other := w.start(w.data), w.start(w.data)
	for id, c := range map[events.SessionID]struct {
		ask       func(context.Context, projections.Approval) (client.Answer, error)
		questions int
		outcomes  string
		status    events.Status
	}{
		"always": {func(_ context.Context, a projections.Approval) (client.Answer, error) {
			yes := answer(a, events.Approved, "")
			yes.Always = a.Always
			return yes, nil
		}, 1, "[ok ok]", events.StatusCompleted},
		"elsewhere": {func(ctx context.Context, a projections.Approval) (client.Answer, error) {
			must(0, other.Decide(w.ctx, a.Session, answer(a, events.Denied, "")))
			<-ctx.Done()
			return client.Answer{}, ctx.Err()
		}, 2, "[refused refused]", events.StatusCompleted},
		"interrupted": {func(context.Context, projections.Approval) (client.Answer, error) {
			return client.Answer{}, context.Canceled
		}, 1, "[skipped skipped]", events.StatusCancelled},
		"left": {func(context.Context, projections.Approval) (client.Answer, error) {
			return client.Answer{}, io.EOF
		}, 1, "[]", events.StatusWaiting},
	} {
		task := asking(id, t.TempDir(), write("a", "1"), write("a", "2"))
		task.Ask = c.ask
		equal(t, string(id), must(p.Run(w.ctx, task)).Status, c.status)
		equal(t, string(id), outcomes(p.log(id)), c.outcomes)
		equal(t, string(id), len(payloads[events.ApprovalRequested](p.log(id))), c.questions)
	}
}

func TestReadsThatAskDoNotRunWithTheirNeighbours(t *testing.T) {
	t.Parallel()
	w, dir := newWorkshop(t), t.TempDir()
	p := w.start(w.data)
	for _, name := range []string{"a", "b", "c"} {
		must(0, os.WriteFile(filepath.Join(dir, name), []byte("text of "+name), 0o644))
	}
	task := taskOf("s", dir, toolCall("read_file", "path", "a"), toolCall("read_file", "path", "b"), toolCall("read_file", "path", "c"))
	task.Settings.Permissions = events.Permissions{Deny: []events.Rule{"Read(b)"}, Ask: []events.Rule{"Read(c)"}}
	equal(t, "asked about", awaited(t, must(p.Run(w.ctx, task))).Call, 2)
	log := p.log("s")
	equal(t, "outcomes", outcomes(log), "[ok refused]")
	equal(t, "rule", payloads[events.ToolFinished](log)[1].Rule, "deny Read(b)")
}
