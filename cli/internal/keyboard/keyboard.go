// Package keyboard reads answers from a terminal. It takes only what is typed
// after a question, and leaves no read behind when a question is withdrawn.
package keyboard

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// glance is how long a withdrawn question can go unnoticed.
const glance = 50 * time.Millisecond

// Keyboard is a terminal's input, in the terminal's own line editing.
type Keyboard struct{ fd int }

// Open reports whether the file is a terminal.
func Open(f *os.File) (Keyboard, bool) {
	fd := int(f.Fd())
	return Keyboard{fd}, term.IsTerminal(fd)
}

// Clear drops all that has been typed so far. It fails in a background job, which touching the terminal would stop.
func (k Keyboard) Clear() error {
	if group, err := unix.IoctlGetInt(k.fd, unix.TIOCGPGRP); err == nil && group != unix.Getpgrp() {
		return errors.New("the process is in the background")
	}
	return flush(k.fd)
}

// Line waits for a whole line. Ctrl-D is [io.EOF], also after part of one.
func (k Keyboard) Line(ctx context.Context) (string, error) {
	var line strings.Builder
	buffer := make([]byte, 4096)
	for ctx.Err() == nil {
		// poll does not work on the terminals of macOS.
		var ready unix.FdSet
		ready.Set(k.fd)
		n, err := unix.Select(k.fd+1, &ready, nil, nil, new(unix.NsecToTimeval(glance.Nanoseconds())))
		if err == nil && n == 0 {
			continue
		}
		if err == nil {
			n, err = unix.Read(k.fd, buffer)
		}
		switch {
		case errors.Is(err, unix.EINTR) || errors.Is(err, unix.EAGAIN):
			continue
		case err != nil:
			return "", err
		case n == 0:
			return "", io.EOF
		}
		line.Write(buffer[:n])
		if buffer[n-1] == '\n' || buffer[n-1] == '\r' {
			return strings.TrimSpace(line.String()), nil
		}
	}
	return "", ctx.Err()
}
