package stream

import "sync"

// syncCheck keeps the answer to whether the store is known not to sync. A server needs a restart to change that.
type syncCheck struct {
	mu      sync.Mutex
	pending bool
	refusal error
}
