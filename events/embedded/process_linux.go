package embedded

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

func pidSpace() string {
	space, _ := os.Readlink("/proc/self/ns/pid") // with no /proc, no process looks suspended either
	return space
}

func suspended(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The state follows the command's name, which may itself hold parentheses.
	return err == nil && bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" T"))
}

// wakeThread returns the id of a thread that blocks SIGCONT for good. A SIGCONT for that
// thread alone continues the whole process, and never reaches the program. So any that does is the user's.
var wakeThread = sync.OnceValue(func() int {
	id := make(chan int)
	go func() {
		runtime.LockOSThread()
		_ = unix.PthreadSigmask(unix.SIG_BLOCK, signalSet(unix.SIGCONT), nil) // cannot fail with valid arguments
		id <- unix.Gettid()
		select {}
	}()
	return <-id
})

func signalSet(signals ...unix.Signal) *unix.Sigset_t {
	var set unix.Sigset_t
	for _, sig := range signals {
		set.Val[0] |= 1 << (sig - 1)
	}
	return &set
}
