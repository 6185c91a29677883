package script

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/spool-runtime/spool/events"
)

func TestAReplayGivesTheSameSteps(t *testing.T) {
	t.Parallel()
	setup := Setup{Seed: 1, Source: `const ask = (last) => agent([last, Math.random(), Date.now(), budget.spent()].join())
return pipeline(Array(10).fill("x"), ask, (last) => Promise.race([ask(last), ask(last)]), (last) => ask(last).catch(String))`}
	order := rand.New(rand.NewPCG(1, 2))
	w, first := start(t, setup)
	var open []int
	var results []Result
	var live []Step
	for step := first; !step.Done; {
		for _, o := range step.Outputs {
			open = append(open, o.Call.Index)
		}
		i, n := order.IntN(len(open)), int64(len(results))
		results = append(results, Result{Index: open[i], Value: events.JSON(fmt.Sprint(n)), Spent: n, Now: time.Unix(n, 0)})
		open = slices.Delete(open, i, i+1)
		step = deliver(t, w, results[n])[0]
		live = append(live, step)
	}

	w, again := start(t, setup)
	if replayed := deliver(t, w, results...); !reflect.DeepEqual(first, again) || !reflect.DeepEqual(live, replayed) {
		t.Errorf("live:     %s\nreplayed: %s", outline(live...), outline(replayed...))
	}
	setup.Seed++
	if _, other := start(t, setup); reflect.DeepEqual(first, other) {
		t.Error("the seed changes nothing")
	}
}

// A recorded run resumes only while its seed gives the same numbers.
func TestRandomNumbersNeverChange(t *testing.T) {
	t.Parallel()
	_, step := start(t, Setup{Seed: 1<<63 + 1, Source: "return [Math.random(), Math.random()]"})
	equal(t, step.Result, "[0.21965575624739941,0.8867863767939823]")
}

func TestABatchLargerThanThePipesDoesNotBlock(t *testing.T) {
	t.Parallel()
	w, _ := start(t, Setup{Source: `let text = "a"; for (;;) text = await agent(text)`})
	results := make([]Result, 4)
	for i := range results {
		results[i] = Result{Index: i, Value: events.JSON(fmt.Sprintf(`"%070000d"`, i))}
	}
	equal(t, deliver(t, w, results...)[3].Outputs[0].Call.Prompt, fmt.Sprintf("%070000d", 3))
}

func TestResultsAfterTheEndAreDropped(t *testing.T) {
	t.Parallel()
	w, _ := start(t, Setup{Source: `return Promise.race([agent("a"), agent("b")])`})
	equal(t, outline(deliver(t, w, Result{Index: 1, Value: "1"}, Result{Value: "0"})...), "=1")
	_, err := w.Deliver(t.Context(), Result{})
	wantOrdinary(t, err)
}

func TestBadInputIsRefused(t *testing.T) {
	t.Parallel()
	w, _ := start(t, Setup{Source: `await agent("a"); await agent("b")`})
	steps, err := w.Deliver(t.Context(), Result{}, Result{})
	if !errors.Is(err, errNotWaiting) || outline(steps...) != "b" {
		t.Errorf("a repeated result gave %q, %v", outline(steps...), err)
	}
	w, _ = start(t, Setup{Source: `await agent("a")`})
	if _, err := w.Deliver(t.Context(), Result{Value: "bare text"}); !errors.Is(err, events.ErrInvalid) {
		t.Errorf("a result that is not JSON gave %v", err)
	}
	if _, err := run(t, Setup{Args: "{"}); !errors.Is(err, events.ErrInvalid) {
		t.Errorf("args that are not JSON gave %v", err)
	}
}

func TestAKilledProcessIsNotTheScriptsFault(t *testing.T) {
	t.Parallel()
	w, _ := start(t, Setup{Source: `await agent("a")`})
	w.process.kill()
	_, err := w.Deliver(t.Context(), Result{})
	wantOrdinary(t, err)
}

func TestAContextBoundsOneCall(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	w, _, err := Start(ctx, Setup{Source: header + `await agent("a"); await agent("b"); for (;;);`, Limits: Limits{CPU: time.Hour}})
	cancel()
	if err != nil {
		t.Fatal(err)
	}
	deliver(t, w, Result{})
	ctx, cancel = context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer cancel()
	if _, err := w.Deliver(ctx, Result{Index: 1}); !errors.Is(err, context.DeadlineExceeded) || w.process.cmd.ProcessState == nil {
		t.Errorf("got %v, and the process is %v", err, w.process.cmd.ProcessState)
	}
}

// The kernel closes a dead parent's end of the lifeline, as this test does.
func TestABusyChildEndsWithItsParent(t *testing.T) {
	t.Parallel()
	w, _ := start(t, Setup{Source: `await agent("a"); log("busy"); for (;;);`, Limits: Limits{CPU: time.Hour}})
	w.process.send(delivery{})
	if _, err := w.process.receive(t.Context()); err != nil {
		t.Fatal(err)
	}
	closeAll(w.process.lifeline)
	_, err := w.process.receive(t.Context())
	wantOrdinary(t, err)
	equal(t, w.process.cmd.ProcessState.ExitCode(), 1)
}

func BenchmarkCheck(b *testing.B) {
	for b.Loop() {
		if _, err := checkScript("w.js", header); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		w, _ := start(b, Setup{Source: `await agent("a")`})
		w.Close()
	}
}

// BenchmarkReplay is a takeover: a start, and 1,000 results of 1 KiB.
func BenchmarkReplay(b *testing.B) {
	results := make([]Result, 1000)
	for i := range results {
		results[i] = Result{Index: i, Value: events.JSON(fmt.Sprintf(`"%01024d"`, i))}
	}
	for b.Loop() {
		w, _ := start(b, Setup{Source: `return pipeline(Array(500).fill("review"), (p) => agent(p), (p) => agent(p))`})
		equal(b, deliver(b, w, results...)[999].Done, true)
	}
}
