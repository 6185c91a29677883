package script

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// executable names the running binary, even after an upgrade has replaced its file.
func executable() (string, error) { return "/proc/self/exe", nil }

// cpuTimeOf returns the processor time that a process has used, or 0 if it is gone.
func cpuTimeOf(pid int) time.Duration {
	const scheduled = 2 // the id is built as in clock_getcpuclockid(3)
	var t unix.Timespec
	if unix.ClockGettime(int32(^pid<<3|scheduled), &t) != nil {
		return 0
	}
	return time.Duration(t.Nano())
}

// limitGrowth lets this process map only so many more bytes. The limit is
// relative because the binary's own data counts, as does a race detector's.
func limitGrowth(bytes uint64) error {
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return err
	}
	var skip, pages uint64
	if _, err := fmt.Sscan(string(statm), &skip, &skip, &skip, &skip, &skip, &pages); err != nil {
		return fmt.Errorf("read /proc/self/statm: %w", err)
	}
	return lower(unix.RLIMIT_DATA, pages*uint64(os.Getpagesize())+bytes)
}
