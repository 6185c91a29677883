package bench

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

const thousand = 1000

var (
	wide     = runners.Workflow{Source: "export const meta = {name: 'wide', description: 'A thousand agents'}\nreturn (await parallel([...Array(1000).keys()].map((i) => () => agent('go ' + i)))).filter(Boolean).length"}
	oneModel = events.Settings{Model: benchModel}
)

// serving runs a pool until stop, which interrupts what is in hand.
func (r *rig) serving(slots int) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var served errgroup.Group
	served.Go(func() error { return r.Serve(ctx, runners.ServeOptions{Slots: slots}) })
	return func() { cancel(); must(0, served.Wait()) }
}

// treeMemory returns the resident memory of this process and its children, in MiB.
func treeMemory() (total float64) {
	self := strconv.Itoa(os.Getpid())
	for line := range strings.Lines(string(must(exec.Command("ps", "-A", "-o", "pid=,ppid=,rss=").Output()))) {
		if f := strings.Fields(line); f[0] == self || f[1] == self {
			total += must(strconv.ParseFloat(f[2], 64)) / 1024
		}
	}
	return total
}

// BenchmarkWorkflow runs 1,000 one-turn agents, 16 at once, as plain sessions and
// then as a workflow. Plain ones are submitted to a pool, and counted when their runs end.
func BenchmarkWorkflow(b *testing.B) {
	ctx := context.Background()
	var plain, scripted []time.Duration
	var peak, commits float64
	for b.Loop() {
		r := newRig(b.TempDir(), 0, func(int) {})
		stop := r.serving(events.DefaultConcurrency)
		start := time.Now()
		var all errgroup.Group
		all.SetLimit(events.DefaultConcurrency)
		for i := range thousand {
			all.Go(func() error {
				_, err := r.Session(events.SessionID(fmt.Sprint("s", i))).Send(ctx, "go", client.Options{Settings: oneModel})
				return err
			})
		}
		must(0, all.Wait())
		for must(r.Stats()).Runs[events.StatusCompleted] < thousand {
			time.Sleep(time.Millisecond)
		}
		plain = append(plain, time.Since(start))
		stop()
		r.close()

		r = newRig(b.TempDir(), 0, func(int) {})
		done := make(chan struct{})
		all.Go(func() error {
			for tick := time.Tick(250 * time.Millisecond); ; {
				select {
				case <-done:
					return nil
				case <-tick:
					peak = max(peak, treeMemory())
				}
			}
		})
		start = time.Now()
		if summary := must(r.RunWorkflow(ctx, wide, runners.Task{Settings: oneModel})); summary.Result != "1000" {
			b.Errorf("the workflow ended as %+v", summary)
		}
		scripted = append(scripted, time.Since(start))
		commits = float64(must(r.Stats()).Commits) / thousand
		close(done)
		must(0, all.Wait())
		r.close()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(plain), "ms/plain")
	b.ReportMetric(median(scripted), "ms/workflow")
	b.ReportMetric(median(scripted)/median(plain), "ratio")
	b.ReportMetric(peak, "MiB")
	b.ReportMetric(commits, "commits/agent")
}

// BenchmarkWorkflowTakeover stops the runner of that workflow at the 980th agent,
// and times a new runtime, which has nothing but the log, from its opening to the result.
func BenchmarkWorkflowTakeover(b *testing.B) {
	ctx := context.Background()
	var samples []time.Duration
	for b.Loop() {
		data, near := b.TempDir(), make(chan struct{})
		var asked atomic.Int64
		r := newRig(data, 0, func(int) {
			if asked.Add(1) == thousand-20 {
				close(near)
			}
		})
		stop := r.serving(2 * events.DefaultConcurrency)
		must(r.SubmitWorkflow(ctx, wide, runners.Task{Session: "w", Settings: oneModel}, ""))
		<-near
		stop()
		r.close()
		start := time.Now()
		r = newRig(data, 0, func(int) {})
		if summary := must(r.Resume(ctx, runners.Task{Session: "w"})); summary.Result != "1000" {
			b.Errorf("the workflow ended as %+v", summary)
		}
		samples = append(samples, time.Since(start))
		r.close()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(samples), "ms/takeover")
}
