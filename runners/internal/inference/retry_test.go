package inference

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/model"
)

var (
	outage      = model.Error{Code: events.CodeUnavailable, Status: 503, Retryable: true}
	unreachable = model.Error{Code: events.CodeUnreachable, Retryable: true}
	wrongKey    = model.Error{Code: events.CodeAuth, Status: 401}
)

// story is a session's requests, on a simulated clock.
type story struct {
	state projections.State
	now   time.Time
}

func (s *story) add(list ...events.Payload) {
	for _, data := range list {
		s.state.Record(events.Event{Time: s.now, Data: data})
	}
}

func newRun(pool events.Pool, settings events.Settings) *story {
	s := &story{now: time.Unix(0, 0)}
	settings.Model = "m/m"
	s.add(events.SessionStarted{Pool: pool, Settings: events.DefaultSettings().With(settings)}, events.UserMessage{Text: "go"}, events.SessionClaimed{Fence: 1})
	return s
}

// ask makes requests until the run ends, or has had so many turns.
// Each takes a second, and answer gives its failure. It returns the models that were asked.
func (s *story) ask(turns int, answer func(events.ModelRef) *model.Error) (asked []events.ModelRef) {
	for s.state.Turns < turns {
		if fatal := s.state.Request.Fatal; fatal != nil {
			s.add(events.RunFinished{Status: events.StatusFailed, Error: fatal})
			break
		}
		ref, at := s.state.NextModel(s.now)
		if s.now.Before(at) {
			s.now = at
			continue
		}
		intent := events.ModelRequested{Model: ref, Server: ref.Provider()}
		if ref != s.state.Settings.Model {
			intent.Fallback.Model = ref
		}
		s.add(intent)
		s.now, asked = s.now.Add(time.Second), append(asked, ref)
		if failure := answer(ref); failure != nil {
			s.add(retryPolicyOf(&s.state).failed(*failure, time.Second))
		} else {
			s.add(events.AssistantMessage{Stop: events.StopPause})
		}
	}
	return asked
}

func TestHowLongAFailureIsWaitedOut(t *testing.T) {
	hasty := outage
	hasty.RetryAfter = time.Millisecond
	later := outage
	later.RetryAfter = time.Hour
	broken := model.Error{Code: events.CodeBrokenStream, Status: 200, Retryable: true}
	for name, tc := range map[string]struct {
		pool         events.Pool
		settings     events.Settings
		failure      model.Error
		waits        time.Duration
		fewest, most int
		says         string
	}{
		"an outage":                          {"p", events.Settings{}, outage, 30 * time.Minute, 60, 85, "--retry-for"},
		"a shorter time":                     {"p", events.Settings{RetryFor: time.Minute}, outage, time.Minute, 7, 9, "tried for 1m0s"},
		"a server that asks for 1ms":         {"p", events.Settings{}, hasty, 30 * time.Minute, 60, 100, "--retry-for"},
		"a wait that is too long":            {"p", events.Settings{}, later, 0, 1, 1, "asks for a wait of 1h"},
		"counted attempts":                   {"p", events.Settings{MaxAttempts: 6}, outage, 0, 6, 6, "attempt 6 of 6"},
		"replies that break off":             {"p", events.Settings{}, broken, 0, maxUnusable, maxUnusable, "could not be used"},
		"a wrong key":                        {"p", events.Settings{FallbackModels: []events.ModelRef{"f/f"}}, wrongKey, 0, 1, 1, ""},
		"no answer in a pool":                {"p", events.Settings{}, unreachable, 30 * time.Minute, 60, 85, ""},
		"no answer in the foreground":        {"~s", events.Settings{}, unreachable, 0, 1, 1, ""},
		"a port that hangs up":               {"~s", events.Settings{}, model.Error{Code: events.CodeBrokenStream, Retryable: true}, 0, 3, 3, ""},
		"no answer from the fallback either": {"~s", events.Settings{FallbackModels: []events.ModelRef{"f/f"}}, unreachable, 0, 2, 2, ""},
	} {
		s := newRun(tc.pool, tc.settings)
		start := s.now
		asked := s.ask(1, func(events.ModelRef) *model.Error { return &tc.failure })
		took := s.now.Sub(start)
		wrongTime := tc.waits > 0 && (took < tc.waits || took > tc.waits+3*time.Second)
		if wrongTime || len(asked) < tc.fewest || len(asked) > tc.most || s.state.Error.Code != tc.failure.Code || !strings.Contains(s.state.Error.Error(), tc.says) {
			t.Errorf("%s: %d requests in %s, and then %+v", name, len(asked), took, s.state.Error)
		}
	}
}

func TestAnAddressThatHasAnsweredIsWaitedFor(t *testing.T) {
	s := newRun("~s", events.Settings{})
	back := s.now.Add(20 * time.Minute)
	s.ask(2, func(events.ModelRef) *model.Error {
		if s.state.Turns == 1 && s.now.Before(back) {
			return &unreachable
		}
		return nil
	})
	if s.state.Turns != 2 {
		t.Errorf("the run ended with %v", s.state.Error)
	}
}

func TestFallbacksTakeOverAndHandBack(t *testing.T) {
	s := newRun("p", events.Settings{FallbackModels: []events.ModelRef{"bad/f", "good/f"}})
	back := s.now.Add(5 * time.Minute)
	asked := s.ask(400, func(ref events.ModelRef) *model.Error {
		switch {
		case ref == "bad/f":
			return &wrongKey
		case ref == "m/m" && s.now.Before(back):
			return &outage
		}
		return nil
	})
	counts := map[events.ModelRef]int{}
	for _, ref := range asked[:300] {
		counts[ref]++
	}
	if diff := cmp.Diff([]events.ModelRef{"m/m", "bad/f"}, asked[:2]); diff != "" {
		t.Error(diff)
	}
	if counts["bad/f"] != 1 || counts["m/m"] > 25 || asked[335] != "m/m" || s.state.Turns != 400 {
		t.Errorf("the outage had the requests %v, then came %s, and the run ended with %v", counts, asked[335], s.state.Error)
	}
}

func TestASessionOfTheFirstReleaseBecomesPatient(t *testing.T) {
	for recorded, want := range map[int]int{6: 0, 2: 2} {
		s := &story{}
		s.add(events.SessionStarted{Settings: events.Settings{Model: "m/m", MaxAttempts: recorded}})
		if got := s.state.Settings; got.MaxAttempts != want || got.RetryFor != 30*time.Minute || got.RequestTimeout != time.Hour {
			t.Errorf("%d attempts became %+v", recorded, got)
		}
	}
}
