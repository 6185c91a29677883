package runners_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

// doomed starts a process that dies at its nth moment: before an append, after one, or before a file operation.
func (w *world) doomed(n int64) *process {
	p := w.start(w.data)
	var moments atomic.Int64
	p.onCommit.Store(new(func() (send, die bool) {
		after := moments.Add(2)
		return after-1 != n, after-1 == n || after == n
	}))
	p.OnFileOperation(func(string) error {
		if moments.Add(1) == n {
			p.crash()
			panic("killed")
		}
		return nil
	})
	return p
}

// crashes runs act in processes that die one moment later each time, until one
// gets through. Each death is followed by repairs that die too.
func crashes(w *world, repair func(*process, events.SessionID) error, setup func(id events.SessionID) (act func(*process), check func(*process))) (deaths, repairsCut int) {
	for n := int64(1); ; n++ {
		id := events.SessionID(fmt.Sprint("s", n))
		act, check := setup(id)
		victim := w.doomed(n)
		act(victim)
		victim.stop()
		if !victim.crashed.Load() {
			return int(n - 1), repairsCut
		}
		// Every repair but the last dies, each one moment later than the one before.
		for m := int64(1); ; m++ {
			heir := w.doomed(m)
			err := repair(heir, id)
			heir.stop()
			if !heir.crashed.Load() {
				must(0, err)
				break
			}
			repairsCut++
		}
		witness := w.start(w.data)
		check(witness)
		witness.stop()
		if w.t.Failed() {
			w.t.Fatalf("after crash %d", n)
		}
	}
}

const crashProject = "mkdir d; echo old > a; echo old > d/b; chmod 750 d/b; ln -s a link"

var threeFiles = toolCall("many", "files", map[string]string{"link": "new", "d/b": "new", "e/f/c": "new"})

func TestLong_ACrashLeavesAllOfAChangeOrNone(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	whole := project(t, crashProject)
	none := read(whole)
	w.start(w.data).do("whole", whole, threeFiles)
	all, seen := read(whole), map[events.Outcome]int{}
	resume := func(p *process, id events.SessionID) error {
		_, err := p.Resume(w.ctx, runners.Task{Session: id})
		return err
	}
	deaths, repairsCut := crashes(w, resume, func(id events.SessionID) (act, check func(*process)) {
		dir := project(t, crashProject)
		return func(p *process) { _, _ = p.Run(w.ctx, taskOf(id, dir, threeFiles)) }, func(p *process) {
			receipts := payloads[events.ToolFinished](p.log(id))
			equal(t, "receipts", len(receipts), 1)
			seen[receipts[0].Outcome]++
			if receipts[0].Outcome == events.OutcomeOK {
				sameTree(t, "the model was told ok", dir, all)
			} else {
				sameTree(t, "the model was told "+string(receipts[0].Output), dir, none)
				equal(t, "it is told so", strings.Contains(string(receipts[0].Output), "did not happen"), true)
			}
		}
	})
	t.Logf("%d crashes, %d more during repairs: %v", deaths, repairsCut, seen)
	if seen[events.OutcomeOK] < 2 || seen[events.OutcomeSkipped] < 10 || len(seen) != 2 {
		t.Errorf("the outcomes were %v", seen)
	}
}

func TestLong_ACrashLeavesAllOfARewindOrNone(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	w.config.NoSandbox = true // it would take most of the time
	seen := map[bool]int{}
	settle := func(p *process, id events.SessionID) error { return p.Settle(w.ctx, id) }
	deaths, repairsCut := crashes(w, settle, func(id events.SessionID) (act, check func(*process)) {
		dir := project(t, crashProject)
		start := read(dir)
		p := w.start(w.data)
		defer p.stop()
		to := p.do(id, dir, shell("rm -r d link; echo new > a; echo file > d; mkdir link; echo new > link/c"))
		end, said := read(dir), p.said(id)
		return func(p *process) { _, _ = p.Rewind(w.ctx, id, runners.Rewind{To: to}) }, func(p *process) {
			applied := len(payloads[events.RewindApplied](p.log(id))) == 1
			seen[applied]++
			sameTree(t, fmt.Sprint("applied: ", applied), dir, map[bool]files{true: start, false: end}[applied])
			equal(t, "the conversation is in step", p.said(id) != said, applied)
			if !applied {
				must(p.Rewind(w.ctx, id, runners.Rewind{To: to}))
				sameTree(t, "at the second try", dir, start)
			}
		}
	})
	t.Logf("%d crashes, %d more during repairs: %v", deaths, repairsCut, seen)
	if seen[true] < 1 || seen[false] < 10 {
		t.Errorf("applied or not: %v", seen)
	}
}

func TestLong_AFullDiskLeavesTheWorkspaceUnchanged(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	p := w.start(w.data)
	for n := int64(1); ; n++ {
		id, dir := events.SessionID(fmt.Sprint("s", n)), project(t, crashProject)
		before := read(dir)
		var operations atomic.Int64
		p.OnFileOperation(func(string) error {
			if operations.Add(1) == n {
				return syscall.ENOSPC
			}
			return nil
		})
		p.do(id, dir, threeFiles)
		receipt := payloads[events.ToolFinished](p.log(id))[0]
		if operations.Load() < n {
			equal(t, "operations", n > 10, true)
			return
		}
		sameTree(t, string(receipt.Output), dir, before)
		if receipt.Outcome != events.OutcomeError || !strings.Contains(string(receipt.Output), "nothing was changed") {
			t.Fatalf("at operation %d: %+v", n, receipt)
		}
	}
}

// crashMidChange runs threeFiles as session "s", and dies at the first file operation at which due holds.
func (w *world) crashMidChange(dir string, due func() bool) {
	victim := w.start(w.data)
	victim.OnFileOperation(func(string) error {
		if due() {
			victim.crash()
			panic("killed")
		}
		return nil
	})
	if _, err := victim.Run(w.ctx, taskOf("s", dir, threeFiles)); err == nil {
		w.t.Fatal("the run did not reach its crash")
	}
	victim.stop()
}

func TestARepairSparesWhatTheUserDidMeanwhile(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	dir := project(t, crashProject)
	want := read(dir)
	w.crashMidChange(dir, func() bool { return read(dir)["e/f/c"] != "" && read(dir)["a"] != want["a"] })
	sh(dir, "echo mine > a")
	want["a"] = read(dir)["a"]

	p := w.start(w.data)
	_, err := p.Preview(w.ctx, "s", runners.Rewind{To: "c1"})
	equal(t, "a rewind meanwhile", codeOf(err), events.CodeOutcomeUnknown)
	// A cancel settles the checkpoint too, with no runner about.
	must(p.Session("s").Cancel(w.ctx, client.Options{}))
	must(0, p.Settle(w.ctx, "s"))
	sameTree(t, "after the repair", dir, want)
	equal(t, "left", fmt.Sprint(payloads[events.CheckpointFailed](p.log("s"))[0].Left), "[a]")
}

func TestAShellCallThatACrashCutsCanBeRewound(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	dir := project(t, crashProject)
	start := read(dir)
	victim := w.start(w.data)
	ctx, stop := context.WithCancel(w.ctx)
	defer stop()
	go func() {
		w.eventually("the command", appears(dir, "begun"))
		victim.crash()
	}()
	if _, err := victim.Run(ctx, taskOf("s", dir, shell("echo new > a; rm d/b; touch begun; sleep 60"))); err == nil {
		t.Fatal("the run did not reach its crash")
	}
	victim.stop()
	cut := read(dir)

	p := w.start(w.data)
	must(p.Resume(w.ctx, runners.Task{Session: "s"}))
	equal(t, "outcomes", outcomes(p.log("s")), "[unknown]")
	equal(t, "its changes stay", maps.Equal(read(dir), cut), true)
	must(p.Rewind(w.ctx, "s", runners.Rewind{}))
	sameTree(t, "after the rewind", dir, start)
}

func codeOf(err error) events.Code {
	if failure, ok := errors.AsType[*events.Failure](err); ok {
		return failure.Code
	}
	return events.Code(fmt.Sprint(err))
}
