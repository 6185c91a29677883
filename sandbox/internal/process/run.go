// Package process runs a program so that nothing it starts outlives it, or the
// process that ran it. Supervision is the same wherever the program runs: a
// [Launcher] only says how to start it and how to signal its descendants.
package process

import (
	"context"
	"io"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	// grace is the time from SIGTERM to SIGKILL.
	grace = 2 * time.Second
	// linger is how long a process that holds the output may outlive the program.
	// It lets a filter such as >(tee log) pass on what it was given.
	linger = 200 * time.Millisecond
)

// Launch is what a [Launcher] starts. A nil file stands for /dev/null.
type Launch struct {
	Argv, Env             []string
	Dir                   string
	Stdin, Stdout, Stderr *os.File
}

// Family is a started program with all its descendants.
type Family interface {
	// Wait waits for the program itself. The code is -1 if it has none.
	Wait() (code int, signal syscall.Signal)
	// Terminate asks every member to end.
	Terminate()
	// Kill ends every member, waits for that, and returns how many were alive.
	// It is the last call but for a Wait in progress.
	Kill() int
}

// A Launcher starts a program, and leaves the files for its caller to close.
type Launcher func(Launch) (Family, error)

// Command is a program and what becomes of the streams that have no file.
type Command struct {
	Launch
	Input []byte
	// Output also receives standard error if Errors is nil. Their Write must not block.
	Output, Errors io.Writer
	Timeout        time.Duration
}

// Exit has the fields of sandbox.Exit, which documents them.
type Exit struct {
	Code     int
	Signal   syscall.Signal
	TimedOut bool
	Killed   int
}

// Job is a command under supervision.
type Job struct {
	family   Family
	streams  *streams
	stopping chan struct{}
	stopOnce sync.Once
	done     chan struct{}
	exit     Exit
	err      error
}

// Start starts c. When ctx ends, its processes are killed at once.
func Start(ctx context.Context, launch Launcher, c Command) (*Job, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s := new(streams)
	l, err := s.connect(c)
	var family Family
	if err == nil {
		family, err = launch(l)
	}
	s.handOver()
	if err != nil {
		s.finish()
		return nil, err
	}
	j := &Job{family: family, streams: s, stopping: make(chan struct{}), done: make(chan struct{})}
	go func() {
		defer close(j.done)
		defer s.finish()
		j.exit, j.err = j.supervise(ctx, c.Timeout)
	}()
	return j, nil
}

// Stop ends the job as a timeout does, and does not wait.
func (j *Job) Stop() { j.stopOnce.Do(func() { close(j.stopping) }) }

// Done is closed when the processes are gone and all their output was passed on.
func (j *Job) Done() <-chan struct{} { return j.done }

// Wait waits for [Job.Done]. The error is that of the job's context, if that ended it.
func (j *Job) Wait() (Exit, error) {
	<-j.done
	return j.exit, j.err
}

// supervise waits for the program, and leaves its family empty.
func (j *Job) supervise(ctx context.Context, timeout time.Duration) (Exit, error) {
	var status Exit
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		status.Code, status.Signal = j.family.Wait()
	}()
	var expired <-chan time.Time
	if timeout > 0 {
		expired = time.After(timeout)
	}

	var exit Exit
	var err error
	select {
	case <-exited:
		await(ctx, linger, j.streams.closed()...)
		exit.Killed = j.family.Kill()
	case <-expired:
		exit.TimedOut = true
		j.terminate(ctx, exited)
	case <-j.stopping:
		j.terminate(ctx, exited)
	case <-ctx.Done():
		err = ctx.Err()
		j.family.Kill()
	}

	select {
	case <-exited:
		exit.Code, exit.Signal = status.Code, status.Signal
	case <-time.After(killWait):
		// The program became another user's, or is stuck in the kernel.
		// The goroutine stays behind to reap it.
		exit.Code = -1
	}
	return exit, err
}

// terminate gives the grace to the program and to whatever holds its output.
func (j *Job) terminate(ctx context.Context, exited <-chan struct{}) {
	j.family.Terminate()
	await(ctx, grace, append(j.streams.closed(), exited)...)
	j.family.Kill()
}

// await waits until all the channels are closed, for at most limit.
func await(ctx context.Context, limit time.Duration, all ...<-chan struct{}) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for _, c := range all {
		select {
		case <-c:
		case <-ctx.Done():
		}
	}
}
