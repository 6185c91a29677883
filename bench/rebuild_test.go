package bench

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections/store"
	"github.com/spool-runtime/spool/runners"
)

// BenchmarkRebuild fills a store with a million events, by running 2,500 sessions of 100 turns. It then
// takes turns at two reads of it all: a bare consumer of each stream, which only counts what it is
// sent, and a rebuild of the projections. Last it runs `spool rebuild`, which also hosts the server, for its peak memory.
func BenchmarkRebuild(b *testing.B) {
	const sessions, turns = 2500, 100
	binary, data := build(b), b.TempDir()
	r := newRig(data, turns, func(int) {})
	each(sessions, func(id events.SessionID) error { r.run(b, runners.Task{Session: id}); return nil })
	var bare, rebuilt []time.Duration
	var total uint64
	dir := filepath.Join(data, "projections")
	for b.Loop() {
		start := time.Now()
		r.consumeAll(b)
		bare, start = append(bare, time.Since(start)), time.Now()
		db := must(store.Open(b.Context(), dir, r.Store(), store.Options{Rebuild: true}))
		all := must(db.Sessions())
		must(0, db.Close())
		rebuilt, total = append(rebuilt, time.Since(start)), 0
		for _, s := range all {
			total += s.Events
		}
	}
	r.close()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(total), "events")
	b.ReportMetric(float64(total)/median(bare)*1000, "bare-events/s")
	b.ReportMetric(float64(total)/median(rebuilt)*1000, "events/s")
	b.ReportMetric(100*median(bare)/median(rebuilt), "%-of-bare")
	b.ReportMetric(float64(sizeOf(dir))/(sessions*turns), "projectionB/turn")
	b.ReportMetric(peakOf(b, binary, data, "rebuild"), "MiB")
}

func (r *rig) consumeAll(b *testing.B) {
	var all errgroup.Group
	for info := range r.js.ListStreams(b.Context(), jetstream.WithStreamListSubject("spool.log.>")).Info() {
		all.Go(func() error {
			messages := must(must(r.js.OrderedConsumer(b.Context(), info.Config.Name, jetstream.OrderedConsumerConfig{})).Messages(jetstream.PullMaxMessages(1024)))
			defer messages.Stop()
			for range info.State.Msgs {
				must(messages.Next())
			}
			return nil
		})
	}
	must(0, all.Wait())
}

func sizeOf(dir string) (total int64) {
	must(0, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			total += must(entry.Info()).Size()
		}
		return err
	}))
	return total
}

// peakOf runs a command, and returns its peak resident MiB as Linux reports it while it runs.
// What wait reports would count the memory that this process had when it forked.
func peakOf(b *testing.B, binary, data string, args ...string) (mib float64) {
	cmd := command(b, binary, data, "", args...)
	must(0, cmd.Start())
	for found := true; found; time.Sleep(10 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
		var peak string
		if _, peak, found = strings.Cut(string(status), "VmHWM:"); found {
			mib = must(strconv.ParseFloat(strings.Fields(peak)[0], 64)) / 1024
		}
	}
	must(0, cmd.Wait())
	return mib
}
