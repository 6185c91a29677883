package bench

import (
	"bufio"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/spool-runtime/spool/projections/catalog"
	"github.com/spool-runtime/spool/runners"
)

// writeFeed writes records of an id and some words, which are drawn from 50,000 as in natural text. It returns the size.
func writeFeed(file string, records, words int) int64 {
	out := must(os.Create(file))
	defer out.Close()
	w := bufio.NewWriter(out)
	draw := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 1, 50_000)
	fmt.Fprint(w, `{"items":[`)
	for i := range records {
		if i > 0 {
			fmt.Fprint(w, ",")
		}
		fmt.Fprintf(w, `{"id":"ADV-%d","text":"`, i)
		for range words {
			fmt.Fprint(w, "word", strconv.FormatUint(draw.Uint64(), 36), " ")
		}
		fmt.Fprint(w, `"}`)
	}
	fmt.Fprint(w, "]}")
	must(0, w.Flush())
	return must(out.Stat()).Size()
}

func ownCPU() time.Duration {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkCatalog times `spool source pull` and the first `spool catalog search`, which indexes, and
// takes the larger peak of the two processes, server included. A search is then timed as catalog_search
// makes it: it checks the log, opens the directory and closes it. Its words are the two commonest, a middling one and an id.
func BenchmarkCatalog(b *testing.B) {
	binary := build(b)
	for _, size := range []struct{ records, words int }{{10_000, 30}, {100_000, 30}, {100_000, 4}, {1_000_000, 4}} {
		b.Run(fmt.Sprintf("records=%d/words=%d", size.records, size.words), func(b *testing.B) {
			dir := b.TempDir()
			bytes := writeFeed(filepath.Join(dir, "feed.json"), size.records, size.words)
			site := httptest.NewServer(http.FileServer(http.Dir(dir)))
			defer site.Close()
			manifest := filepath.Join(dir, "feed.yaml")
			must(0, os.WriteFile(manifest, fmt.Appendf(nil, `{sourceKey: feed, title: Feed, fetch: {url: "%s/feed.json"}, cadence: {kind: interval, expression: 1d},
  changeDetection: {strategy: content-hash}, catalog: {targetIndex: all, provenanceTag: bench}, recordSelector: $.items}`, site.URL), 0o600))
			must(0, os.Mkdir(filepath.Join(dir, "spool"), 0o700))
			must(0, os.WriteFile(filepath.Join(dir, "spool", "config.yaml"), fmt.Appendf(nil, "web: {allow_private: [%q]}", site.Listener.Addr()), 0o600))

			var data string
			var peak int64
			var cpu time.Duration
			spool := func(args ...string) {
				cmd := command(b, binary, data, "", args...)
				cmd.Env = append(cmd.Env, "XDG_CONFIG_HOME="+dir)
				if out, err := cmd.CombinedOutput(); err != nil {
					b.Fatalf("%v: %s", err, out)
				}
				peak, cpu = max(peak, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss), cpu+cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()
			}
			var ingests, cpus, searches []time.Duration
			for b.Loop() {
				data = b.TempDir()
				spool("source", "add", manifest)
				start := time.Now()
				cpu = 0
				spool("source", "pull", "feed")
				spool("catalog", "search", "all", "word0")
				ingests, cpus = append(ingests, time.Since(start)), append(cpus, cpu)
			}
			if runtime.GOOS == "darwin" { // it counts bytes
				peak >>= 10
			}

			ctx := context.Background()
			rt := must(runners.Open(ctx, runners.Config{Data: data}))
			defer rt.Close()
			index := catalog.New(filepath.Join(data, "projections"), rt.Store())
			if n := must(index.Update(ctx)); n != size.records {
				b.Fatalf("the catalog has %d records", n)
			}
			before := ownCPU()
			for i := range 201 {
				start := time.Now()
				hits := must(index.Search(ctx, "all", fmt.Sprintf("word0 word1 word%s ADV-%d", strconv.FormatInt(int64(100+i), 36), 47*i), 10))
				searches = append(searches, time.Since(start))
				if len(hits) != 10 {
					b.Fatalf("found %d records", len(hits))
				}
			}
			b.ReportMetric((ownCPU()-before).Seconds()*1000/float64(len(searches)), "cpu-ms/search")
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(bytes)/(1<<20), "MiB/feed")
			b.ReportMetric(median(ingests), "ms/ingest")
			b.ReportMetric(median(cpus), "cpu-ms/ingest")
			b.ReportMetric(float64(peak)/1024, "MiB/peak")
			b.ReportMetric(median(searches), "ms/search")
		})
	}
}
