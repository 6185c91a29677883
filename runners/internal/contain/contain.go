// Package contain keeps a user's model or tool from taking the runner down with a
// panic, or from holding a session for ever by ignoring its context.
package contain

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Grace is how long a model or tool has to return after its context ends.
const Grace = 3 * time.Second

// ErrAbandoned says that a function is still running.
var ErrAbandoned = errors.New("it did not stop when asked")

// Call returns what fn does, or an error if that panics or outlasts ctx by grace.
func Call[T any](ctx context.Context, grace time.Duration, fn func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		r := result{err: errors.New("it ended its goroutine")}
		defer func() {
			if p := recover(); p != nil {
				r.err = fmt.Errorf("panic: %v", p)
			}
			done <- r
		}()
		r.value, r.err = fn()
	}()
	r := result{err: ErrAbandoned}
	select {
	case r = <-done:
	case <-ctx.Done():
		select {
		case r = <-done:
		case <-time.After(grace):
		}
	}
	return r.value, r.err
}
