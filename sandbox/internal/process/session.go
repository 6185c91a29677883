package process

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// killWait bounds the wait for killed processes, as one that is stuck in the
	// kernel may never go.
	killWait = 5 * time.Second
	// pollInterval paces the wait for processes that are not our children.
	pollInterval = 5 * time.Millisecond
)

// session is the id of a Unix session, which is also that of its first process
// and group. The kernel does not reuse the number while the session has members.
type session int

// terminate asks every member to end.
func (s session) terminate() {
	s.signal(unix.SIGTERM)
	// A stopped process acts on SIGTERM only once it runs again.
	s.signal(unix.SIGCONT)
}

// kill kills every member, waits for them to die, and returns how many it found.
func (s session) kill() int {
	found := s.signal(unix.SIGKILL)
	deadline := time.Now().Add(killWait)
	for alive := found; alive > 0 && time.Now().Before(deadline); alive = s.signal(unix.SIGKILL) {
		time.Sleep(pollInterval)
	}
	return found
}

// signal sends sig to every group in the session, and returns the number of
// living members that we may signal. It goes by group because that also reaches
// a child forked since the processes were listed.
func (s session) signal(sig syscall.Signal) int {
	groups := map[int]bool{int(s): true}
	alive := 0
	for _, pid := range processes() {
		if id, err := unix.Getsid(pid); err != nil || id != int(s) {
			continue
		}
		// As arguments to kill, groups 0 and 1 would mean ours and everybody.
		if group, err := unix.Getpgid(pid); err == nil && group > 1 {
			groups[group] = true
		}
		if !dead(pid) && unix.Kill(pid, 0) == nil {
			alive++
		}
	}
	for group := range groups {
		_ = unix.Kill(-group, sig)
	}
	return alive
}
