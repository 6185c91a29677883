package tools_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/runners/tools"
	"github.com/spool-runtime/spool/sandbox"
)

// shellSession makes calls as a session does, each in a turn of its own.
type shellSession struct {
	t     *testing.T
	ctx   context.Context
	shell *sandbox.Shell
	dir   string
	turn  int
}

func newShellSession(t *testing.T, confined bool) *shellSession {
	dir := t.TempDir()
	settings := events.Settings{Sandbox: events.Sandbox{Net: events.NetNone}}
	policy, err := guard.NewPolicy(settings, guard.Place{Workspace: dir})
	must(t, err)
	s := sandbox.NewShell(sandbox.ShellOptions{Workspace: dir, Policy: policy, Settings: settings.Sandbox, Confined: confined})
	t.Cleanup(s.Close)
	return &shellSession{t: t, ctx: t.Context(), shell: s, dir: dir}
}

// call returns the output and then the error, as the model sees them.
func (s *shellSession) call(name string, arguments events.JSON) string {
	s.turn++
	const id events.SessionID = "s"
	for _, tool := range tools.Builtin() {
		if spec, _ := tool.Spec(); spec.Name == name {
			out, err := tool.Run(s.ctx, tools.Call{Operation: id.Operation(1, s.turn, 0), Session: id, Workspace: s.dir, Shell: s.shell}, arguments)
			if err != nil {
				out += "\nerror: " + err.Error()
			}
			return out
		}
	}
	panic("no tool " + name)
}

func (s *shellSession) want(got string, parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			s.t.Errorf("got %.300q; want %q in it", got, part)
		}
	}
}

// until adds the output of a background command to text until that has part.
func (s *shellSession) until(text, id, part string) string {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !strings.Contains(text, part); time.Sleep(10 * time.Millisecond) {
		text += s.call("shell_output", events.JSON(`{"id":"`+id+`"}`))
		if time.Now().After(deadline) {
			s.t.Fatalf("got %.300q; want %q in it", text, part)
		}
	}
	return text
}

func TestBackgroundCommand(t *testing.T) {
	t.Parallel()
	s := newShellSession(t, false)
	const running = "[Background command bg-1-1-0 is running.]"
	started := s.call("shell", `{"command":"echo one; until [ -e go ]; do sleep 0.01; done; seq 100000; : >done; exec sleep 600","background":true}`)
	s.want(started, running)
	s.until(started, "bg-1-1-0", "one\n")
	if got := s.call("shell_output", `{"id":" BG-1-1-0"}`); got != running {
		t.Errorf("with nothing new, got %q", got)
	}
	s.want(s.call("shell_output", `{"id":"bg-9"}`), "error: ", "it has ended", "start it again", "running now: bg-1-1-0")
	s.call("shell", `{"command":": >go; until [ -e done ]; do sleep 0.01; done"}`)
	last := s.call("shell_kill", `{"id":"bg-1-1-0"}`)
	s.want(last, "earlier bytes omitted.]\n", "\n100000\n[Background command bg-1-1-0 has ended: signal 15")
	if len(last) > events.InlineLimit {
		t.Errorf("the result has %d bytes", len(last))
	}
	s.want(s.call("shell_kill", `{"id":"bg-1-1-0"}`), "has ended")
}

func TestBackgroundCommandEnds(t *testing.T) {
	t.Parallel()
	for arguments, want := range map[events.JSON]string{
		`{"command":"exit 3","background":true}`:                           "has ended: exit status 3",
		`{"command":"sleep 600","background":true,"timeout_seconds":0.01}`: "has ended: it timed out",
	} {
		s := newShellSession(t, false)
		s.until(s.call("shell", arguments), "bg-1-1-0", want)
	}
}

func TestBackgroundNeedsAShell(t *testing.T) {
	t.Parallel()
	play(t, t.TempDir(), "shell", step{`{"command":"true","background":true}`, "", "not available here"})
	play(t, t.TempDir(), "shell_kill", step{`{"id":"bg-1-1-0"}`, "", "it has ended"})
}

func TestShellTellsWhatWasBlocked(t *testing.T) {
	t.Parallel()
	if _, err := sandbox.Confinement(); err != nil {
		t.Skipf("commands cannot be confined here: %v", err)
	}
	s := newShellSession(t, true)
	got := s.call("shell", `{"command":"curl -s https://blocked.example"}`)
	if strings.Contains(got, "exit status 127") {
		t.Skip("curl is not installed")
	}
	s.want(got, "[The connection to blocked.example:443 is blocked by --net none", "Network(domain:blocked.example)")
	s.want(s.call("shell", `{"command":"true"}`), "[Exit status 0, no output.]")
}
