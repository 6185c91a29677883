package embedded

import "golang.org/x/sys/unix"

// stateStopped is SSTOP in sys/proc.h.
const stateStopped = 4

func pidSpace() string { return "" }

func suspended(pid int) bool {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	return err == nil && info.Proc.P_stat == stateStopped
}

func wakeThread() int { return 0 }
