package bench

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/spool-runtime/spool/bench/reserve"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
)

// BenchmarkScale is the workload of bench/peers, and ten times its turns or its sessions: on the
// embedded server, with the OpenAI client over HTTP, and on three replicas, through a pool or not. Every append is synced.
func BenchmarkScale(b *testing.B) {
	for _, setup := range []string{"embedded", "http", "http-compacting", "r3", "r3-foreground"} {
		for _, load := range []struct{ sessions, turns int }{{1, 200}, {1, 2000}, {64, 20}, {640, 20}} {
			b.Run(fmt.Sprintf("%s/sessions=%d/turns=%d", setup, load.sessions, load.turns), func(b *testing.B) {
				if setup == "http" && load.turns > 200 {
					b.Skip("each request would have megabytes")
				}
				var r *rig
				settings := events.Settings{Model: benchModel, Mode: events.ModeAuto, MaxTurns: load.turns}
				if strings.HasPrefix(setup, "r3") {
					r = rigOn(cluster(b), load.turns, func(int) {})
					defer r.Close()
				} else {
					r = newRig(b.TempDir(), load.turns, func(int) {})
					defer r.close()
				}
				switch setup {
				case "r3":
					defer r.serving(load.sessions)()
				case "http-compacting":
					settings.ContextWindow = 32_000
					fallthrough
				case "http":
					api := httptest.NewServer(http.HandlerFunc(scriptedCall))
					defer api.Close()
					b.Setenv("OPENAI_BASE_URL", api.URL)
					settings.Model = "openai/scripted"
				}
				var rounds []time.Duration
				before := r.logBytes()
				for b.Loop() {
					start := time.Now()
					r.runAll(b, load.sessions, runners.Task{Prompt: "go", Settings: settings}, setup == "r3")
					rounds = append(rounds, time.Since(start))
				}
				turns := float64(load.sessions * load.turns)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(median(rounds)/turns, "ms/turn")
				b.ReportMetric(turns/median(rounds)*1000, "turns/s")
				b.ReportMetric(float64(r.logBytes()-before)/turns/float64(len(rounds)), "logB/turn")
			})
		}
	}
}

// runAll runs so many sessions at once to their last turn: in the foreground, or through the pool that the rig serves.
func (r *rig) runAll(b *testing.B, sessions int, task runners.Task, pooled bool) {
	calls := func() int64 { return must(r.Stats()).Calls[events.OutcomeOK] }
	want := calls() + int64(sessions*task.Settings.MaxTurns)
	var all sync.WaitGroup
	for range sessions {
		all.Go(func() {
			if pooled {
				must(r.Submit(b.Context(), task, events.DefaultPool))
			} else {
				must(r.Run(b.Context(), task))
			}
		})
	}
	all.Wait()
	for deadline := time.Now().Add(5 * time.Minute); calls() != want; time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("%d calls are stored, want %d", calls(), want)
		}
	}
}

// scriptedCall reads a request without parsing it, so that the time is Spool's, and answers with text and a call.
func scriptedCall(w http.ResponseWriter, r *http.Request) {
	size := must(io.Copy(io.Discard, r.Body))
	fmt.Fprintf(w, `data: {"choices":[{"delta":{"content":%q,"tool_calls":[{"index":0,"id":"c","function":{"name":"work","arguments":"{}"}}]},`+
		`"finish_reason":"tool_calls"}],"usage":{"prompt_tokens":%d,"completion_tokens":100}}`+"\n\ndata: [DONE]\n\n", text(replySize), size/4)
}

// cluster starts three servers in this process, and connects to the first over loopback.
func cluster(b *testing.B) *nats.Conn {
	var servers []*server.Server
	seed := must(net.ResolveTCPAddr("tcp", must(reserve.Address())))
	for n, port := range []int{seed.Port, server.RANDOM_PORT, server.RANDOM_PORT} {
		s := must(server.NewServer(&server.Options{
			ServerName: fmt.Sprint("n", n), Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, SyncAlways: true, StoreDir: b.TempDir(),
			Cluster: server.ClusterOpts{Name: "bench", Host: "127.0.0.1", Port: port}, Routes: server.RoutesFromStr("nats://" + seed.String()),
		}))
		s.Start()
		b.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
		servers = append(servers, s)
	}
	until(b, "the cluster has formed", func() bool {
		return slices.ContainsFunc(servers, func(s *server.Server) bool { return len(s.JetStreamClusterPeers()) == len(servers) })
	})
	conn := must(nats.Connect(servers[0].ClientURL()))
	b.Cleanup(conn.Close)
	return conn
}
