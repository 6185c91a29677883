package cli_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

func (t transcript) prompts() (all []string) {
	for _, message := range t.Messages {
		if message.Role == projections.RoleUser {
			all = append(all, string(message.Content))
		}
	}
	return all
}

func chatModel(req scripted.Request) scripted.Reply {
	switch last := req.Last().Content; last {
	case "write":
		return calls(tool("write_file", `{"path": "a.txt", "content": "brand new\n"}`))
	case "stall":
		return scripted.Reply{Text: "# Title\n\nalpha \x1b]0;title\a\n\nthen\nomega"}
	default:
		return scripted.Reply{Text: fmt.Sprintf("reply%d has **%d** bytes", req.Turn, len(last))}
	}
}

func TestChatOnATerminal(t *testing.T) {
	m := newMachine(t)
	m.env = append(m.env, "TERM=xterm-256color")
	m.serveStalling(chatModel)
	chat := m.startOnTerminal(true, "chat", "--session", "s", "--mode", "ask")
	chat.shows("openai/scripted")
	chat.types("write\r")
	chat.shows("+brand new")
	chat.shows("Allow?")
	chat.types("y\r")
	chat.shows("reply2 has")
	m.equal("the file", m.words("a.txt"), "[brand new]")
	m.spool("wait", "s")
	chat.types("/undo\r")
	chat.shows("Rewound")
	m.equal("the file after /undo", m.words("a.txt"), "[]")

	chat.types("stall\r")
	chat.shows("alpha")
	chat.types("steer\r")
	m.await("the run is steered", func() bool { return len(m.transcript("s").prompts()) == 2 })
	chat.types("\x1b")
	chat.shows("Interrupted")

	m.check(pty.Setsize(chat.keyboard, &pty.Winsize{Rows: 12, Cols: 40}))
	chat.types("one\ntwo\\\r\x1b[200~a\tb\r\nc\x1b[201~\r")
	chat.shows("reply1 has")
	m.spool("wait", "s")
	chat.types("\x1b[A\x1b[A\x1b[A\x1b[A\r") // a recalled prompt of three lines takes three presses to leave
	m.await("a prompt is recalled", func() bool { return len(m.transcript("s").prompts()) == 4 })
	m.equal("the prompts", fmt.Sprintf("%q", m.transcript("s").prompts()), `["stall" "steer" "one\ntwo\na\tb\nc" "steer"]`)
	chat.types("\x04")

	shown := chat.finalScreen(0)
	if strings.Contains(shown, "\x1b]0;") || strings.Contains(shown, "**") || strings.Contains(shown, "\x1b[?1049h") {
		t.Errorf("the terminal got a model's escape, raw Markdown or another screen: %q", shown)
	}
	for changed, restored := range map[string]string{"\x1b[?2004h": "\x1b[?2004l", "\x1b[?25l": "\x1b[?25h"} {
		if strings.LastIndex(shown, changed) > strings.LastIndex(shown, restored) {
			t.Errorf("%q was left in force", changed)
		}
	}
	after, err := term.GetState(int(chat.keyboard.Fd()))
	m.check(err)
	if *after != chat.found {
		t.Errorf("the terminal was %+v, and is left as %+v", chat.found, *after)
	}
}

func TestChatFromAPipe(t *testing.T) {
	m := newMachine(t).released()
	m.serveStalling(chatModel)
	m.save(".spool/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies up\n---\nBe tidy.\n")
	say := func(input string, args ...string) string {
		p := m.command(append([]string{"chat"}, args...)...)
		p.cmd.Stdin = strings.NewReader(input)
		return p.start().exits(0)
	}
	shown := say("\ufeff/undo\r\n/model openai/first\r\n/MODE ask\r\n\r\n/tidy up\r\n/nope\r\n/compact\r\nwrite\r\n")
	shown += say("n not now\n/model nope\n/model openai/second\n/etc/hosts is text\n/exit\nnever\n", "--continue")
	for text, want := range map[string]int{
		"no conversation yet": 1, "> /tidy up": 2, "neither a command nor a skill": 1, "compacted the context": 2, "Allow?": 2, "denied by": 1, "is not valid": 1, "reply4": 1, "never": 0,
	} {
		if n := strings.Count(shown, text); n != want {
			t.Errorf("%q shows %d times, want %d, in:\n%s", text, n, want, shown)
		}
	}
	said := m.transcript("last")
	m.equal("the skill", strings.HasSuffix(strings.TrimSpace(said.prompts()[0]), "Be tidy."), true)
	m.equal("the models", []any{said.Messages[1].Model, said.Messages[len(said.Messages)-1].Model}, "[openai/first openai/second]")
}
