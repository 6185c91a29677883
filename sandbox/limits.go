package sandbox

import (
	"runtime"

	"github.com/spool-runtime/spool/sandbox/internal/confine"
)

// DefaultMemory is how many bytes a session's confined commands may hold together, unless the user sets a limit:
// half of what the machine, or the runner's container, has.
func DefaultMemory() int64 { return confine.TotalMemory() / 2 }

// DefaultProcesses is the same for their processes and threads. Builds start more of them on more cores.
func DefaultProcesses() int { return max(4096, 64*runtime.NumCPU()) }
