package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

// strainedProvider is a scripted model that takes so many requests at once, and has one outage.
type strainedProvider struct {
	atOnce int
	// The outage starts with reply number outageAt.
	outageAt int
	outage   time.Duration

	mu                        sync.Mutex
	inFlight, served, refused int
	downUntil                 time.Time
}

// admit returns the status of a refusal, or 0.
func (p *strainedProvider) admit() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.served == p.outageAt && p.downUntil.IsZero() {
		p.downUntil = time.Now().Add(p.outage)
	}
	switch {
	case time.Now().Before(p.downUntil):
		p.refused++
		return http.StatusServiceUnavailable
	case p.inFlight >= p.atOnce:
		p.refused++
		return http.StatusTooManyRequests
	}
	p.inFlight++
	p.served++
	return 0
}

// reply takes a second, and gives no Retry-After with a refusal.
func (p *strainedProvider) reply(req scripted.Request, turns int) scripted.Reply {
	if status := p.admit(); status != 0 {
		return scripted.Reply{Status: status, Text: http.StatusText(status)}
	}
	time.Sleep(time.Second)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inFlight--
	if req.Turn == turns {
		return scripted.Reply{Text: "done"}
	}
	return scripted.Reply{Calls: []scripted.Call{{ID: fmt.Sprint("c", req.Turn), Tool: "list_files", Arguments: "{}"}}}
}

// BenchmarkPatience has `spool runner`, with default settings, work through 50 jobs of 5 turns.
// The provider takes 4 requests at once. Run it with -benchtime 1x: an outage takes its two minutes.
func BenchmarkPatience(b *testing.B) {
	const jobs, turns = 50, 5
	binary := build(b)
	for _, size := range []struct {
		runners int
		outage  time.Duration
	}{{1, 0}, {1, 2 * time.Minute}, {3, 2 * time.Minute}} {
		b.Run(fmt.Sprintf("runners=%d/outage=%s", size.runners, size.outage), func(b *testing.B) {
			for b.Loop() {
				provider := &strainedProvider{atOnce: 4, outageAt: jobs * turns / 3, outage: size.outage}
				api := httptest.NewServer(scripted.Script(func(req scripted.Request) scripted.Reply { return provider.reply(req, turns) }))
				b.Cleanup(api.Close)
				f, dir := newFleet(b), b.TempDir()
				for range size.runners {
					f.start(b, binary, api.URL, "runner")
				}
				each(jobs, func(id events.SessionID) error {
					_, err := f.Submit(b.Context(), runners.Task{Session: id, Prompt: "go", Dir: dir, Settings: events.Settings{Model: "openai/scripted"}}, "")
					return err
				})
				each(jobs, func(id events.SessionID) error {
					summary, err := f.Session(id).Wait(b.Context(), "", client.Observer{})
					if err == nil && summary.Result != "done" {
						err = fmt.Errorf("job %s did not complete: %+v", id, summary)
					}
					return err
				})
				provider.mu.Lock()
				b.ReportMetric(float64(provider.served+provider.refused), "requests")
				b.ReportMetric(100*float64(provider.refused)/float64(provider.served+provider.refused), "%refused")
				provider.mu.Unlock()
			}
		})
	}
}
