package process

import (
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// maxPipeSize is the most that an unprivileged process can make a pipe hold.
const maxPipeSize = 1 << 20

// relay copies from a pipe to a writer. Unlike exec.Cmd's own copying, it can
// finish while a process still holds the pipe, without losing what was written.
type relay struct {
	in, out *os.File
	to      io.Writer
	// stopped is closed when the last writer has closed in, or by finish.
	stopped chan struct{}
}

// startRelay starts copying. The caller must close in, and call finish.
func startRelay(to io.Writer) (*relay, error) {
	out, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	r := &relay{in: in, out: out, to: to, stopped: make(chan struct{})}
	go func() {
		defer close(r.stopped)
		_, _ = io.Copy(to, out)
	}()
	return r, nil
}

// finish copies what the pipe holds now, and closes it.
func (r *relay) finish() {
	defer r.out.Close()
	defer Flush(r.to)
	_ = r.out.SetReadDeadline(time.Now())
	<-r.stopped
	conn, err := r.out.SyscallConn()
	if err != nil {
		return
	}
	// The descriptor does not block, so an empty pipe ends the loop. The bound is
	// for a process that escaped the session and keeps writing.
	_ = conn.Control(func(fd uintptr) {
		buf := make([]byte, 32<<10)
		for left := maxPipeSize; left > 0; {
			n, _ := unix.Read(int(fd), buf)
			if n <= 0 {
				return
			}
			_, _ = r.to.Write(buf[:n])
			left -= n
		}
	})
}

// Flush ends the output to a writer that holds some of it back.
func Flush(w io.Writer) {
	if holding, ok := w.(interface{ Flush() }); ok {
		holding.Flush()
	}
}
