package screen

import (
	"strings"
	"testing"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
)

func reply(text events.Text, calls ...events.Block) events.AssistantMessage {
	return events.AssistantMessage{Blocks: append(events.Blocks{{Kind: events.BlockText, Text: text}}, calls...)}
}

func read(path string) events.Block {
	return events.Block{Kind: events.BlockCall, Tool: "read_file", Arguments: events.JSON(`{"path":"` + path + `"}`)}
}

// watch plays events to a view, each reply's text first, as a client does.
func watch(terminal bool, payloads ...events.Payload) string {
	var out strings.Builder
	s := New(&out)
	s.Terminal = terminal
	view := NewLive(s, "s")
	observer := view.Observer()
	for _, data := range payloads {
		if message, ok := data.(events.AssistantMessage); ok && observer.Text != nil {
			observer.Text(string(message.Blocks.Text()))
		}
		observer.Event(events.Event{Data: data})
	}
	view.End(projections.Summary{Status: events.StatusCompleted, Turns: 2, Usage: events.Usage{InputTokens: 10, OutputTokens: 3}})
	return out.String()
}

var twoTurns = []events.Payload{
	events.UserMessage{Text: "the prompt"},
	events.SessionClaimed{},
	events.ModelFailed{Error: events.Failure{Message: "busy"}, RetryIn: time.Second},
	reply("Reading.", read("a"), read("b")),
	events.ToolStarted{Call: 0, Tool: "read_file"},
	events.ToolStarted{Call: 1, Tool: "read_file"},
	events.ToolFinished{Call: 0, Tool: "read_file", Outcome: events.OutcomeOK, Output: "1\n2\n3\n4\n"},
	events.ToolFinished{Call: 1, Tool: "read_file", Outcome: events.OutcomeError, Output: "1\n2\n3\n4\n5", Duration: 2 * time.Millisecond},
	events.UserMessage{Text: "steer"},
	reply("The answer."),
}

func TestLiveOnATerminal(t *testing.T) {
	const want = `session s
retrying in 1s: busy
Reading.
→ read_file a
→ read_file b
  ok read_file a
    1
    2
    3
    (1 line more)
  error read_file b (2ms)
    3
    4
    5
    (2 lines more)
> steer
The answer.
completed after 2 turns; 10 tokens in, 3 out
`
	if got := watch(true, twoTurns...); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestLiveInAFile(t *testing.T) {
	const want = `session s
Reading.
→ read_file a
→ read_file b
  ok read_file a
  error read_file b (2ms)
    3
    4
    5
    (2 lines more)
> steer
completed after 2 turns; 10 tokens in, 3 out
`
	if got := watch(false, twoTurns...); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	if got := watch(false, twoTurns[:3]...); got != "" {
		t.Errorf("a run that does nothing shows %q", got)
	}
}

func TestOverflowAndRecoveryAreNoError(t *testing.T) {
	recovery := []events.Payload{
		events.ModelFailed{Error: events.Failure{Code: events.CodeContextOverflow, Message: "error 400"}},
		events.CompactionCompleted{Reason: events.ReasonOverflow, From: 2, To: 8, Before: 9000, After: 3000, Shortened: make([]events.Shortened, 1)},
	}
	for _, terminal := range []bool{false, true} {
		got := watch(terminal, recovery...)
		if strings.Contains(got, "error") || !strings.Contains(got, "\ncompacted the context (overflow): 9000 → 3000 tokens, 6 messages cut, 1 result shortened\n") {
			t.Errorf("got\n%s", got)
		}
	}
}

func TestSpendShowsAKnownCost(t *testing.T) {
	for want, usd := range map[string]*float64{"": nil, "; $0.00": new(0.0), "; under $0.0001": new(1e-6), "; $0.0123": new(0.01234), "; $12.35": new(12.349)} {
		if got := Spend(events.Usage{}, usd); got != "0 tokens in, 0 out"+want {
			t.Errorf("got %q, want it to end in %q", got, want)
		}
	}
}

func TestABlockedConnectionShowsWholeAndOnce(t *testing.T) {
	const note = "The connection to packages.internal.example:443 is blocked by --net none. The user can pass --net all, or allow Network(domain:packages.internal.example)."
	for _, terminal := range []bool{true, false} {
		for _, outcome := range []events.Outcome{events.OutcomeOK, events.OutcomeError} {
			shown := watch(terminal, events.ToolFinished{Tool: "shell", Outcome: outcome, Output: "1\n2\n3\n4\n[" + note + "]"})
			if !strings.Contains(shown, "\n    "+note+"\n") || strings.Count(shown, "The connection") != 1 {
				t.Errorf("terminal %t, %s:\n%s", terminal, outcome, shown)
			}
		}
	}
}
