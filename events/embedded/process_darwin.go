package embedded

import (
	"os"

	"golang.org/x/sys/unix"
)

// wakeLooksLikeUser is true, because no signal can be sent to one thread of another process.
// The first SIGCONT after a request is taken for the guest's, and the next for the user's.
const wakeLooksLikeUser = true

// stateStopped is SSTOP in sys/proc.h.
const stateStopped = 4

func pidSpace() string { return "" }

func suspended(pid int) bool {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	return err == nil && info.Proc.P_stat == stateStopped
}

func prepareWake() {}

// wake fails only if the host has just gone.
func wake(pid int) { _ = unix.Kill(pid, unix.SIGCONT) }

// stopSelfAfter calls prepare and, if that says so, stops the process.
func stopSelfAfter(prepare func() bool) {
	if prepare() {
		_ = unix.Kill(os.Getpid(), unix.SIGSTOP) // cannot fail for oneself
	}
}
