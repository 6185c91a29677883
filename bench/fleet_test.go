package bench

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/model"
	"github.com/spool-runtime/spool/runners/model/scripted"
	"github.com/spool-runtime/spool/runners/tools"
)

// fleet is a NATS server in this process, so that a runner's process holds only the runner.
// The server does not sync: these benchmarks are about memory and CPU.
type fleet struct {
	*runners.Runtime
	url string
}

func newFleet(b *testing.B) *fleet {
	s := must(server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: b.TempDir()}))
	s.Start()
	b.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(time.Minute) {
		b.Fatal("the server did not start")
	}
	conn := must(nats.Connect(s.ClientURL()))
	b.Cleanup(conn.Close)
	f := &fleet{must(runners.Open(b.Context(), runners.Config{Conn: conn})), s.ClientURL()}
	b.Cleanup(f.Close)
	return f
}

// watched is a spool process, seen through its own /metrics.
type watched struct {
	cmd *exec.Cmd
	url string
}

func (f *fleet) start(b *testing.B, binary, api string, args ...string) watched {
	w := watched{cmd: command(b, binary, b.TempDir(), api, append(args, "--nats", f.url, "--listen", "127.0.0.1:0")...)}
	w.cmd.Dir = b.TempDir()
	w.url = listening(b, w.cmd)
	return w
}

func (w watched) metrics() map[string]float64 {
	response, err := http.Get(w.url + "/metrics")
	must(0, err)
	defer response.Body.Close()
	values := map[string]float64{}
	for line := range strings.Lines(string(must(io.ReadAll(response.Body)))) {
		if fields := strings.Fields(line); len(fields) == 2 {
			values[fields[0]], _ = strconv.ParseFloat(fields[1], 64)
		}
	}
	return values
}

// rest returns the share of a core that the process uses in so long, and its resident MiB then.
func (w watched) rest(d time.Duration) (cpu, mib float64) {
	before := w.metrics()
	time.Sleep(d)
	after := w.metrics()
	return (after["process_cpu_seconds_total"] - before["process_cpu_seconds_total"]) / d.Seconds(), after["process_resident_memory_bytes"] / (1 << 20)
}

func until(b *testing.B, what string, holds func() bool) {
	for deadline := time.Now().Add(5 * time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("gave up waiting until %s", what)
		}
	}
}

func each(count int, do func(id events.SessionID) error) {
	var all errgroup.Group
	all.SetLimit(32)
	for n := range count {
		all.Go(func() error { return do(events.SessionID(fmt.Sprint("s", n))) })
	}
	must(0, all.Wait())
}

// BenchmarkWaitingSessions has one `spool runner` hold 2,000 sessions, each with the coding
// tools, a workspace and a request open to a scripted model behind HTTP. Then it lets them all finish.
func BenchmarkWaitingSessions(b *testing.B) {
	const sessions = 2000
	binary := build(b)
	for b.Loop() {
		var asked atomic.Int64
		release := make(chan struct{})
		api := httptest.NewServer(scripted.Script(func(req scripted.Request) scripted.Reply {
			asked.Add(1)
			select {
			case <-release:
			case <-req.HTTP.Context().Done():
			}
			return scripted.Reply{Text: "done"}
		}))
		b.Cleanup(api.Close)
		f, dir := newFleet(b), b.TempDir()
		each(sessions, func(id events.SessionID) error {
			settings := events.Settings{Model: "openai/scripted", Mode: events.ModeEdits, IdleTimeout: time.Hour}
			_, err := f.Submit(b.Context(), runners.Task{Session: id, Prompt: text(resultSize), Dir: dir, Settings: settings}, "")
			return err
		})
		began := time.Now()
		runner := f.start(b, binary, api.URL, "runner", "--slots", strconv.Itoa(sessions))
		until(b, "every session waits", func() bool { return asked.Load() >= sessions })
		b.ReportMetric(time.Since(began).Seconds(), "s/take-all")
		b.ReportMetric(runner.metrics()["process_cpu_seconds_total"], "cpu-s/take-all")
		cpu, mib := runner.rest(10 * time.Second)
		held := runner.metrics()
		if held["spool_runner_sessions"] != sessions {
			b.Fatalf("the runner holds %v sessions", held["spool_runner_sessions"])
		}
		close(release)
		until(b, "every run completes", func() bool { return runner.metrics()[`spool_runner_runs_total{status="completed"}`] == sessions })
		must(0, runner.cmd.Process.Signal(syscall.SIGTERM))
		must(0, runner.cmd.Wait())
		b.ReportMetric(mib, "MiB")
		b.ReportMetric(100*cpu, "%core")
		b.ReportMetric(held["go_goroutines"], "goroutines")
		b.ReportMetric(held["process_open_fds"], "files")
		b.ReportMetric(float64(asked.Load()-sessions), "repeats")
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkIdleSessions watches a `spool runner` with no work, on an empty store and on one with 100,000 ended sessions.
func BenchmarkIdleSessions(b *testing.B) {
	binary := build(b)
	for _, sessions := range []int{0, 100_000} {
		b.Run(fmt.Sprint("sessions=", sessions), func(b *testing.B) {
			f := newFleet(b)
			each(sessions, func(id events.SessionID) error { return f.ended(b.Context(), id) })
			for b.Loop() {
				runner := f.start(b, binary, "", "runner")
				time.Sleep(2 * time.Second)
				cpu, mib := runner.rest(20 * time.Second)
				b.ReportMetric(mib, "MiB")
				b.ReportMetric(100*cpu, "%core")
				b.ReportMetric(1000*runner.metrics()["process_cpu_seconds_total"], "cpu-ms-since-start")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

// ended writes the log of a session of one turn.
func (f *fleet) ended(ctx context.Context, id events.SessionID) error {
	log, err := f.Store().Log(id)
	if err != nil {
		return err
	}
	var list []events.Event
	for i, data := range []events.Payload{
		events.SessionStarted{Kind: events.KindAgent, Settings: events.Settings{Model: benchModel}},
		events.UserMessage{Text: events.Text(text(replySize))},
		events.ModelRequested{Model: benchModel, Attempt: 1},
		events.AssistantMessage{Stop: events.StopEnd, Blocks: events.Blocks{{Kind: events.BlockText, Text: events.Text(text(replySize))}}},
		events.RunFinished{Status: events.StatusCompleted},
	} {
		list = append(list, events.Event{Session: id, Seq: uint64(i + 1), Time: time.Now(), Data: data})
	}
	return log.Append(ctx, "bench", 1, list)
}

// BenchmarkBudget times turns with and without a namespace budget. The two sessions
// are in two namespaces of one embedded server and alternate, so that both see the same disk.
func BenchmarkBudget(b *testing.B) {
	const turns = 200
	r := newRig(b.TempDir(), turns, func(int) {})
	defer r.close()
	var began time.Time
	var samples *[]time.Duration
	llm := model.Func(func(_ context.Context, req model.Request, _ func(model.Delta)) (model.Reply, error) {
		if req.Turn > 1 {
			*samples = append(*samples, time.Since(began))
		}
		began = time.Now()
		reply := model.Reply{Usage: events.Usage{InputTokens: 10_000, OutputTokens: 100}}
		reply.Blocks = events.Blocks{{Kind: events.BlockText, Text: events.Text(text(replySize))}}
		if req.Turn <= turns {
			reply.Blocks = append(reply.Blocks, events.Block{Kind: events.BlockCall, ID: "c", Tool: "work", Arguments: "{}"})
		}
		return reply, nil
	})
	work := tools.New(tools.Spec{Name: "work"}, func(context.Context, tools.Call, struct{}) (string, error) { return text(resultSize), nil })
	open := func(namespace events.Namespace) *rig {
		return &rig{Runtime: must(runners.Open(b.Context(), runners.Config{
			Conn: r.node.Conn(), Namespace: namespace, Models: map[events.ModelRef]model.Model{benchModel: llm}, Tools: []tools.Tool{work},
			Profiles: []events.Profile{{Model: benchModel, Priced: true, Input: 3, Output: 15}},
		}))}
	}
	free, capped := open("free"), open("capped")
	defer free.Close()
	defer capped.Close()
	must(0, capped.SetBudget(b.Context(), 1000, runners.PerDay))
	var without, with []time.Duration
	for b.Loop() {
		for range 5 {
			samples = &without
			free.run(b, runners.Task{})
			samples = &with
			capped.run(b, runners.Task{})
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(without), "ms/turn")
	b.ReportMetric(median(with)/median(without), "ratio")
	b.ReportMetric(mean(with)/mean(without), "ratio-of-means")
}
