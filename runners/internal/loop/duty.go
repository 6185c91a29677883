package loop

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
)

// rollWait is how long runners have to answer a roll call.
const rollWait = 300 * time.Millisecond

// Duty is a runner at work for one pool. The counts are the runner's, over all its pools.
type Duty struct {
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

// duties holds the calls of Serve that have not returned, each with the context that ends when it drains.
type duties struct{ sync.Map }

// report puts a call of Serve on the roll until leave.
func (r *Runner) report(taking context.Context, duty Duty) (leave func()) {
	duty.Runner, duty.Host, duty.Started = r.id, r.host, time.Now().UTC()
	r.duties.Store(&duty, taking)
	return func() { r.duties.Delete(&duty) }
}

func (r *Runner) answerRoll() (answers [][]byte) {
	stats := r.Stats()
	for key, taking := range r.duties.Range {
		duty := *key.(*Duty)
		duty.Draining, duty.Sessions = taking.(context.Context).Err() != nil, stats.Sessions
		duty.Claims, duty.Takeovers, duty.Usage, duty.CostUSD = stats.Claims, stats.Takeovers, stats.Spend.Usage, stats.Spend.Cost
		if data, err := json.Marshal(duty); err == nil {
			answers = append(answers, data)
		}
	}
	return answers
}

// CallRoll returns the duties of the runners that answer.
func CallRoll(ctx context.Context, store *stream.Store) ([]Duty, error) {
	answers, err := store.CallRoll(ctx, rollWait)
	all := []Duty{}
	for _, data := range answers {
		var duty Duty
		if json.Unmarshal(data, &duty) == nil {
			all = append(all, duty)
		}
	}
	return all, err
}
