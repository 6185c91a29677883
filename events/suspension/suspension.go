// Package suspension holds back a process's effects while its user has it suspended.
//
// A process that serves the embedded store is woken when it is suspended, so that
// it can give the store to others. The kernel then runs all of its threads, though
// its user has not continued it. So whatever starts a request, a command or a
// change calls [Wait] first. The state is global, because suspension is.
package suspension

import (
	"context"
	"os"
	"sync"
	"time"
)

// pollEvery is how soon a waiting effect starts after the user has continued the process.
const pollEvery = 5 * time.Millisecond

// markers has a pointer to each watched path.
var markers sync.Map

// Watch makes the process count as suspended while a file exists, until stop is called.
// Whoever wakes the process creates that file first, so no thread can run ahead of it.
func Watch(path string) (stop func()) {
	markers.Store(&path, nil)
	return func() { markers.Delete(&path) }
}

// Wait returns once the process does not count as suspended, or with ctx's error if that ends first.
func Wait(ctx context.Context) error {
	for marked() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollEvery):
		}
	}
	return nil
}

func marked() bool {
	for path := range markers.Range {
		if _, err := os.Stat(*path.(*string)); err == nil {
			return true
		}
	}
	return false
}
