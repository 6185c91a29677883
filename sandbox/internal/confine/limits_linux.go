package confine

import (
	"fmt"
	"maps"
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// The keeper looks often enough for a command that takes memory at this many bytes a second, within the bounds below.
	fastestGrowth     = 4 << 30
	shortestPause     = 20 * time.Millisecond
	longestPause      = 250 * time.Millisecond
	reservedProcesses = 300
)

// setCeilings has the kernel stop what would outrun the keeper's checks. They are above the limits,
// so that the keeper can see a limit passed, say so, and still start threads of its own.
func (l Limits) setCeilings() {
	// If the machine runs out of memory all the same, the kernel ends commands first.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	if l.Processes == 0 {
		return
	}
	ceiling := uint64(2*l.Processes + reservedProcesses)
	// This counts within the box's user namespace, but does not bind root. It fails if the limit is lower already.
	_ = unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: ceiling, Max: ceiling})
	// Before Linux 6.14 this setting is the machine's, and not the namespace's.
	var major, minor int
	_, _ = fmt.Sscanf(readText("/proc/sys/kernel/osrelease"), "%d.%d", &major, &minor)
	if major > 6 || major == 6 && minor >= 14 {
		_ = os.WriteFile("/proc/sys/kernel/pid_max", []byte(strconv.FormatUint(ceiling, 10)), 0)
	}
}

// usageWatch ends the command that uses the most, whenever all of them together pass a limit.
type usageWatch struct {
	limits Limits

	mu       sync.Mutex
	families map[viewID]*family
	watching bool
}

// add watches a command until the returned function is called.
func (u *usageWatch) add(f *family) (remove func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.families[f.view] = f
	if !u.watching && u.limits != (Limits{}) {
		u.watching = true
		go u.watch()
	}
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		delete(u.families, f.view)
	}
}

func (u *usageWatch) watch() {
	for pause := shortestPause; u.stillNeeded(pause); {
		threads, memory := measure()
		switch {
		case u.limits.Processes > 0 && total(threads) > int64(u.limits.Processes):
			u.end(threads, ExceededProcesses)
		case u.limits.Memory > 0 && total(memory) > u.limits.Memory:
			if shares := proportional(memory); total(shares) > u.limits.Memory {
				u.end(shares, ExceededMemory)
			}
		}
		room := float64(u.limits.Memory - total(memory))
		pause = min(max(time.Duration(room/fastestGrowth*float64(time.Second)), shortestPause), longestPause)
	}
}

func (u *usageWatch) stillNeeded(pause time.Duration) bool {
	time.Sleep(pause)
	u.mu.Lock()
	defer u.mu.Unlock()
	u.watching = len(u.families) > 0
	return u.watching
}

// end kills the command whose processes have the largest part of the amounts.
func (u *usageWatch) end(amounts map[int]int64, which Exceeded) {
	sums := map[viewID]int64{}
	for pid, amount := range amounts {
		sums[viewOfProcess(pid)] += amount
	}
	var largest *family
	u.mu.Lock()
	for view, f := range u.families {
		if sums[view] > 0 && (largest == nil || sums[view] > sums[largest.view]) {
			largest = f
		}
	}
	u.mu.Unlock()
	if largest != nil {
		largest.exceeded.Store(int32(which))
		largest.kill()
	}
}

// measure returns the threads and the memory of each process but the keeper.
func measure() (threads, memory map[int]int64) {
	threads, memory = map[int]int64{}, map[int]int64{}
	buffer := make([]byte, 8<<10)
	for _, pid := range commandProcesses() {
		status := string(readStart("/proc/"+strconv.Itoa(pid)+"/status", buffer))
		threads[pid] = numberIn(status, "Threads")
		memory[pid] = kilobytesIn(status, "RssAnon") + kilobytesIn(status, "RssShmem") + kilobytesIn(status, "VmSwap")
	}
	return threads, memory
}

// proportional divides the pages that processes share among them, which is too slow to do at every look.
func proportional(memory map[int]int64) map[int]int64 {
	shares := maps.Clone(memory)
	for pid := range memory {
		if sums := readText("/proc/" + strconv.Itoa(pid) + "/smaps_rollup"); sums != "" {
			shares[pid] = kilobytesIn(sums, "Pss_Anon") + kilobytesIn(sums, "Pss_Shmem") + kilobytesIn(sums, "SwapPss")
		}
	}
	return shares
}

func total(amounts map[int]int64) (sum int64) {
	for _, amount := range amounts {
		sum += amount
	}
	return sum
}
