package proxy

import (
	"cmp"
	"errors"
	"net"
	"syscall"
)

// Rebind moves a listener on a free port of 127.0.0.1 to the given port. The
// socket stays in its network namespace, in which this process cannot make one.
//
// It works only on Linux, where a socket that stops listening gives back a port
// that the kernel chose. The listener's Addr is not updated.
func Rebind(l net.Listener, port uint16) error {
	socket, ok := l.(syscall.Conn)
	if !ok {
		return errors.ErrUnsupported
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var failed error
	err = raw.Control(func(fd uintptr) {
		failed = syscall.Shutdown(int(fd), syscall.SHUT_RD)
		if failed != nil {
			return
		}
		failed = syscall.Bind(int(fd), &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: int(port)})
		if failed != nil {
			return
		}
		failed = syscall.Listen(int(fd), syscall.SOMAXCONN)
	})
	return cmp.Or(err, failed)
}
