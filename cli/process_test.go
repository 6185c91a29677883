package cli_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
)

// machine is a user's home, data directory and project, in which real spool processes run.
type machine struct {
	*testing.T
	root, project string
	env           []string
	// binary is the test itself, with the race detector, unless [machine.released] has changed it.
	binary string
}

func newMachine(t *testing.T) *machine {
	t.Parallel()
	root := t.TempDir()
	m := &machine{T: t, binary: "spool", root: root, project: filepath.Join(root, "project"), env: append(cleanEnv(root), "SPOOL_MODE=auto")}
	m.check(os.Mkdir(m.project, 0o700))
	return m
}

// released has the machine run the build that CI has made, which takes a quarter of the time.
// It is for tests whose code others run under the race detector.
func (m *machine) released() *machine {
	if dir := os.Getenv("SPOOL_TEST_BIN"); dir != "" {
		m.binary = filepath.Join(dir, "spool")
	}
	return m
}

func (m *machine) check(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

// serve gives a scripted model to the processes that start from now on.
func (m *machine) serve(model http.Handler) {
	s := httptest.NewServer(model)
	m.Cleanup(s.Close)
	m.env = append(m.env, "OPENAI_BASE_URL="+s.URL+"/v1")
}

func (m *machine) await(what string, holds func() bool) {
	m.Helper()
	if !eventually(holds) {
		m.Fatalf("gave up waiting until %s", what)
	}
}

// words returns those of a file in the project, or none if it is not there.
func (m *machine) words(name string) []string {
	data, _ := os.ReadFile(filepath.Join(m.project, name))
	return strings.Fields(string(data))
}

func (m *machine) touch(name string) {
	m.Helper()
	m.check(os.WriteFile(filepath.Join(m.project, name), nil, 0o600))
}

// hosts reports whether the process serves the data directory.
func (p *process) hosts() bool {
	var card struct{ PID int }
	data, _ := os.ReadFile(filepath.Join(p.m.root, "data", "nats", "host.json"))
	return json.Unmarshal(data, &card) == nil && card.PID == p.pid()
}

// spool runs a command that must succeed, and returns its standard output.
func (m *machine) spool(args ...string) string {
	m.Helper()
	return m.start(args...).exits(0)
}

func (m *machine) receipts(session string) []projections.Receipt {
	m.Helper()
	return decode[projections.Receipt](m, m.spool("receipts", session, "--json"))
}

func (m *machine) summary(session string) projections.Summary {
	m.Helper()
	return decode[projections.Summary](m, m.spool("show", session, "--json"))[0]
}

type transcript struct {
	Messages    []projections.Message
	Compactions []projections.Pass
}

func (m *machine) transcript(session string) transcript {
	m.Helper()
	return decode[transcript](m, m.spool("show", session, "--json"))[0]
}

// event is the part of an event that the tests look at.
type event struct {
	Seq  int
	Turn int
	Type events.Type
}

func decode[T any](m *machine, output string) (values []T) {
	m.Helper()
	for line := range strings.Lines(output) {
		var value T
		if err := json.Unmarshal([]byte(line), &value); err != nil {
			m.Fatalf("%v in %q", err, line)
		}
		values = append(values, value)
	}
	return values
}

// output can be read while a process writes it.
type output struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.String()
}

type process struct {
	m              *machine
	cmd            *exec.Cmd
	stdout, stderr output
	done           chan struct{}
}

// command gives the process a group of its own, as a shell does for a job.
func (m *machine) command(args ...string) *process {
	p := &process{m: m, cmd: exec.Command(m.binary, args...), done: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = m.project, m.env, &p.stdout, &p.stderr
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return p
}

func (m *machine) start(args ...string) *process { return m.command(args...).start() }

func (p *process) start() *process {
	p.m.check(p.cmd.Start())
	go func() { _ = p.cmd.Wait(); close(p.done) }()
	p.m.Cleanup(func() {
		p.kill()
		if p.m.Failed() && p.stderr.String() != "" {
			p.m.Logf("%s wrote:\n%s", p, &p.stderr)
		}
	})
	return p
}

func (p *process) String() string { return fmt.Sprintf("%q", p.cmd.Args) }

func (p *process) pid() int { return p.cmd.Process.Pid }

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// kill is kill -9 of the process alone. It reports whether that is what ended it.
func (p *process) kill() bool {
	_ = p.cmd.Process.Kill()
	<-p.done
	return !p.cmd.ProcessState.Exited()
}

// exits waits for an exit status, and returns the standard output.
func (p *process) exits(status int) string {
	p.m.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		_ = p.cmd.Process.Signal(syscall.SIGQUIT) // for the stacks
		time.Sleep(time.Second)
		p.m.Fatalf("%s did not end", p)
	}
	if p.cmd.ProcessState.ExitCode() != status {
		p.m.Fatalf("%s: %s, want %d\n%s", p, p.cmd.ProcessState, status, &p.stdout)
	}
	return p.stdout.String()
}

// state returns a process's state as ps shows it, and Z for one that is gone.
func state(pid int) string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err == nil {
		text = text[bytes.LastIndexByte(text, ')')+1:]
	} else {
		text, _ = exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
	}
	return (strings.TrimSpace(string(text)) + "Z")[:1]
}

// commandLines returns those of the processes that are alive.
func (m *machine) commandLines() (lines []string) {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	if len(files) == 0 {
		text, err := exec.Command("ps", "-A", "-ww", "-o", "args=").Output()
		m.check(err)
		return strings.Split(string(text), "\n")
	}
	for _, name := range files {
		text, _ := os.ReadFile(name) // empty for one that has ended
		lines = append(lines, strings.TrimSpace(strings.ReplaceAll(string(text), "\x00", " ")))
	}
	return lines
}
