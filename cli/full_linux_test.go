package cli_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/spool-runtime/spool/runners/model/scripted"
)

// onSmallDisk gives the data directory a disk of 48 MiB, and returns a function that tells how many MiB are free.
// Only this goroutine, and the processes that it starts, see that disk.
func (m *machine) onSmallDisk() (free func() int64) {
	data := filepath.Join(m.root, "data")
	m.check(os.Mkdir(data, 0o700))
	// The thread is never unlocked, so it ends with the test and takes its mounts along.
	runtime.LockOSThread()
	err := unix.Unshare(unix.CLONE_NEWNS)
	if err == nil {
		err = unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")
	}
	if err == nil {
		err = unix.Mount("tmpfs", data, "tmpfs", 0, "size=48m")
	}
	if err != nil {
		m.Skipf("cannot mount a small file system: %v", err)
	}
	m.Cleanup(func() { m.check(unix.Unmount(data, unix.MNT_DETACH)) })
	return func() int64 {
		var disk unix.Statfs_t
		m.check(unix.Statfs(data, &disk))
		return int64(disk.Bavail) * disk.Bsize >> 20
	}
}

func TestLong_AFullDiskCanBeEmptied(t *testing.T) {
	t.Parallel()
	for name, stopAndRemove := range map[string]func(*machine, *process){
		"Ctrl-C and erase": func(m *machine, run *process) {
			m.check(run.cmd.Process.Signal(syscall.SIGINT))
			run.exits(130)
			// A cancel that could not be stored would leave the session running, and erase would refuse it.
			m.spool("erase", "s")
		},
		"cancel and gc": func(m *machine, run *process) {
			m.wantWithin(m.spool("cancel", "s"), "s cancelled")
			<-run.done
			m.spool("gc", "--older-than", "30d")
		},
		"kill, another program takes the rest, cancel and erase": func(m *machine, run *process) {
			run.kill()
			filler := filepath.Join(m.root, "data", "filler")
			if os.WriteFile(filler, make([]byte, 48<<20), 0o600) == nil {
				m.Fatal("the disk is not full")
			}
			m.wantWithin(m.spool("cancel", "s"), "s cancelled")
			m.spool("erase", "s")
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t).released()
			free := m.onSmallDisk()
			m.serve(scripted.Script(func(req scripted.Request) scripted.Reply {
				if req.Turn > 1 || prompt(req) != "fill" {
					return scripted.Reply{Text: "done"}
				}
				return calls(shell("for n in 1 2 3; do head -c 9000000 /dev/urandom > large$n; done"))
			}))
			run := m.start("run", "--session", "s", "fill")
			m.await("the store is full", func() bool { return strings.Contains(run.stderr.String(), "the store is full") || run.ended() })
			m.wantWithin(run.stderr.String(), "the store is full")
			stopAndRemove(m, run)
			if left := free(); left < 30 {
				m.Errorf("%d MiB are free", left)
			}
			m.spool("run", "go on")
			m.spool("audit", "verify")
		})
	}
}
