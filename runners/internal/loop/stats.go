package loop

import (
	"maps"
	"sync"

	"github.com/spool-runtime/spool/events"
)

// Stats is what a runner has done since it started.
type Stats struct {
	// Sessions is the number that it owns now.
	Sessions int
	// Takeovers counts the claims taken from another owner, and Fenced those lost to one.
	Claims, Takeovers, Fenced int64
	Commits                   int64
	// Events counts those that it has committed, and Runs and Calls those of them that ended a run or a call.
	Events map[events.Type]int64
	Runs   map[events.Status]int64
	Calls  map[events.Outcome]int64
	// Spend is its sessions' own, without what their children spent elsewhere.
	Spend events.Spend
}

type counters struct {
	mu    sync.Mutex
	stats Stats
}

func (t *counters) count(change func(*Stats)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stats.Events == nil {
		t.stats.Events, t.stats.Runs, t.stats.Calls = map[events.Type]int64{}, map[events.Status]int64{}, map[events.Outcome]int64{}
	}
	change(&t.stats)
}

func (t *counters) sessions() (n int) {
	t.count(func(s *Stats) { n = s.Sessions })
	return n
}

func (s *Stats) committed(list []events.Event, cost float64) {
	s.Commits++
	s.Spend.Cost += max(cost, 0) // a fork starts from none
	for _, e := range list {
		s.Events[e.Type()]++
		switch data := e.Data.(type) {
		case events.SessionClaimed:
			s.Claims++
		case events.RunFinished:
			s.Runs[data.Status]++
		case events.ToolFinished:
			s.Calls[data.Outcome]++
			if data.Spend != nil {
				s.Spend.Usage = s.Spend.Usage.Plus(data.Spend.Usage)
			}
		case events.AssistantMessage:
			s.Spend.Usage = s.Spend.Usage.Plus(data.Usage)
		case events.ModelFailed:
			s.Spend.Usage = s.Spend.Usage.Plus(data.Usage)
		case events.CompactionVerified:
			s.Spend.Usage = s.Spend.Usage.Plus(data.Usage)
		}
	}
}

// Stats returns a copy of the runner's counts.
func (r *Runner) Stats() (copied Stats) {
	r.tally.count(func(s *Stats) {
		copied = *s
		copied.Events, copied.Runs, copied.Calls = maps.Clone(s.Events), maps.Clone(s.Runs), maps.Clone(s.Calls)
	})
	return copied
}
