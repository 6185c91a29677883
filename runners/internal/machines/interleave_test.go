package machines

import (
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/loop"
)

// Commands and takeovers fall between any two steps of a session.
func TestAnyInterleavingKeepsThePromises(t *testing.T) {
	table := newTable(t)
	rapid.Check(t, func(t *rapid.T) {
		s := newStory(table, events.Settings{})
		ran := map[events.OperationID]int{}
		prompts := 1
		step := func(calm bool) {
			next := s.next()
			for _, data := range loop.EventsOf(next) {
				switch data := data.(type) {
				case events.ModelRequested:
					if err := paired(s.state.Messages); err != nil || len(s.state.Queued) > 0 {
						t.Fatalf("a request has %v, and %d prompts left out", err, len(s.state.Queued))
					}
				case events.ToolStarted:
					call, operation := s.state.Reply.Calls[data.Call], s.state.Session.Operation(s.state.Run, s.state.Turns, data.Call)
					ran[operation]++
					if call.Effect == events.EffectOnce && ran[operation] > 1 || call.Effect != events.EffectRead && len(loop.EventsOf(next)) > 1 ||
						call.Tool == "asks" && call.Answer.Decision != events.Approved ||
						call.Effect == "" || s.state.Reply.Stop == events.StopLength || s.state.Cancelling {
						t.Fatalf("%+v is started, in %v", call, next)
					}
				}
				s.add(data)
			}
			switch nameOf(next) {
			case "release":
				if approvals := s.state.Approvals(); len(approvals) > 0 {
					open := approvals[0]
					s.add(events.ApprovalDecided{ID: open.ID, Decision: rapid.SampledFrom([]events.Decision{events.Approved, events.Denied}).Draw(t, "answer")})
				}
			case "wait":
				_, s.now = s.state.NextModel(s.now)
			case "generate":
				switch {
				case calm:
					s.add(reply(events.StopEnd))
				case rapid.IntRange(0, 4).Draw(t, "fails") == 0:
					s.add(events.ModelFailed{RetryIn: rapid.SampledFrom([]time.Duration{0, time.Second}).Draw(t, "retry")})
				default:
					stop := rapid.SampledFrom([]events.Stop{events.StopEnd, events.StopEnd, events.StopLength, events.StopPause}).Draw(t, "stop")
					s.add(reply(stop, rapid.SliceOfN(rapid.SampledFrom([]string{"once", "again", "read", "asks", "other"}), 0, 4).Draw(t, "calls")...))
				}
			case "execute":
				for _, i := range s.running() {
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
			step(true)
			if n > 50 {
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
				runs++
				if e.Run != runs {
					t.Fatalf("run %d ends where run %d should", e.Run, runs)
				}
			}
		}
		if prompts != 0 || runs != s.state.Run || !reflect.DeepEqual(&again, s.state) {
			t.Fatalf("%d prompts are lost, %d of %d runs ended, or the log folds to another state", prompts, runs, s.state.Run)
		}
	})
}

func TestTakeoversWithNoProgressFailTheRun(t *testing.T) {
	s := newStory(newTable(t), events.Settings{})
	takeOver := func(times int) {
		for range times {
			s.add(events.ModelRequested{}, events.SessionClaimed{})
		}
	}
	takeOver(loop.MaxTakeovers - 1)
	s.add(events.ModelRequested{}, reply(events.StopPause))
	takeOver(loop.MaxTakeovers - 1)
	s.add(events.SessionResumed{})
	takeOver(loop.MaxTakeovers - 1)
	if step := s.next(); nameOf(step) != "intent" {
		t.Fatalf("a reply and a resume each start the count again, yet the step is %#v", step)
	}
	takeOver(1)
	if end := s.next().(loop.Decision)[0].(events.RunFinished); end.Error.Code != events.CodeTakeovers {
		t.Fatalf("got %+v", end)
	}
}

func TestADraftLeavesItsSourceAlone(t *testing.T) {
	table := newTable(t)
	s, twin := newStory(table, events.Settings{}), newStory(table, events.Settings{})
	for _, each := range []*story{s, twin} {
		each.add(events.ModelRequested{}, reply(events.StopEnd, "once", "read"), events.UserMessage{Text: "queued"})
	}
	(&story{state: s.state.Draft()}).add(
		events.ToolStarted{}, events.UserMessage{Text: "more"}, events.SessionClaimed{}, events.ToolFinished{}, events.ToolFinished{Call: 1},
		events.MemoryNoted{Text: "note"}, events.CompactionCompleted{To: 1, Shortened: []events.Shortened{{Seq: 6, Content: "short"}}},
	)
	if !reflect.DeepEqual(s.state, twin.state) {
		t.Fatalf("got %+v, want %+v", s.state, twin.state)
	}
}
