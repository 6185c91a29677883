package cli_test

import "testing"

func TestAMessageShowsWithTheQuestionOnATerminal(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"run", "chat"} {
		t.Run(command, func(t *testing.T) {
			m := newMachine(t)
			m.env = append(m.env, "TERM=xterm-256color")
			serveCalls(m, shell("touch refunded")).open()
			args := []string{command, "--mode", "ask", "--session", "s"}
			if command == "run" {
				args = append(args, "go")
			}
			term := m.startOnTerminal(true, args...)
			if command == "chat" {
				term.shows("openai/scripted")
				term.types("go\r")
			}
			term.shows("Allow?")
			m.spool("send", "s", "Stop, do not refund")
			term.shows("the agent has not seen it")
			m.spool("cancel", "s")
		})
	}
}
