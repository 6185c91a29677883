package confine

import (
	"encoding/gob"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// Process is a started command, with all that it starts. It is safe for
// concurrent use.
type Process struct {
	conn *net.UnixConn
	// exited is closed once status is set, and gone when no process is left.
	exited, gone chan struct{}
	status       syscall.WaitStatus
	killed       atomic.Int64
	exceeded     Exceeded
}

// Start starts c in a session of its own, with no controlling terminal.
func (b *Box) Start(c Command) (*Process, error) {
	questions, far, err := socketPair(unix.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	// It ends when the keeper drops its side, also if the command never starts.
	var reviewing sync.WaitGroup
	reviewing.Go(func() { answerQuestions(questions, c.Reviewer) })
	var mask byte
	files := []*os.File{far}
	for i, f := range []*os.File{c.Stdin, c.Stdout, c.Stderr} {
		if f != nil {
			mask |= 1 << i
			files = append(files, f)
		}
	}
	conn, err := b.request([]byte{opStart, mask}, files...)
	far.Close()
	if err != nil {
		return nil, err
	}
	reports := gob.NewDecoder(conn)
	var first report
	if gob.NewEncoder(conn).Encode(job{Argv: c.Argv, Env: c.Env, Dir: c.Dir, View: c.View}) != nil || reports.Decode(&first) != nil {
		conn.Close()
		return nil, ErrClosed
	}
	if first.Failure != nil {
		conn.Close()
		return nil, first.Failure
	}
	p := &Process{conn: conn, exited: make(chan struct{}), gone: make(chan struct{})}
	go p.watch(reports, &reviewing)
	return p, nil
}

func (p *Process) watch(reports *gob.Decoder, reviewing *sync.WaitGroup) {
	defer close(p.gone)
	defer reviewing.Wait()
	defer p.conn.Close()
	exited := false
	for {
		var r report
		if reports.Decode(&r) != nil {
			break
		}
		p.killed.Add(int64(r.Killed))
		if r.Exited {
			p.status, p.exceeded, exited = r.Status, r.Exceeded, true
			close(p.exited)
		}
	}
	if !exited {
		// The keeper died, and the kernel killed all in its namespace.
		p.status = syscall.WaitStatus(syscall.SIGKILL)
		close(p.exited)
	}
}

// Wait waits for the first process. The code is -1 if a signal ended it. What it
// started lives on until Kill, or the end of the box.
func (p *Process) Wait() (code int, signal syscall.Signal) {
	<-p.exited
	return outcome(p.status)
}

// Exceeded says whether the command was killed for a limit. It comes after Wait.
func (p *Process) Exceeded() Exceeded { return p.exceeded }

// Terminate sends SIGTERM to the process and all its descendants.
func (p *Process) Terminate() { _, _ = p.conn.Write([]byte{orderTerminate}) }

// Kill kills the process and all its descendants, waits until they are gone, and
// returns how many were alive.
func (p *Process) Kill() int {
	_, _ = p.conn.Write([]byte{orderKill})
	<-p.gone
	return int(p.killed.Swap(0))
}

// outcome is a wait status in the form that Process.Wait returns.
func outcome(status syscall.WaitStatus) (int, syscall.Signal) {
	if status.Signaled() {
		return -1, status.Signal()
	}
	return status.ExitStatus(), 0
}
