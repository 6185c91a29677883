package embedded

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// wakeLooksLikeUser is false, because a guest's SIGCONT goes to a thread that never takes it.
const wakeLooksLikeUser = false

func pidSpace() string {
	space, _ := os.Readlink("/proc/self/ns/pid") // with no /proc, no process looks suspended either
	return space
}

func suspended(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The state follows the command's name, which may itself hold parentheses.
	return err == nil && bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" T"))
}

// wakeThreadName is that of a thread which blocks SIGCONT for good. A SIGCONT for that thread alone
// continues the whole process, and never reaches the program. So any that does is the user's.
const wakeThreadName = "spool-wake"

// prepareWake starts that thread.
var prepareWake = sync.OnceFunc(func() {
	ready := make(chan struct{})
	go keepWakeThread(ready)
	<-ready
})

func keepWakeThread(ready chan struct{}) {
	runtime.LockOSThread()
	// The first thread's name is the process's. While this goroutine holds that thread, the next gets another.
	if unix.Gettid() == os.Getpid() {
		go keepWakeThread(ready)
		<-ready
		runtime.UnlockOSThread()
		return
	}
	// Neither call can fail with these arguments.
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, signalSet(unix.SIGCONT), nil)
	_ = unix.Prctl(unix.PR_SET_NAME, uintptr(unsafe.Pointer(unsafe.StringData(wakeThreadName+"\x00"))), 0, 0, 0)
	close(ready)
	select {}
}

// wake fails only if the host has just gone.
func wake(pid int) {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/comm", pid, thread.Name()))
		id, err := strconv.Atoi(thread.Name())
		if err == nil && string(name) == wakeThreadName+"\n" {
			_ = unix.Tgkill(pid, id, unix.SIGCONT)
			return
		}
	}
	_ = unix.Kill(pid, unix.SIGCONT) // a host of an earlier version has no such thread
}

// stopSelfAfter calls prepare and, if that says so, stops the process unless a SIGCONT has come meanwhile.
// Go passes a signal on too late to tell that. But the kernel discards a pending stop signal the moment that
// a SIGCONT is sent, so one that this thread blocks serves as a witness.
func stopSelfAfter(prepare func() bool) {
	const witness = unix.SIGTTIN
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	pid, thread := os.Getpid(), unix.Gettid()
	// None of these calls can fail for one's own thread.
	var mask unix.Sigset_t
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, signalSet(witness, unix.SIGCONT), &mask)
	defer func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &mask, nil) }()
	// The witness would in turn discard a SIGCONT that no thread has taken yet.
	if !isPending(unix.SIGCONT) {
		_ = unix.Tgkill(pid, thread, witness)
	}
	wanted := prepare()
	if takePending(witness) && wanted {
		_ = unix.Tgkill(pid, thread, unix.SIGSTOP)
	}
}

// kernelSetSize is the size of the kernel's set of signals, in bytes.
const kernelSetSize = 8

func signalSet(signals ...unix.Signal) *unix.Sigset_t {
	var set unix.Sigset_t
	for _, sig := range signals {
		set.Val[0] |= 1 << (sig - 1)
	}
	return &set
}

// isPending reports whether a signal that this thread blocks has been sent to it or to the process.
func isPending(sig unix.Signal) bool {
	var pending unix.Sigset_t
	_, _, errno := unix.RawSyscall(unix.SYS_RT_SIGPENDING, uintptr(unsafe.Pointer(&pending)), kernelSetSize, 0)
	return errno == 0 && pending.Val[0]&signalSet(sig).Val[0] != 0
}

// takePending is isPending that also takes the signal.
func takePending(sig unix.Signal) bool {
	var noWait unix.Timespec
	_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGTIMEDWAIT,
		uintptr(unsafe.Pointer(signalSet(sig))), 0, uintptr(unsafe.Pointer(&noWait)), kernelSetSize, 0, 0)
	return errno == 0
}
