package tree

import (
	"os"
	"sync"
	"time"
)

const (
	// A running call touches its baseline this often, which shows when its process died.
	pulseEvery = 200 * time.Millisecond
	// pulseSlack allows for a late pulse, and for the command to die after its runner.
	pulseSlack = 2 * time.Second
)

func (t *Tree) keepAlive(baseline string) (stop func()) {
	quit := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		tick := time.NewTicker(pulseEvery)
		defer tick.Stop()
		for {
			select {
			case <-quit:
				return
			case now := <-tick.C:
				_ = os.Chtimes(t.cache.path(baselinesDir, baseline), now, now) // a missed pulse only adds doubt
			}
		}
	})
	return func() { close(quit); running.Wait() }
}
