package sandbox

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A test binary with these variables acts as a runner, for a test to kill.
const (
	runnerDir    = "SANDBOX_TEST_DIR"
	runnerScript = "SANDBOX_TEST_SCRIPT"
)

func TestMain(m *testing.M) {
	serveIfAsked()
	if dir := os.Getenv(runnerDir); dir != "" {
		if w, err := Open(dir); err == nil {
			_, _ = w.Run(context.Background(), Command{Script: os.Getenv(runnerScript), Output: io.Discard})
		}
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func run(t *testing.T, w *Workspace, script string) (string, Exit) {
	t.Helper()
	var out strings.Builder
	exit, err := w.Run(t.Context(), Command{Script: script, Timeout: time.Minute, Output: &out})
	must(t, err)
	return out.String(), exit
}

// eachShell runs test with bash on the PATH, if there is one, and without.
func eachShell(t *testing.T, test func(*testing.T)) {
	t.Run("default", test)
	t.Run("sh", func(t *testing.T) {
		bin := t.TempDir()
		for _, name := range []string{"sh", "sleep", "cat", "mv", "ps"} {
			path, err := exec.LookPath(name)
			must(t, err)
			must(t, os.Symlink(path, bin+"/"+name))
		}
		t.Setenv("PATH", bin)
		test(t)
	})
}

func need(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("%s is not installed", program)
		}
	}
}

func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !ok(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// pids waits for a script to add n process ids to the file "pids".
func pids(t *testing.T, w *Workspace, n int) []int {
	t.Helper()
	var data []byte
	eventually(t, "process ids", func() bool {
		data, _ = os.ReadFile(w.at("pids"))
		return strings.Count(string(data), "\n") == n
	})
	var ids []int
	for field := range strings.FieldsSeq(string(data)) {
		pid, err := strconv.Atoi(field)
		must(t, err)
		ids = append(ids, pid)
	}
	return ids
}

// alive does not count a zombie, as it is for init to reap those.
func alive(t *testing.T, pid int) bool {
	t.Helper()
	state, err := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
	if _, gone := errors.AsType[*exec.ExitError](err); gone {
		return false
	}
	must(t, err)
	return !strings.Contains(string(state), "Z")
}

func wantDead(t *testing.T, ids []int) {
	t.Helper()
	for _, pid := range ids {
		if alive(t, pid) {
			t.Errorf("process %d is left", pid)
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

// family starts a child and a grandchild that ignore SIGTERM, and records three ids.
const family = `
trap '' TERM HUP
echo started
echo $$ >>pids
sh -c 'sleep 600 & echo $! >>pids; echo $$ >>pids; : >ready; wait' &
until [ -e ready ]; do sleep 0.01; done
`

func TestRun(t *testing.T) {
	eachShell(t, func(t *testing.T) {
		w := workspace(t, nil)
		for _, c := range []struct {
			script, out string
			exit        Exit
		}{
			{"echo 1; echo 2 >&2; echo 3", "1\n2\n3\n", Exit{}},
			{"pwd", w.dir + "\n", Exit{}},
			{"echo no; exit 7", "no\n", Exit{Code: 7}},
			{"kill -KILL 0", "", Exit{Code: -1, Signal: syscall.SIGKILL}},
			{"cat; echo $#", "0\n", Exit{}},
			{"(: </dev/tty) 2>/dev/null || echo no terminal", "no terminal\n", Exit{}},
			{"(: >&3) 2>/dev/null || echo no lifeline", "no lifeline\n", Exit{}},
			{"jobs; wait; sleep 0 & wait; echo done", "done\n", Exit{}},
			{"-x 2>/dev/null", "", Exit{Code: 127}},
		} {
			if out, exit := run(t, w, c.script); out != c.out || exit != c.exit {
				t.Errorf("%s: got %q, %+v; want %q, %+v", c.script, out, exit, c.out, c.exit)
			}
		}
	})
}

func TestRunPrefersBash(t *testing.T) {
	need(t, "bash")
	if out, _ := run(t, workspace(t, nil), "shopt -qo posix || echo ${BASH_VERSION:+bash}"); out != "bash\n" {
		t.Errorf("got %q", out)
	}
}

func TestRunHidesKeys(t *testing.T) {
	for _, name := range []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "SPOOL_DATA", "NATS_PASSWORD"} {
		t.Setenv(name, "must-not-show")
	}
	t.Setenv("SPOOLER", "kept")
	out, _ := run(t, workspace(t, nil), "env | grep -e must-not-show -e ^SPOOLER=")
	if out != "SPOOLER=kept\n" {
		t.Errorf("got %q", out)
	}
}

func TestRunRefusesWhatCannotStart(t *testing.T) {
	w := workspace(t, nil)
	for script, part := range map[string]string{"echo \x00": "NUL byte", strings.Repeat(":", 8<<20): "too long"} {
		_, err := w.Run(t.Context(), Command{Script: script, Output: io.Discard})
		wantError(t, err, part)
	}
}

func TestRunKillsWhatTheShellLeaves(t *testing.T) {
	need(t, "ps")
	eachShell(t, func(t *testing.T) {
		w := workspace(t, nil)
		if out, exit := run(t, w, family); out != "started\n" || exit != (Exit{Killed: 2}) {
			t.Errorf("got %q, %+v", out, exit)
		}
		wantDead(t, pids(t, w, 3))
	})
}

func TestRunKillsOtherProcessGroups(t *testing.T) {
	need(t, "ps", "bash")
	w := workspace(t, nil)
	run(t, w, "set -m"+family)
	wantDead(t, pids(t, w, 3))
}

func TestRunReturnsThoughAnEscapedProcessHoldsThePipe(t *testing.T) {
	need(t, "setsid")
	w := workspace(t, nil)
	out, exit := run(t, w, `setsid sh -c 'echo $$ >pids; exec sleep 600' & until [ -s pids ]; do sleep 0.01; done; echo done`)
	must(t, syscall.Kill(pids(t, w, 1)[0], syscall.SIGKILL))
	if out != "done\n" || exit != (Exit{}) {
		t.Errorf("got %q, %+v", out, exit)
	}
}

// timeOut runs script until a timeout finds it past the making of "ready".
func timeOut(t *testing.T, script string) (*Workspace, string, Exit) {
	t.Helper()
	for timeout := 200 * time.Millisecond; timeout < time.Minute; timeout *= 4 {
		w := workspace(t, nil)
		var out strings.Builder
		exit, err := w.Run(t.Context(), Command{Script: script, Timeout: timeout, Output: &out})
		must(t, err)
		if _, err := os.Stat(w.at("ready")); err == nil {
			return w, out.String(), exit
		}
	}
	t.Fatal("the script never got ready")
	return nil, "", Exit{}
}

func TestTimeoutKillsWhatIgnoresSIGTERM(t *testing.T) {
	need(t, "ps")
	w, out, exit := timeOut(t, family+"wait")
	if out != "started\n" || !exit.TimedOut {
		t.Errorf("got %q, %+v", out, exit)
	}
	wantDead(t, pids(t, w, 3))
}

func TestTimeoutLetsACommandCleanUp(t *testing.T) {
	_, out, exit := timeOut(t, `trap 'echo cleaned; exit' TERM; sleep 600 & : >ready; wait`)
	if !strings.Contains(out, "cleaned\n") || !exit.TimedOut {
		t.Errorf("got %q, %+v", out, exit)
	}
}

func TestRunStopsWithItsContext(t *testing.T) {
	need(t, "ps")
	w := workspace(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var out strings.Builder
	done := make(chan error, 1)
	go func() {
		_, err := w.Run(ctx, Command{Script: family + "wait", Output: &out})
		done <- err
	}()
	ids := pids(t, w, 3)
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) || out.String() != "started\n" {
		t.Errorf("got %q, %v", out.String(), err)
	}
	wantDead(t, ids)
}

func TestCommandsDieWithTheirRunner(t *testing.T) {
	need(t, "ps")
	killRunner := func(t *testing.T, prefix string, wholeGroup bool) {
		w := workspace(t, nil)
		self, err := os.Executable()
		must(t, err)
		runner := exec.CommandContext(t.Context(), self)
		runner.Env = append(os.Environ(), runnerDir+"="+w.dir, runnerScript+"="+prefix+family+"wait")
		runner.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		must(t, runner.Start())
		ids := pids(t, w, 3)
		for _, pid := range ids {
			if !alive(t, pid) {
				t.Fatalf("process %d ended early", pid)
			}
		}
		target := runner.Process.Pid
		if wholeGroup {
			target = -target
		}
		must(t, syscall.Kill(target, syscall.SIGKILL))
		wantError(t, runner.Wait(), "killed")
		defer wantDead(t, ids)
		for _, pid := range ids {
			eventually(t, "the command to die", func() bool { return !alive(t, pid) })
		}
	}
	eachShell(t, func(t *testing.T) {
		t.Run("runner", func(t *testing.T) { killRunner(t, "", false) })
		t.Run("runner's group", func(t *testing.T) { killRunner(t, "", true) })
		t.Run("after the command signals its group", func(t *testing.T) { killRunner(t, "trap '' TERM; kill 0", false) })
		t.Run("command in several groups", func(t *testing.T) {
			if _, err := os.Stat("/proc/self/stat"); err != nil {
				t.Skip("the watchdog finds other groups through /proc")
			}
			// By its full path, so that only the watchdog's shell varies.
			if _, err := os.Stat("/bin/bash"); err != nil {
				t.Skip("bash is not installed")
			}
			t.Setenv("FAMILY", family)
			killRunner(t, `exec /bin/bash -c "set -m; $FAMILY wait"`, false)
		})
	})
}

func TestRunLeavesNoChildOrDescriptor(t *testing.T) {
	descriptors := func() int {
		dir, err := os.Open("/dev/fd")
		must(t, err)
		defer dir.Close()
		names, err := dir.Readdirnames(-1)
		must(t, err)
		return len(names)
	}
	w := workspace(t, nil)
	run(t, w, "true")
	before := descriptors()
	run(t, w, "true")
	if after := descriptors(); after > before {
		t.Errorf("%d descriptors became %d", before, after)
	}
	if pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); !errors.Is(err, syscall.ECHILD) {
		t.Errorf("a child is left: %d, %v", pid, err)
	}
}
