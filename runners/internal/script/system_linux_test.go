package script

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestAChildIsConfined(t *testing.T) {
	t.Parallel()
	w, _ := start(t, Setup{Source: `await agent("a")`})
	pid := w.process.cmd.Process.Pid
	env, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	equal(t, err, nil)
	equal(t, string(env), "TZ=UTC\x00GOMAXPROCS=2\x00")
	var files, data unix.Rlimit
	equal(t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &files), nil)
	equal(t, unix.Prlimit(pid, unix.RLIMIT_DATA, nil, &data), nil)
	equal(t, files.Max, 0)
	if data.Max > 8<<30 {
		t.Errorf("RLIMIT_DATA is %d", data.Max)
	}
	if cpuTimeOf(pid) <= 0 {
		t.Error("the parent cannot read the child's clock")
	}
}

func TestTimeWithoutAProcessorDoesNotCount(t *testing.T) {
	t.Parallel()
	limits := Limits{CPU: 400 * time.Millisecond}
	w, _ := start(t, Setup{Source: `await agent("a"); log("x".repeat(12000))`, Limits: limits})
	// A note that does not fit the pipe holds the child in the middle of its step.
	pipe, err := w.process.replies.SyscallConn()
	equal(t, err, nil)
	equal(t, pipe.Control(func(fd uintptr) { _, err = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, 4*kib) }), nil)
	equal(t, err, nil)
	w.process.send(delivery{})
	equal(t, w.process.replies.SetReadDeadline(time.Time{}), nil)
	_, err = w.process.lines.Peek(1)
	equal(t, err, nil)
	child := w.process.cmd.Process
	equal(t, child.Signal(syscall.SIGSTOP), nil)
	defer time.AfterFunc(limits.killAfter()+4*pollEvery, func() { _ = child.Signal(syscall.SIGCONT) }).Stop()
	step, err := w.step(t.Context())
	equal(t, err, nil)
	equal(t, step.Done, true)
}

func TestABusyChildEndsWhenItsParentIsKilled(t *testing.T) {
	t.Parallel()
	const asParent = "SPOOL_TEST_SCRIPT_PARENT"
	if os.Getenv(asParent) != "" {
		w, _ := start(t, Setup{Source: `await agent("a"); log("busy"); for (;;);`, Limits: Limits{CPU: time.Minute}})
		w.process.send(delivery{})
		_, err := w.process.receive(t.Context())
		equal(t, err, nil)
		fmt.Println(w.process.cmd.Process.Pid)
		_, _ = w.step(t.Context()) // until the kill
		return
	}
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), asParent+"=1")
	out, err := parent.StdoutPipe()
	if err := errors.Join(err, parent.Start()); err != nil {
		t.Fatal(err)
	}
	var pid int
	_, err = fmt.Fscan(out, &pid)
	equal(t, errors.Join(err, parent.Process.Kill()), nil)
	_ = parent.Wait() // it reports the kill
	for range 3000 {
		// Nothing may reap an orphan here, so a zombie counts as ended.
		if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err != nil || strings.Contains(string(stat), ") Z ") {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Error("the child outlives its parent")
}
