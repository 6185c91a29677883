package confine

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
)

// TotalMemory returns the machine's memory in bytes, or the limit of this process's control group if that is lower.
// It is zero on a system other than Linux.
func TotalMemory() int64 { return totalMemory() }

var totalMemory = sync.OnceValue(func() int64 {
	total := kilobytesIn(readText("/proc/meminfo"), "MemTotal")
	for line := range strings.Lines(readText("/proc/self/cgroup")) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		top, file := "/sys/fs/cgroup", "memory.max"
		if controllers == "memory" {
			top, file = "/sys/fs/cgroup/memory", "memory.limit_in_bytes"
		} else if controllers != "" {
			continue
		}
		for dir := filepath.Join(top, group); within(dir, top); dir = filepath.Dir(dir) {
			limit, err := strconv.ParseInt(strings.TrimSpace(readText(filepath.Join(dir, file))), 10, 64)
			if err == nil {
				total = min(total, limit)
			}
		}
	}
	return total
})

// readText returns "" for a file that cannot be read.
func readText(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

// numberIn returns the number on the line "name: number" of a file in /proc, or zero.
func numberIn(text, name string) int64 {
	_, rest, _ := strings.Cut("\n"+text, "\n"+name+":")
	for field := range strings.FieldsSeq(rest) {
		n, _ := strconv.ParseInt(field, 10, 64)
		return n
	}
	return 0
}

// kilobytesIn returns, in bytes, a number that /proc gives in kilobytes.
func kilobytesIn(text, name string) int64 { return numberIn(text, name) << 10 }
