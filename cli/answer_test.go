package cli_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/runners/model/scripted"
)

func askUser(question string) scripted.Call {
	return tool("ask_user", fmt.Sprintf(`{"question": %q, "options": ["red", "blue"]}`, question))
}

func (m *machine) hasAnswers(session string, want ...string) {
	m.Helper()
	var got []string
	for _, receipt := range m.receipts(session) {
		got = append(got, strings.TrimPrefix(string(receipt.Output), "The user answers: "))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		m.Errorf("answers (-want +got):\n%s", diff)
	}
}

func TestAnAgentsQuestionsOnATerminalOutliveAKill(t *testing.T) {
	m := newMachine(t)
	reply := serveCalls(m, askUser("First?"), askUser("Second?"))
	term := m.startOnTerminal(true, "run", "--session", "s", "go")
	term.types("typed ahead\n")
	term.shows("typed ahead")
	reply.open()
	term.shows("Answer: ")
	term.types("2\n")
	term.shows("\x1b[1mSecond?")
	term.kill()

	term = m.startOnTerminal(true, "resume", "s")
	term.shows("Answer: ")
	term.types("\nneither\n")
	term.finalScreen(0)
	m.hasAnswers("s", "blue", "neither")
}

func TestAnAgentsQuestionsInAChat(t *testing.T) {
	m := newMachine(t)
	serveCalls(m, askUser("First?"), askUser("Second?")).open()
	piped := m.command("chat", "--session", "s")
	piped.cmd.Stdin = strings.NewReader("go\n1\n")
	piped.start().exits(0)

	m.env = append(m.env, "TERM=xterm-256color")
	term := m.startOnTerminal(true, "chat", "--session", "s")
	term.shows("Type your answer")
	term.types("green\r")
	term.shows("done")
	term.types("\x04")
	term.finalScreen(0)
	m.hasAnswers("s", "red", "green")
}
