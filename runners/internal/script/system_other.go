//go:build !linux

package script

import (
	"os"
	"time"
)

func executable() (string, error) { return os.Executable() }

// cpuTimeOf cannot read another process's clock here; the child's watchdog ends it instead.
func cpuTimeOf(int) time.Duration { return 0 }

// limitGrowth leaves the engine's cap as the only one: macOS does not apply RLIMIT_DATA to mappings.
func limitGrowth(uint64) error { return nil }
