package cli_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

func TestACommandRepeatedWithItsKey(t *testing.T) {
	m := newMachine(t).released()
	m.serve(scripted.Script(actionsModel))
	m.spool("run", "--session", "s", "hello")
	for _, args := range [][]string{{"fork", "s"}, {"fork", "s", "--share-tree", "--session", "named"}, {"send", "s", "again"}} {
		args = append(args, "--idempotency-key", "k")
		m.equal(strings.Join(args, " "), m.spool(args...), m.spool(args...))
	}
	m.equal("the sessions", strings.Count(m.spool("ls", "--json"), "\n"), 3)
	if diff := cmp.Diff([]string{"hello", "again"}, m.transcript("s").prompts()); diff != "" {
		t.Errorf("the prompts (-want +got):\n%s", diff)
	}
}

// The second answer is typed when the next question shows, or after 400 ms. On a machine so busy that the test itself
// is late for that, it would be a real answer, so it is left out.
func TestAnAnswerTypedTwice(t *testing.T) {
	for _, front := range []struct{ name, term, command, enter string }{
		{"run", "xterm", "run", "\n"}, {"chat", "xterm-256color", "chat", "\r"}, {"plain chat", "dumb", "chat", "\n"},
	} {
		t.Run(front.name, func(t *testing.T) {
			m := newMachine(t).released()
			m.env = append(m.env, "TERM="+front.term)
			serveCalls(m, shell("touch first"), shell("mkdir second")).open()
			args := []string{front.command, "--mode", "ask", "--session", "s"}
			if front.command == "run" {
				args = append(args, "go")
			}
			term := m.startOnTerminal(true, args...)
			if front.command == "chat" {
				term.shows("/help")
				term.types("go" + front.enter)
			}
			term.asks(1)
			pressed := time.Now()
			term.types("y" + front.enter)
			for time.Since(pressed) < 400*time.Millisecond && !strings.Contains(term.shown.String(), "mkdir second") {
				time.Sleep(5 * time.Millisecond)
			}
			if time.Since(pressed) < 500*time.Millisecond {
				term.types("y" + front.enter)
			}
			m.await("the second question is open", func() bool {
				_, after, _ := strings.Cut(term.shown.String(), "mkdir second")
				return strings.Contains(after, "Allow?")
			})
			term.types("n" + front.enter)
			m.await("the run has ended", func() bool { return m.summary("s").Status == events.StatusCompleted })
			var outcomes []events.Outcome
			for _, receipt := range m.receipts("s") {
				outcomes = append(outcomes, receipt.Outcome)
			}
			if diff := cmp.Diff([]events.Outcome{events.OutcomeOK, events.OutcomeRefused}, outcomes); diff != "" {
				t.Errorf("the outcomes (-want +got):\n%s", diff)
			}
			if diff := cmp.Diff([]string{"go"}, m.transcript("s").prompts()); diff != "" {
				t.Errorf("the prompts (-want +got):\n%s", diff)
			}
		})
	}
}
