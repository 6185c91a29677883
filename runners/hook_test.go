package runners_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
)

func everyHook() (hooks []events.Hook) {
	for _, on := range []events.Occasion{events.OnSessionStart, events.OnBeforeTool, events.OnAfterTool, events.OnBeforeCompaction, events.OnRunEnd} {
		hooks = append(hooks, events.Hook{On: on, Command: fmt.Sprintf("cat > %s.json; echo %[1]s >> hooks", on)})
	}
	return hooks
}

func TestHooksRunOnTheirOccasions(t *testing.T) {
	t.Parallel()
	w, dir := newWorkshop(t), t.TempDir()
	p := w.start(w.data)
	task := taskOf("s", dir, shell("true && echo ran"))
	task.Settings.Hooks = everyHook()
	must(p.Run(w.ctx, task))
	must(p.Compact(w.ctx, runners.Task{Session: "s"}))
	must(p.Run(w.ctx, runners.Task{Session: "s", Prompt: "again"}))
	equal(t, "hooks", strings.Join(strings.Fields(content(dir, "hooks")), " "), "session_start before_tool after_tool run_end before_compaction run_end")
	contains(t, "before", events.Text(content(dir, "before_tool.json")), `"tool":"shell","arguments":{"command":"true \u0026\u0026 echo ran"}`)
	contains(t, "after", events.Text(content(dir, "after_tool.json")), `"outcome":"ok","output":"ran\n"`)
	contains(t, "end", events.Text(content(dir, "run_end.json")), `"status":"completed","result":"done"`)
}

func TestAHookBeforeAToolFailsClosed(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	p := w.start(w.data)
	for i, c := range []struct {
		hook          events.Hook
		outcome, says string
	}{
		{events.Hook{Command: "echo not on Fridays >&2; exit 2"}, "[refused]", "not on Fridays"},
		{events.Hook{Command: "sleep 600", Timeout: 50 * time.Millisecond}, "[refused]", "stopped after 50ms"},
		{events.Hook{Command: "./no-such-check"}, "[refused]", "no-such-check"},
		{events.Hook{Command: "exit 1"}, "[ok]", "Created"},
		{events.Hook{Command: "exit 2", Tools: "shell"}, "[ok]", "Created"},
	} {
		id, dir := events.SessionID(fmt.Sprint("s", i)), t.TempDir()
		task := taskOf(id, dir, write("a", "x"))
		c.hook.On = events.OnBeforeTool
		task.Settings.Hooks = []events.Hook{c.hook}
		must(p.Run(w.ctx, task))
		equal(t, c.hook.Command, outcomes(p.log(id)), c.outcome)
		equal(t, c.hook.Command, content(dir, "a") == "x", c.outcome == "[ok]")
		contains(t, c.hook.Command, payloads[events.ToolFinished](p.log(id))[0].Output, c.says)
	}
}

func TestWhatAHookChangesAfterAToolIsRewoundWithIt(t *testing.T) {
	t.Parallel()
	w, dir := newWorkshop(t), t.TempDir()
	p := w.start(w.data)
	task := taskOf("s", dir, write("a", "x\n"))
	task.Settings.Hooks = []events.Hook{{On: events.OnAfterTool, Command: "echo formatted >> a; touch b; echo tidied"}}
	must(p.Run(w.ctx, task))
	equal(t, "a", content(dir, "a"), "x\nformatted\n")
	contains(t, "the receipt", payloads[events.ToolFinished](p.log("s"))[0].Output, "tidied")
	equal(t, "paths", fmt.Sprint(must(p.Checkpoints(w.ctx, "s"))[0].Paths), "[a b]")
	must(p.Rewind(w.ctx, "s", runners.Rewind{}))
	equal(t, "left", read(dir).String(), "")
}

func TestLong_NoHookRunsTwiceWhereverTheRunnerDies(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	for n, crashed := int32(1), true; crashed; n++ {
		id, dir := events.SessionID(fmt.Sprint("s", n)), t.TempDir()
		task := taskOf(id, dir, shell("echo call >> hooks"))
		task.Settings.Hooks = everyHook()
		p := w.start(w.data)
		var commits atomic.Int32
		p.onCommit.Store(new(func() (send, die bool) {
			last := commits.Add(1) == n
			return !last, last
		}))
		_, _ = p.Run(w.ctx, task)
		crashed = p.crashed.Load()
		p.stop()
		p = w.start(w.data)
		equal(t, "status", must(p.Resume(w.ctx, runners.Task{Session: id})).Status, events.StatusCompleted)
		ran := content(dir, "hooks")
		for _, word := range []string{"session_start", "before_tool", "call", "after_tool", "run_end"} {
			if count := strings.Count(ran, word); count > 1 || count == 0 && !crashed {
				t.Errorf("after a crash at commit %d, %s ran %d times", n, word, count)
			}
		}
		for _, end := range payloads[events.HookFinished](p.log(id)) {
			if end.Cut && end.On == events.OnBeforeTool && strings.Contains(ran, "call") {
				t.Errorf("after a crash at commit %d, the call ran with no result from its hook", n)
			}
		}
		p.stop()
	}
}
