package bench

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/embedded"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

func build(b *testing.B) string {
	binary := filepath.Join(b.TempDir(), "spool")
	if out, err := exec.Command("go", "build", "-o", binary, "../cli/spool").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	return binary
}

func command(b *testing.B, binary, data, api string, args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	cmd.Env = []string{"HOME=" + b.TempDir(), "SPOOL_DATA=" + data, "OPENAI_BASE_URL=" + api}
	return cmd
}

// BenchmarkResume times `spool resume` from the start of the process to the
// moment that the scripted model has its request. The process before it was
// killed with kill -9 during that same request. In the first figure that process
// hosted the server, which has to recover too; in the second, another does.
func BenchmarkResume(b *testing.B) {
	binary := build(b)
	for _, size := range []struct{ turns, window int }{{100, 32_000}, {10_000, 32_000}, {100, 200_000}, {10_000, 200_000}, {2000, 0}} {
		b.Run(fmt.Sprintf("turns=%d/window=%d", size.turns, size.window), func(b *testing.B) {
			data := b.TempDir()
			r := newRig(data, size.turns, func(int) {})
			r.run(b, runners.Task{Session: "s", Settings: events.Settings{ContextWindow: size.window}})
			r.close()
			asked := make(chan time.Time)
			api := httptest.NewServer(scripted.Script(func(req scripted.Request) scripted.Reply {
				asked <- time.Now()
				<-req.HTTP.Context().Done()
				return scripted.Reply{}
			}))
			defer api.Close()
			untilAsked := func(args ...string) time.Duration {
				cmd := command(b, binary, data, api.URL, args...)
				start := time.Now()
				must(0, cmd.Start())
				defer func() { must(0, cmd.Process.Kill()); _ = cmd.Wait() }()
				select {
				case at := <-asked:
					return at.Sub(start)
				case <-time.After(time.Minute):
					b.Fatal("the model was never asked")
					return 0
				}
			}
			untilAsked("run", "--session", "s", "--model", "openai/scripted", "go on")
			var alone, guest []time.Duration
			for b.Loop() {
				alone = append(alone, untilAsked("resume", "s"))
			}
			defer must(embedded.Open(context.Background(), data)).Close()
			for range alone {
				guest = append(guest, untilAsked("resume", "s"))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(alone), "ms/resume")
			b.ReportMetric(median(guest), "ms/server-up")
		})
	}
}

// BenchmarkIdle reads the resident memory of a `spool runner` that hosts the server and has no work.
func BenchmarkIdle(b *testing.B) {
	binary := build(b)
	var peak float64
	for b.Loop() {
		cmd := command(b, binary, b.TempDir(), "", "runner")
		log := bufio.NewScanner(must(cmd.StderrPipe()))
		must(0, cmd.Start())
		log.Scan()
		time.Sleep(2 * time.Second)
		out := must(exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(cmd.Process.Pid)).Output())
		peak = max(peak, must(strconv.ParseFloat(strings.TrimSpace(string(out)), 64))/1024)
		must(0, cmd.Process.Signal(os.Interrupt))
		must(0, cmd.Wait())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(peak, "MiB")
}

// listening starts a process that lasts as long as the benchmark, and returns the URL that it logs.
func listening(b *testing.B, cmd *exec.Cmd) (url string) {
	log := bufio.NewReader(must(cmd.StderrPipe()))
	must(0, cmd.Start())
	b.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	for url == "" {
		_, url, _ = strings.Cut(must(log.ReadString('\n')), "url=")
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	return strings.Fields(url)[0]
}
