package bench

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/spool-runtime/spool/runners/model/scripted"
)

// BenchmarkLimits tries the limits of docs/reference/limits.md from just above, with the real binary. A case
// of testdata/limits.txtar is a pattern and a script, whose output must match it within 1 GiB and 2 minutes.
func BenchmarkLimits(b *testing.B) {
	binary, cases := build(b), must(txtar.ParseFile("testdata/limits.txtar"))
	for _, c := range cases.Files {
		b.Run(c.Name, func(b *testing.B) {
			want, script, _ := strings.Cut(string(c.Data), "\n")
			for b.Loop() {
				dir := b.TempDir()
				site := httptest.NewServer(limitSite(dir))
				ctx, stop := context.WithTimeout(b.Context(), 2*time.Minute)
				cmd := exec.CommandContext(ctx, "bash", "-c", "ulimit -d 1048576\n"+string(cases.Comment)+script)
				cmd.Dir, cmd.WaitDelay, cmd.Env = dir, time.Second, []string{
					"PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH"), "HOME=" + dir, "SITE=" + site.URL,
					"OPENAI_BASE_URL=" + site.URL, "ANTHROPIC_BASE_URL=" + site.URL, "ANTHROPIC_API_KEY=no-real-key",
				}
				said, _ := cmd.CombinedOutput()
				out := strings.NewReplacer(dir, "DIR", site.Listener.Addr().String(), "SITE").Replace(string(said))
				if ctx.Err() != nil || !regexp.MustCompile(`(?s)\b(`+want+`)\b`).MatchString(out) || strings.Contains(out, "goroutine ") {
					b.Errorf("want %s, got: %.700s", want, out)
				}
				stop()
				if testing.Verbose() {
					b.Logf("%.400q", out)
				}
				site.Close()
				// The shell is small, and its peak includes its children's.
				b.ReportMetric(float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss>>10), "MiB")
			}
		})
	}
}

// limitSite is a scripted model and a web site. The model makes the calls in the file "calls", one
// on each line, and then answers with the size and the ends of the last result.
func limitSite(dir string) http.Handler {
	number := func(r *http.Request) int { return must(strconv.Atoi(r.PathValue("n"))) }
	mux := http.NewServeMux()
	mux.Handle("/chat/completions", scripted.Script(func(req scripted.Request) (reply scripted.Reply) {
		calls, _ := os.ReadFile(filepath.Join(dir, "calls"))
		if last := req.Last().Content; req.Turn > 1 || len(calls) == 0 || len(req.Messages) < 2 {
			return scripted.Reply{Text: fmt.Sprintf("%d bytes: %.300s … %s", len(last), last, last[max(len(last)-300, 0):])}
		}
		for line := range strings.Lines(string(calls)) {
			tool, arguments, _ := strings.Cut(line, " ")
			reply.Calls = append(reply.Calls, scripted.Call{Tool: tool, Arguments: arguments})
		}
		return reply
	}))
	mux.HandleFunc("/v1/messages", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, filepath.Join(dir, "stream")) })
	mux.Handle("/file/", http.StripPrefix("/file", http.FileServer(http.Dir(dir))))
	mux.HandleFunc("/redirect/{n}", func(w http.ResponseWriter, r *http.Request) {
		if number(r) > 0 {
			http.Redirect(w, r, strconv.Itoa(number(r)-1), http.StatusFound)
		}
	})
	mux.HandleFunc("/etag/{n}", func(w http.ResponseWriter, r *http.Request) { w.Header().Set("ETag", strings.Repeat("x", number(r))) })
	silent := func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // or the server would not notice that the client has gone
		<-r.Context().Done()
	}
	mux.HandleFunc("/silent", silent)
	mux.HandleFunc("/mute/", silent)
	return mux
}
