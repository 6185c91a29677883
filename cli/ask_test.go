package cli_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

// asks waits until the question has been put a number of times in all.
func (t *terminal) asks(times int) {
	t.m.Helper()
	if !eventually(func() bool { return strings.Count(t.shown.String(), "Allow? ") >= times }) {
		t.m.Fatalf("question %d does not come:\n%s", times, &t.shown)
	}
}

func (t *terminal) types(keys string) {
	t.m.Helper()
	_, err := t.keyboard.WriteString(keys)
	t.m.check(err)
}

// serveCalls scripts one reply with calls, which comes once the gate is open.
func serveCalls(m *machine, list ...scripted.Call) *gate {
	reply := newGate()
	m.serve(scripted.Script(func(req scripted.Request) scripted.Reply {
		if req.Turn > 1 {
			return scripted.Reply{Text: "done"}
		}
		reply.pass(req)
		return calls(list...)
	}))
	return reply
}

func TestQuestionsOnATerminal(t *testing.T) {
	m := newMachine(t)
	write := scripted.Call{Tool: "write_file", Arguments: `{"path":"note","content":"hello\u202e\n"}`}
	reply := serveCalls(m, shell("mkdir early"), write, shell("touch made"))
	term := m.startOnTerminal(true, "run", "--mode", "ask", "--session", "s", "go")
	term.types("y\nyes\nahead")
	term.shows("ahead")
	reply.open()
	for i, keys := range []string{"\n", "yes but no\n", "n Use make, please\n", "Y\n", "a\n"} {
		term.asks(i + 1)
		term.types(keys)
	}
	shown := term.finalScreen(0)
	for _, want := range []string{"mkdir early", "\x1b[32m+hello\\u202e\x1b[0m", "Always saves for this project: Bash(touch "} {
		if !strings.Contains(shown, want) {
			t.Errorf("%q does not show in %q", want, shown)
		}
	}
	receipts := m.receipts("s")
	var outcomes []events.Outcome
	for _, r := range receipts {
		outcomes = append(outcomes, r.Outcome)
	}
	if !slices.Equal(outcomes, []events.Outcome{events.OutcomeRefused, events.OutcomeOK, events.OutcomeOK}) ||
		!strings.Contains(string(receipts[0].Output), "says: Use make, please") {
		t.Errorf("got %+v", receipts)
	}
	m.spool("run", "--mode", "ask", "--on-ask", "deny", "--session", "later", "go")
	if later := m.receipts("later"); later[0].Outcome != events.OutcomeRefused || !strings.HasPrefix(string(later[2].Rule), "allow Bash(touch ") {
		t.Errorf("a later session gets %+v", later)
	}
}

func TestAQuestionThatGetsNoAnswerHere(t *testing.T) {
	m := newMachine(t)
	serveCalls(m, shell("touch one"), shell("touch two")).open()
	term := m.startOnTerminal(true, "run", "--mode", "ask", "--session", "s", "go")
	term.asks(1)
	term.types("y\x04\x04")
	if shown := term.finalScreen(3); !strings.Contains(shown, "spool approve s a") {
		t.Errorf("after Ctrl-D the terminal shows %q", shown)
	}

	term = m.startOnTerminal(true, "resume", "s")
	term.asks(1)
	m.spool("approve", "s", string(m.summary("s").Approvals[0].ID))
	term.asks(2)
	term.types("\x03")
	term.finalScreen(130)
	if receipts := m.receipts("s"); receipts[0].Outcome != events.OutcomeOK || receipts[1].Outcome != events.OutcomeSkipped {
		t.Errorf("after an answer from elsewhere and Ctrl-C, got %+v", receipts)
	}
}

func TestAQuestionOutlivesEveryProcess(t *testing.T) {
	m := newMachine(t)
	serveCalls(m, shell("echo once >> log")).open()
	term := m.startOnTerminal(true, "run", "--mode", "ask", "--session", "s", "go")
	term.asks(1)
	term.kill()

	term = m.startOnTerminal(true, "resume", "s")
	term.asks(1)
	term.shows("echo once >> log")
	term.types("y\n")
	term.finalScreen(0)
	asked := decode[event](m, m.spool("events", "s", "--json", "--type", "approval.requested"))
	if log := m.words("log"); len(asked) != 1 || !slices.Equal(log, []string{"once"}) {
		t.Errorf("the log has %d questions, and the effects are %q", len(asked), log)
	}
}
