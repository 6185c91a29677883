package bench

import (
	"context"
	"encoding/base64"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/embedded"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/model"
	"github.com/spool-runtime/spool/runners/tools"
)

// One turn: a scripted model that answers at once with 400 bytes and a call,
// and a tool that answers at once with 2 KiB of random text.
const (
	replySize  = 400
	resultSize = 2048

	benchModel events.ModelRef = "bench/scripted"
)

var noise = func() string {
	raw := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(raw)
	return base64.StdEncoding.EncodeToString(raw)
}()

func text(size int) string {
	at := rand.N(len(noise) - size)
	return noise[at : at+size]
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func median(samples []time.Duration) float64 {
	return float64(slices.Sorted(slices.Values(samples))[len(samples)/2]) / float64(time.Millisecond)
}

func mean(samples []time.Duration) float64 {
	var sum time.Duration
	for _, s := range samples {
		sum += s
	}
	return float64(sum) / float64(len(samples)) / float64(time.Millisecond)
}

// rig is a runtime on the embedded server, which syncs every message.
type rig struct {
	*runners.Runtime
	js   jetstream.JetStream
	node *embedded.Node
}

// newRig calls onTurn as each request arrives. A session ends after its last turn.
func newRig(data string, last int, onTurn func(turn int)) *rig {
	node := must(embedded.Open(context.Background(), data))
	r := rigOn(node.Conn(), last, onTurn)
	r.node = node
	return r
}

func rigOn(conn *nats.Conn, last int, onTurn func(turn int)) *rig {
	scripted := model.Func(func(_ context.Context, req model.Request, _ func(model.Delta)) (model.Reply, error) {
		onTurn(req.Turn)
		reply := model.Reply{Blocks: events.Blocks{{Kind: events.BlockText, Text: events.Text(text(replySize))}}}
		reply.Usage = events.Usage{InputTokens: int64(len(req.Messages)) * (replySize + resultSize) / 8, OutputTokens: replySize / 4}
		if req.Turn <= last {
			reply.Blocks = append(reply.Blocks, events.Block{Kind: events.BlockCall, ID: "c", Tool: "work", Arguments: "{}"})
		}
		return reply, nil
	})
	work := tools.New(tools.Spec{Name: "work"}, func(context.Context, tools.Call, struct{}) (string, error) { return text(resultSize), nil })
	r := &rig{js: must(jetstream.New(conn))}
	r.Runtime = must(runners.Open(context.Background(), runners.Config{
		Conn: conn, Models: map[events.ModelRef]model.Model{benchModel: scripted}, Tools: []tools.Tool{work},
	}))
	return r
}

func (r *rig) close() { r.Close(); r.node.Close() }

func (r *rig) run(b *testing.B, task runners.Task) {
	task.Prompt, task.Settings = "go", task.Settings.With(events.Settings{Model: benchModel, Mode: events.ModeAuto, MaxTurns: 1 << 20})
	if summary := must(r.Run(context.Background(), task)); summary.Status != events.StatusCompleted {
		b.Errorf("the run ended as %+v", summary)
	}
}

func (r *rig) logBytes() (total uint64) {
	for info := range r.js.ListStreams(context.Background(), jetstream.WithStreamListSubject("spool.log.>")).Info() {
		total += info.State.Bytes
	}
	return total
}

// BenchmarkTurn runs sessions of 2,000 turns. Every 20 turns it stops the clock
// and times 20 pairs of bare guarded appends of the same content on the same
// server, so that both see the same disk in the same moments.
func BenchmarkTurn(b *testing.B) {
	const turns, block, window = 2000, 20, 100
	ctx := context.Background()
	var all, early, late, bare, bareEarly, bareLate []time.Duration
	var r *rig
	var began time.Time
	var seq uint64
	sample := func(turn int, d time.Duration, all, early, late *[]time.Duration) {
		*all = append(*all, d)
		if turn >= 10 && turn < 10+window {
			*early = append(*early, d)
		} else if turn > turns-window {
			*late = append(*late, d)
		}
	}
	r = newRig(b.TempDir(), turns, func(turn int) {
		if turn > 1 {
			sample(turn-1, time.Since(began), &all, &early, &late)
		}
		for i := 0; turn%block == 0 && i < block; i++ {
			start := time.Now()
			for _, size := range []int{replySize, resultSize} {
				seq = must(r.js.Publish(ctx, "bare", []byte(text(size)), jetstream.WithExpectLastSequencePerSubject(seq))).Sequence
			}
			sample(turn, time.Since(start), &bare, &bareEarly, &bareLate)
		}
		began = time.Now()
	})
	defer r.close()
	must(r.js.CreateStream(ctx, jetstream.StreamConfig{Name: "BARE", Subjects: []string{"bare"}}))
	for b.Loop() {
		r.run(b, runners.Task{})
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(all), "ms/turn")
	b.ReportMetric(median(bare), "ms/2appends")
	b.ReportMetric(median(all)/median(bare), "ratio")
	b.ReportMetric(mean(all)/mean(bare), "ratio-of-means")
	b.ReportMetric(median(early)/median(bareEarly), "ratio@10")
	b.ReportMetric(median(late)/median(bareLate), "ratio@2000")
	b.ReportMetric(float64(r.logBytes())/float64(len(all)), "logB/turn")
}

// BenchmarkFork forks a session of 2,000 turns in the middle.
func BenchmarkFork(b *testing.B) {
	r := newRig(b.TempDir(), 2000, func(int) {})
	defer r.close()
	r.run(b, runners.Task{Session: "s", Dir: b.TempDir()})
	before := r.logBytes()
	for b.Loop() {
		must(r.Fork(context.Background(), "s", runners.Moment{Turn: new(1000)}, runners.Task{}))
	}
	b.ReportMetric(float64(r.logBytes()-before)/float64(b.N), "logB/fork")
}
