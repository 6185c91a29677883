package sandbox

import (
	"cmp"
	"runtime"
	"syscall"

	"github.com/spool-runtime/spool/sandbox/internal/confine"
)

// DefaultMemory is how many bytes a session's confined commands may hold together, unless the user sets a limit:
// half of what the machine, or the runner's container, has.
func DefaultMemory() int64 { return confine.TotalMemory() / 2 }

// DefaultProcesses is the same for their processes and threads. Builds start more of them on more cores.
func DefaultProcesses() int { return max(4096, 64*runtime.NumCPU()) }

func (o ShellOptions) limits() confine.Limits {
	return confine.Limits{Memory: cmp.Or(o.Settings.Memory, DefaultMemory()), Processes: cmp.Or(o.Settings.Processes, DefaultProcesses())}
}

// limitedProcess says why it was killed, if that was for a limit.
type limitedProcess struct {
	*confine.Process
	limits confine.Limits
	notes  *noteList
}

func (p limitedProcess) Wait() (code int, signal syscall.Signal) {
	code, signal = p.Process.Wait()
	switch p.Exceeded() {
	case confine.ExceededMemory:
		p.notes.addf("The command was killed, because the session's commands held over %d MiB of memory. The user can raise that with --sandbox-memory.", p.limits.Memory>>20)
	case confine.ExceededProcesses:
		p.notes.addf("The command was killed, because the session's commands had over %d processes and threads. The user can raise that with --sandbox-processes.", p.limits.Processes)
	}
	return code, signal
}
