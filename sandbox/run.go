package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"time"

	"github.com/spool-runtime/spool/sandbox/internal/process"
)

// Command is a shell command to run.
type Command struct {
	Script string
	// Timeout is how long it may run. Zero means no limit.
	Timeout time.Duration
	// Output receives standard output and standard error, in the order written.
	// It must not be nil, and its Write must neither block nor fail.
	Output io.Writer
	// Errors, unless nil, takes standard error instead. It is written to at the
	// same time as Output, under the same terms.
	Errors io.Writer
	// Input is its standard input.
	Input []byte
	// Env has further variables, as NAME=VALUE.
	Env []string
	// Unconfined runs it outside the sandbox of a confined [Shell].
	Unconfined bool
}

// Exit says how a command ended.
type Exit struct {
	// Code is the shell's exit status, or -1 if a signal ended it.
	Code int
	// Signal is the signal that ended the shell, or zero.
	Signal syscall.Signal
	// TimedOut is set if the command was stopped at its timeout.
	TimedOut bool
	// Killed counts the processes that outlived the shell and were killed.
	Killed int
}

// Run runs a command in the root, as a [Shell] that confines nothing does.
func (w *Workspace) Run(ctx context.Context, c Command) (Exit, error) {
	if _, err := w.root.Stat("."); err != nil {
		return Exit{}, explain(w.dir, err)
	}
	s := NewShell(ShellOptions{Workspace: w.dir})
	defer s.Close()
	return s.Run(ctx, c)
}

// Run runs a command in the workspace with bash, or sh if there is none. The
// command has no terminal, and never gets Spool's settings and keys.
//
// Run returns when the shell exits, having killed what it left running. At the
// timeout the processes get SIGTERM and, soon after, SIGKILL. If ctx ends they
// are killed at once and Run returns ctx's error. They are also killed if the
// calling process dies. Only an unconfined process that starts its own session escapes.
//
// A command that fails is not an error: see the [Exit].
func (s *Shell) Run(ctx context.Context, c Command) (Exit, error) {
	job, err := s.startScript(ctx, ctx, c)
	if err != nil {
		return Exit{}, err
	}
	exit, err := job.Wait()
	if err != nil {
		err = cmp.Or(ctx.Err(), errShellClosed)
	}
	return Exit(exit), err
}

// startScript starts c under ctx, to be killed when life ends.
func (s *Shell) startScript(ctx, life context.Context, c Command) (*process.Job, error) {
	if strings.ContainsRune(c.Script, 0) {
		return nil, errors.New(`the command holds a NUL byte; produce one with printf '\0' instead`)
	}
	where := commandContext{unconfined: c.Unconfined, needs: environment(c.Env).paths()}
	if c.Errors == nil { // only the model's commands have one stream
		where.script = c.Script
	}
	job, err := s.start(ctx, life, where, process.Command{
		Launch: process.Launch{Argv: []string{process.Shell(), "-c", "--", c.Script}, Env: c.Env},
		Input:  c.Input, Output: c.Output, Errors: c.Errors, Timeout: c.Timeout,
	})
	if errors.Is(err, syscall.E2BIG) {
		err = fmt.Errorf("the command is too long to start (%d bytes); write it to a file and run that", len(c.Script))
	}
	return job, err
}
