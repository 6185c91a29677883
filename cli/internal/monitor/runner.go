package monitor

import (
	"context"
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
)

// Runner watches a runtime that serves a pool.
type Runner struct {
	Runtime *runners.Runtime
	Options runners.ServeOptions
	// Draining is closed when the runner is told to stop.
	Draining <-chan struct{}
}

func (r Runner) draining() bool {
	select {
	case <-r.Draining:
		return true
	default:
		return false
	}
}

// Ready implements [Subject].
func (r Runner) Ready() error {
	switch {
	case r.draining():
		return errors.New("draining")
	case r.Runtime.Store().Connected() == 0:
		return errDisconnected
	default:
		return nil
	}
}

// Describe declares nothing, since which metrics there are depends on the connection.
func (Runner) Describe(chan<- *prometheus.Desc) {}

// Collect leaves out what it cannot learn, since a zero would be taken for a fact.
func (r Runner) Collect(to chan<- prometheus.Metric) {
	out, log := samples(to), r.Runtime.Store()
	out.connection(log)
	out.flag("spool_runner_draining", "Whether the runner has been told to stop.", r.draining())
	out.gauge("spool_runner_slots", "Sessions that the runner may run at once.", float64(r.Options.Slots))
	if stats, err := r.Runtime.Stats(); err == nil {
		out.runner(stats)
	}
	if log.Connected() == 0 {
		return
	}
	if backlog, err := log.Backlog(context.Background(), r.Options.Pool); err == nil {
		byLabel(out, prometheus.GaugeValue, "spool_pool_waiting", "Commands of the pool that no runner has taken yet.", "pool", map[events.Pool]uint64{r.Options.Pool: backlog.Waiting})
		byLabel(out, prometheus.GaugeValue, "spool_pool_taken", "Commands of the pool that are taken and not finished.", "pool", map[events.Pool]uint64{r.Options.Pool: backlog.Taken})
	}
}

func (out samples) runner(s runners.Stats) {
	const counter = prometheus.CounterValue
	out.gauge("spool_runner_sessions", "Sessions that the runner owns now.", float64(s.Sessions))
	out.counter("spool_runner_claims_total", "Claims on sessions.", float64(s.Claims))
	out.counter("spool_runner_takeovers_total", "Claims taken from an owner that was dead or silent.", float64(s.Takeovers))
	out.counter("spool_runner_fenced_total", "Sessions lost to another runner.", float64(s.Fenced))
	out.counter("spool_runner_commits_total", "Commits written.", float64(s.Commits))
	out.counter("spool_runner_cost_usd_total", "Dollars spent on models whose price is known.", s.Spend.Cost)
	byLabel(out, counter, "spool_runner_events_total", "Events committed.", "type", s.Events, events.TypeModelRequested, events.TypeModelFailed)
	byLabel(out, counter, "spool_runner_runs_total", "Runs ended.", "status", s.Runs, events.StatusCompleted, events.StatusFailed, events.StatusCancelled)
	byLabel(out, counter, "spool_runner_calls_total", "Tool calls ended.", "outcome", s.Calls, events.OutcomeOK, events.OutcomeUnknown)
	usage := s.Spend.Usage
	byLabel(out, counter, "spool_runner_tokens_total", "Tokens used. Input includes cache reads and writes.", "kind", map[string]int64{
		"input": usage.InputTokens, "output": usage.OutputTokens, "cache_read": usage.CacheReadTokens, "cache_write": usage.CacheWriteTokens,
	})
}
