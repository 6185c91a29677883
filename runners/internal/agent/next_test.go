package agent

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/projections"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

// story is a session driven with no I/O at all.
type story struct {
	state projections.State
	log   []events.Event
	now   time.Time
}

func newStory() *story {
	s := &story{now: time.Unix(0, 0)}
	s.add(
		events.SessionStarted{Settings: events.DefaultSettings().With(events.Settings{Model: "m/m", Mode: events.ModeAuto})},
		events.UserMessage{Text: "go"}, events.SessionClaimed{Fence: 1},
		events.PromptBuilt{Tools: []events.ToolSpec{
			{Name: "once", Effect: events.EffectOnce}, {Name: "again", Effect: events.EffectIdempotent}, {Name: "read", Effect: events.EffectRead},
			{Name: "asks", Effect: events.EffectOnce},
		}})
	return s
}

func (s *story) add(list ...events.Payload) {
	for _, data := range list {
		s.log = append(s.log, s.state.Record(events.Event{Time: s.now, Data: data}))
	}
}

func (s *story) next() Step {
	return Next(&s.state, World{Now: s.now, Judge: func(call projections.Call) guard.Verdict {
		if call.Tool == "asks" {
			return guard.Verdict{Action: guard.Ask}
		}
		return guard.Verdict{Action: guard.Allow}
	}})
}

func reply(stop events.Stop, tools ...string) events.AssistantMessage {
	message := events.AssistantMessage{Stop: stop}
	for i, tool := range tools {
		message.Blocks = append(message.Blocks, events.Block{Kind: events.BlockCall, ID: fmt.Sprint(i), Tool: tool})
	}
	return message
}

func paired(messages []projections.Message) error {
	var open []string
	for i, m := range messages {
		if at := slices.Index(open, m.CallID); m.Role == projections.RoleTool && at >= 0 {
			open = slices.Delete(open, at, at+1)
		} else if m.Role == projections.RoleTool || len(open) > 0 {
			return fmt.Errorf("message %d does not pair with %q", i, open)
		}
		for _, call := range m.Blocks.Calls() {
			open = append(open, call.ID)
		}
	}
	if len(open) > 0 {
		return errors.New("calls have no result")
	}
	return nil
}

// Commands and takeovers fall between any two steps of a session.
func TestAnyInterleavingKeepsThePromises(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newStory()
		ran := map[events.OperationID]int{}
		prompts := 1
		step := func(calm bool) {
			switch step := s.next().(type) {
			case Record:
				s.add(step.Event)
			case Judged:
				s.add(step.Event)
			case Propose:
				s.add(step.Request)
			case Rest:
				if open := s.state.Approval; open != nil {
					s.add(events.ApprovalDecided{ID: open.ID, Decision: rapid.SampledFrom([]events.Decision{events.Approved, events.Denied}).Draw(t, "answer")})
				}
			case Wait:
				s.now = step.Until
			case Ask:
				if err := paired(s.state.Messages); err != nil || len(s.state.Queued) > 0 {
					t.Fatalf("a request has %v, and %d prompts left out", err, len(s.state.Queued))
				}
				s.add(events.ModelRequested{Model: "m/m"})
			case Generate:
				switch {
				case calm:
					s.add(reply(events.StopEnd))
				case rapid.IntRange(0, 4).Draw(t, "fails") == 0:
					s.add(events.ModelFailed{RetryIn: rapid.SampledFrom([]time.Duration{0, time.Second}).Draw(t, "retry")})
				default:
					stop := rapid.SampledFrom([]events.Stop{events.StopEnd, events.StopEnd, events.StopLength, events.StopPause}).Draw(t, "stop")
					s.add(reply(stop, rapid.SliceOfN(rapid.SampledFrom([]string{"once", "again", "read", "asks", "other"}), 0, 4).Draw(t, "calls")...))
				}
			case Start:
				for _, intent := range step {
					i := intent.Call
					call, operation := s.state.Reply.Calls[i], s.state.Session.Operation(s.state.Run, s.state.Turns, i)
					ran[operation]++
					if call.Effect == events.EffectOnce && ran[operation] > 1 || call.Effect != events.EffectRead && len(step) > 1 ||
						call.Tool == "asks" && call.Answer.Decision != events.Approved ||
						call.Effect == "" || s.state.Reply.Stop == events.StopLength || s.state.Cancelling {
						t.Fatalf("%+v is started, in %v", call, step)
					}
					s.add(events.ToolStarted{Call: i})
				}
			case Execute:
				for _, i := range step.Calls {
					s.add(events.ToolFinished{Call: i, Outcome: events.OutcomeOK})
				}
			}
		}
		for _, move := range rapid.SliceOfN(rapid.IntRange(0, 11), 30, 200).Draw(t, "moves") {
			switch move {
			case 8:
				prompts++
				s.add(events.UserMessage{Text: "more"})
			case 9:
				s.add(events.SessionClaimed{})
			case 10:
				s.add(events.CancelRequested{})
			case 11:
				s.add(events.SessionResumed{})
			default:
				step(false)
			}
		}
		for n := 0; s.state.Running(); n++ {
			if step(true); n > 50 {
				t.Fatalf("the session does not come to rest: %#v", s.next())
			}
		}

		if err := paired(s.state.Messages); err != nil {
			t.Fatal(err)
		}
		for _, m := range s.state.Messages {
			if m.Role == projections.RoleUser {
				prompts--
			}
		}
		var again projections.State
		runs := 0
		for _, e := range s.log {
			again.Apply(e)
			if _, ok := e.Data.(events.RunFinished); ok {
				if runs++; e.Run != runs {
					t.Fatalf("run %d ends where run %d should", e.Run, runs)
				}
			}
		}
		if prompts != 0 || runs != s.state.Run || !reflect.DeepEqual(again, s.state) {
			t.Fatalf("%d prompts are lost, %d of %d runs ended, or the log folds to another state", prompts, runs, s.state.Run)
		}
	})
}

func TestTakeoversWithNoProgressFailTheRun(t *testing.T) {
	s := newStory()
	takeOver := func(times int) {
		for range times {
			s.add(events.ModelRequested{}, events.SessionClaimed{})
		}
	}
	takeOver(maxTakeovers - 1)
	s.add(events.ModelRequested{}, reply(events.StopPause))
	takeOver(maxTakeovers - 1)
	s.add(events.SessionResumed{})
	takeOver(maxTakeovers - 1)
	if step := s.next(); step != (Ask{Model: "m/m"}) {
		t.Fatalf("a reply and a resume each start the count again, yet the step is %#v", step)
	}
	takeOver(1)
	if end := s.next().(Record).Event.(events.RunFinished); end.Error.Code != events.CodeTakeovers {
		t.Fatalf("got %+v", end)
	}
}

func TestADraftLeavesItsSourceAlone(t *testing.T) {
	s, twin := newStory(), newStory()
	for _, each := range []*story{s, twin} {
		each.add(events.ModelRequested{}, reply(events.StopEnd, "once", "read"), events.UserMessage{Text: "queued"})
	}
	new(Agent).sketch(&s.state).add(
		events.ToolStarted{}, events.UserMessage{Text: "more"}, events.SessionClaimed{}, events.ToolFinished{}, events.ToolFinished{Call: 1},
		events.MemoryNoted{Text: "note"}, events.CompactionCompleted{To: 1, Shortened: []events.Shortened{{Seq: 6, Content: "short"}}},
	)
	if !reflect.DeepEqual(s.state, twin.state) {
		t.Fatalf("got %+v, want %+v", s.state, twin.state)
	}
}
