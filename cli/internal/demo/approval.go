package demo

import (
	"context"
	"errors"
	"fmt"

	"github.com/spool-runtime/spool/projections"
)

// exitWaiting is the status of a run that needs an approval.
const exitWaiting = 3

// approve lets a run stop at a question, and answers it while no process is alive.
func (t *tour) approve(ctx context.Context) error {
	run := t.spool(ctx, t.runArgs(asking, "ask", askingPrompt)...)
	if err := run.Run(); run.ProcessState.ExitCode() != exitWaiting {
		return errors.Join(errors.New("the run did not wait"), err)
	}
	var approval projections.Approval
	if err := t.query(ctx, &approval, "approvals", asking); err != nil {
		return err
	}
	if t.holds(notes, note) {
		return errors.New("the call ran before it was approved")
	}
	if err := errors.Join(t.spool(ctx, "approve", asking, string(approval.ID)).Run(), t.spool(ctx, "resume", asking).Run()); err != nil {
		return err
	}
	if !t.holds(notes, note) {
		return fmt.Errorf("%s was not written", notes)
	}
	return nil
}

// runArgs goes without a sandbox where there is none: the demo's commands are its own.
func (t *tour) runArgs(id, mode, prompt string) []string {
	args := []string{"run", "--session", id, "--model", "openai/scripted", "--mode", mode}
	if !t.confined {
		args = append(args, "--no-sandbox")
	}
	return append(args, prompt)
}
