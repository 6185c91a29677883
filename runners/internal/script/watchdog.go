package script

import (
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// watchdog times one step in processor time, so that a busy machine fails no script.
type watchdog struct {
	expired atomic.Bool
	done    chan struct{}
	running sync.WaitGroup
}

// watch calls interrupt again and again once the time is up, since the engine
// forgets an interrupt whenever it is entered anew.
func watch(l Limits, interrupt func()) *watchdog {
	w := &watchdog{done: make(chan struct{})}
	began := cpuTime()
	w.running.Go(func() {
		tick := time.NewTicker(10 * time.Millisecond)
		defer tick.Stop()
		for {
			select {
			case <-w.done:
				return
			case <-tick.C:
			}
			switch used := cpuTime() - began; {
			case used > l.exitAfter():
				os.Exit(exitCPU)
			case used > l.CPU:
				w.expired.Store(true)
				interrupt()
			}
		}
	})
	return w
}

func (w *watchdog) stop() {
	close(w.done)
	w.running.Wait()
}

func cpuTime() time.Duration {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // it fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
