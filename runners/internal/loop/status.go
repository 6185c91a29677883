package loop

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
)

// statusWait is how long runners have to answer [ListRunners].
const statusWait = 300 * time.Millisecond

// Status is a runner at work for one pool. The counts are the runner's, over all its pools.
type Status struct {
	Runner events.RunnerID `json:"runner"`
	Host   string          `json:"host"`
	Pool   events.Pool     `json:"pool"`
	Roles  []events.Kind   `json:"roles,omitempty"`
	Slots  int             `json:"slots"`
	// Sessions is the number that it owns now.
	Sessions  int          `json:"sessions"`
	Draining  bool         `json:"draining"`
	Started   time.Time    `json:"started"`
	Claims    int64        `json:"claims"`
	Takeovers int64        `json:"takeovers"`
	Usage     events.Usage `json:"usage"`
	CostUSD   float64      `json:"cost_usd"`
}

// activeServes holds the calls of Serve that have not returned, each with the context that ends when it drains.
type activeServes struct{ sync.Map }

// report lists a call of Serve in the runner's status until leave.
func (r *Runner) report(taking context.Context, duty Status) (leave func()) {
	duty.Runner, duty.Host, duty.Started = r.id, r.host, time.Now().UTC()
	r.serves.Store(&duty, taking)
	return func() { r.serves.Delete(&duty) }
}

func (r *Runner) answerStatus() (answers [][]byte) {
	stats := r.Stats()
	for key, taking := range r.serves.Range {
		duty := *key.(*Status)
		duty.Draining, duty.Sessions = taking.(context.Context).Err() != nil, stats.Sessions
		duty.Claims, duty.Takeovers, duty.Usage, duty.CostUSD = stats.Claims, stats.Takeovers, stats.Spend.Usage, stats.Spend.Cost
		if data, err := json.Marshal(duty); err == nil {
			answers = append(answers, data)
		}
	}
	return answers
}

// ListRunners returns the status of the runners that answer.
func ListRunners(ctx context.Context, store *stream.Store) ([]Status, error) {
	answers, err := store.AskRunners(ctx, statusWait)
	all := []Status{}
	for _, data := range answers {
		var duty Status
		if json.Unmarshal(data, &duty) == nil {
			all = append(all, duty)
		}
	}
	return all, err
}
