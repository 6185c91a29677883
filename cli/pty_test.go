package cli_test

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/spool-runtime/spool/runners/model/scripted"
)

// terminal is a process whose standard streams are a pseudo-terminal.
type terminal struct {
	*process
	keyboard *os.File
	// found is how the terminal was set before the process started.
	found   term.State
	shown   output
	drained chan struct{}
}

func (m *machine) startOnTerminal(stdoutToo bool, args ...string) *terminal {
	keyboard, tty, err := pty.Open()
	m.check(err)
	defer tty.Close()
	m.Cleanup(func() { keyboard.Close() })
	m.check(pty.Setsize(keyboard, &pty.Winsize{Rows: 24, Cols: 80}))
	t := &terminal{process: m.command(args...), keyboard: keyboard, drained: make(chan struct{})}
	found, err := term.GetState(int(tty.Fd()))
	m.check(err)
	t.found, t.cmd.Stdin, t.cmd.Stderr = *found, tty, tty
	if stdoutToo {
		t.cmd.Stdout = tty
	}
	t.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	t.start()
	go func() { _, _ = io.Copy(&t.shown, keyboard); close(t.drained) }()
	return t
}

// finalScreen returns all that was shown, once the process has exited with a status.
func (t *terminal) finalScreen(status int) string {
	t.m.Helper()
	t.exits(status)
	<-t.drained
	return t.shown.String()
}

func (t *terminal) shows(text string) {
	t.m.Helper()
	if !eventually(func() bool { return strings.Contains(t.shown.String(), text) }) {
		t.m.Fatalf("the terminal does not show %q:\n%s", text, &t.shown)
	}
}

// stalling holds a reply back from the word "omega" on.
type stalling struct {
	http.ResponseWriter
	wait func()
}

func (s stalling) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func (s stalling) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte("omega")) {
		s.wait()
	}
	return s.ResponseWriter.Write(p)
}

// serveSlowAnswer scripts a call that prints an escape sequence, then an answer that stalls half-way.
func serveSlowAnswer(m *machine) *gate {
	rest := newGate()
	script := scripted.Script(func(req scripted.Request) scripted.Reply {
		if req.Turn == 1 {
			return calls(shell(`printf 'tool\033[2J'`))
		}
		return scripted.Reply{Text: "alpha \x1b]0;title\a omega"}
	})
	m.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		script.ServeHTTP(stalling{w, func() { rest.pass(scripted.Request{HTTP: r}) }}, r)
	}))
	return rest
}

func TestLiveViewStreams(t *testing.T) {
	m := newMachine(t)
	rest := serveSlowAnswer(m)
	term := m.startOnTerminal(true, "run", "go")
	term.shows("alpha")
	rest.open()
	shown := term.finalScreen(0)
	for text, want := range map[string]int{
		"alpha": 1, "omega": 1, "\x1b[36m→ shell\x1b[0m": 1, `tool\x1b[2J`: 1, `\x1b]0;title\x07`: 1, "completed after 2 turns": 1,
		"\x1b[2J": 0, "\x1b]": 0, "\a": 0,
	} {
		if n := strings.Count(shown, text); n != want {
			t.Errorf("%q shows %d times, want %d, in %q", text, n, want, shown)
		}
	}
}

func TestLiveViewWithNoColorAndRedirectedAnswer(t *testing.T) {
	m := newMachine(t)
	m.env = append(m.env, "NO_COLOR=1")
	serveSlowAnswer(m).open()
	term := m.startOnTerminal(false, "run", "go")
	if shown := term.finalScreen(0); strings.Contains(shown, "\x1b") || !strings.Contains(shown, "→ shell") {
		t.Errorf("the terminal shows %q", shown)
	}
	if answer := term.stdout.String(); answer != `alpha \x1b]0;title\x07 omega`+"\n" {
		t.Errorf("the answer is %q", answer)
	}
}

func TestCtrlCKeyDuringAReply(t *testing.T) {
	m := newMachine(t)
	serveSlowAnswer(m)
	term := m.startOnTerminal(true, "run", "--session", "s", "go")
	term.shows("alpha")
	_, err := term.keyboard.WriteString("\x03")
	m.check(err)
	if shown := term.finalScreen(130); !strings.Contains(shown, "cancelled after 1 turn") {
		t.Errorf("the terminal shows %q", shown)
	}
	if log := m.spool("events", "s", "--json"); strings.Contains(log, "alpha") {
		t.Errorf("half a reply was stored:\n%s", log)
	}
}
