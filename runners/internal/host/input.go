package host

import (
	"context"

	"github.com/spool-runtime/spool/runners/internal/loop"
)

// Input is something that a decision depends on, and that takes I/O to get. It holds for one
// decision only, so it is never older than the state that it is used with.
type Input[T any] struct {
	value    T
	err      error
	decision int
}

// Need returns the step that gets the input, or nil once [Input.Value] has it.
func (in *Input[T]) Need(c *Session, name string, load func(context.Context) (T, error)) loop.Step {
	if in.decision == c.decision {
		return nil
	}
	return loop.Load{Name: name, Run: func(ctx context.Context) {
		in.value, in.err = load(ctx)
		in.decision = c.decision
	}}
}

// Value returns what was loaded.
func (in *Input[T]) Value() (T, error) { return in.value, in.err }

// Decided follows each step other than a load. It makes all inputs stale.
func (c *Session) Decided() { c.decision++ }
