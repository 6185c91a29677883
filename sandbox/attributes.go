package sandbox

import (
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// contentAttributes vouch for a file's content or give it privileges, and so must not pass to other content.
var contentAttributes = []string{"security.capability", "security.ima", "security.evm", "com.apple.decmpfs"}

// copyAttributes gives a new file those extended attributes of a regular file that the user may set. On Linux, they include its access control list.
func copyAttributes(to *os.File, dir *os.Root, name string) {
	from, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return
	}
	defer from.Close()
	names, _ := readSized(func(p []byte) (int, error) { return unix.Flistxattr(int(from.Fd()), p) })
	for attribute := range strings.SplitSeq(string(names), "\x00") {
		if attribute == "" || slices.Contains(contentAttributes, attribute) {
			continue
		}
		if value, err := readSized(func(p []byte) (int, error) { return unix.Fgetxattr(int(from.Fd()), attribute, p) }); err == nil {
			_ = unix.Fsetxattr(int(to.Fd()), attribute, value, 0) // some need a privilege
		}
	}
}

// readSized makes a call that reports the size that it needs when it is given no room.
func readSized(call func([]byte) (int, error)) ([]byte, error) {
	size, err := call(nil)
	if err != nil || size == 0 {
		return nil, err
	}
	data := make([]byte, size)
	if size, err = call(data); err != nil {
		return nil, err
	}
	return data[:size], nil
}
