package machines

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/inference"
	"github.com/spool-runtime/spool/runners/internal/loop"
	"github.com/spool-runtime/spool/runners/internal/provider/render"
)

// The real planner meets random conversations, windows and values of keep_recent.
func TestLong_EveryRequestFitsAndKeepsTheTask(t *testing.T) {
	table := newTable(t)
	var passes, tooLarge, finished int
	rapid.Check(t, func(t *rapid.T) {
		text := func(label string, most int) events.Text {
			size := rapid.SampledFrom([]int{1, 20, most / 20, most / 20, most}).Draw(t, label)
			return events.Text(strings.Repeat("é "+label+"\n", size/8+1))
		}
		window := rapid.IntRange(1500, 12_000).Draw(t, "window")
		task := "TASK " + text("task", 2000)
		s := &story{table: table, state: &projections.State{}}
		s.add(events.SessionStarted{Settings: events.DefaultSettings().With(events.Settings{
			Model: "m/m", Tools: "read,remember,recall", ContextWindow: window, KeepRecent: rapid.IntRange(-1, 9).Draw(t, "keep"),
			Compaction: rapid.SampledFrom([]events.Strategy{events.StrategyStructured, events.StrategyVerified}).Draw(t, "strategy"),
		})}, events.UserMessage{Text: task}, events.SessionClaimed{})
		turns := rapid.IntRange(5, 60).Draw(t, "turns")

		for steps := 0; s.state.Busy(); steps++ {
			if steps > 20*(turns+1) {
				t.Fatalf("it does not end: %#v", s.next())
			}
			step := s.next()
			for _, data := range loop.EventsOf(step) {
				if intent, ok := data.(events.ModelRequested); ok {
					checkRequest(t, s.state, intent, task, window)
				}
				s.add(data)
			}
			switch nameOf(step) {
			case "generate":
				step.(loop.Effect).Run(context.Background()) // the next digest goes on from that of a request that was sent
				if s.state.Request.Intent.Verify != nil {
					s.add(events.CompactionVerified{Missed: text("missed", 8000)})
					break
				}
				message := reply(events.StopEnd)
				if s.state.Turns < turns {
					message = reply(events.StopPause, strings.Fields(strings.Repeat("read ", rapid.IntRange(0, 4).Draw(t, "calls")))...)
				}
				message.Blocks = append(message.Blocks, events.Block{Kind: events.BlockText, Text: text("reply", 1500)})
				s.add(message)
			case "execute":
				switch rapid.IntRange(0, 9).Draw(t, "meanwhile") {
				case 0:
					s.add(events.UserMessage{Text: text("steer", 1000)})
				case 1:
					s.add(events.MemoryNoted{Text: events.Text(fmt.Sprint("fact ", steps))})
				case 2:
					s.add(events.CompactionRequested{})
				}
				for _, i := range s.running() {
					s.add(events.ToolFinished{Call: i, Outcome: events.OutcomeOK, Output: "[WORKING MEMORY]\n" + text("result", 60_000)})
				}
			}
		}
		passes += s.state.Context.Passes
		switch {
		case s.state.Status == events.StatusCompleted:
			finished++
		case s.state.Error.Code == events.CodeContextTooLarge && window < 3000:
			tooLarge++
		default:
			t.Fatalf("the run ended with %v", s.state.Error)
		}
	})
	if passes < 200 || finished < 2*tooLarge {
		t.Errorf("the cases are too easy or too hard: %d passes, %d finished, %d too large", passes, finished, tooLarge)
	}
}

func checkRequest(t *rapid.T, s *projections.State, intent events.ModelRequested, task events.Text, window int) {
	req := inference.RequestOf(s, intent)
	if err := paired(req.Messages); err != nil {
		t.Fatal(err)
	}
	size, summaries := projections.PromptTokens(s.Prompt)+projections.TextTokens(req.Memory), 0
	for _, m := range req.Messages {
		size += m.Tokens()
		if strings.HasPrefix(string(m.Content), "[COMPACTED CONTEXT]") {
			summaries++
		}
	}
	limit := projections.Threshold(window)
	if intent.Verify != nil {
		limit = window
	}
	slots := strings.Count(string(req.System+req.Dynamic+req.Memory), "[WORKING MEMORY]")
	if size > limit || summaries > 1 || slots != min(len(s.Context.Memory), 1) || !strings.Contains(string(req.Messages[0].Content), string(task)) {
		t.Fatalf("the request has %d tokens of %d, %d summaries and %d slots, and starts %.200q", size, limit, summaries, slots, req.Messages[0].Content)
	}
	if body, err := render.Body(intent.Renderer, req); err != nil || events.Sum(body) != intent.Digest {
		t.Fatalf("the digest is not that of the body: %v", err)
	}
}
