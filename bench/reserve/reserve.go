// Package reserve gives Spool's tests addresses for servers that they kill and start again. It is for tests only.
package reserve

import (
	"cmp"
	"fmt"
	"runtime"
	"syscall"
)

// Address returns one on loopback. On Linux a socket that does not listen holds it until the process ends: a server
// can listen there too, and the kernel hands the port to nobody else. Elsewhere it is only free at this moment.
func Address() (string, error) {
	syscall.ForkLock.RLock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return "", err
	}
	if runtime.GOOS != "linux" {
		defer syscall.Close(fd)
	}
	// The option comes second, so that the kernel chooses a port that no other socket has.
	err = cmp.Or(syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}), syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	if err != nil {
		return "", err
	}
	bound, err := syscall.Getsockname(fd)
	if err != nil {
		return "", err
	}
	return fmt.Sprint("127.0.0.1:", bound.(*syscall.SockaddrInet4).Port), nil
}
