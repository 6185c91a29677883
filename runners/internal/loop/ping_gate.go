package loop

import (
	"sync"

	"github.com/spool-runtime/spool/events/stream"
)

// pingGate keeps the promise of [stream.Working]: an owner that gave that answer
// reads the inbox before it releases the session.
type pingGate struct {
	notified chan struct{}

	mu     sync.Mutex
	closed bool
}

func newPingGate() *pingGate { return &pingGate{notified: make(chan struct{}, 1)} }

func (d *pingGate) notify() stream.Presence {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return stream.Leaving
	}
	select {
	case d.notified <- struct{}{}:
	default:
	}
	return stream.Working
}

// takeNotification opens the gate, and reports whether a ping has come since the last call.
func (d *pingGate) takeNotification() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = false
	select {
	case <-d.notified:
		return true
	default:
		return false
	}
}

// close fails if a ping has not been taken.
func (d *pingGate) close() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = len(d.notified) == 0
	return d.closed
}
