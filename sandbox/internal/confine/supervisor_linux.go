package confine

import (
	"errors"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// supervisor makes directory entries for a command, which Landlock forbids to make
// its own. It works on a copy of the arguments and on open directories, so nothing
// that the command changes meanwhile can redirect it. Its thread has the command's
// view and the command's rights over files.
type supervisor struct {
	listener int
	// reserved has the entries that must not be made, by their folded names.
	reserved map[string][]reservation
	buffer   [unix.PathMax]byte
}

type reservation struct {
	parent string
	// asDirectory says that a new, empty directory may take the place.
	asDirectory bool
}

// errPass leaves a call to the kernel. That is always safe, thanks to Landlock.
var errPass = errors.New("left to the kernel")

// The structures of seccomp_unotify(2).
type (
	notification struct {
		id            uint64
		thread, flags uint32
		number, arch  uint32
		pointer       uint64
		args          [6]uint64
	}
	response struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}
	newDescriptor struct {
		id                                 uint64
		flags, source, number, numberFlags uint32
	}
)

// supervised reports whether a command could create an entry that it must not: one
// that is absent, or that the host removes later.
func (p *plan) supervised() bool {
	for path, l := range p.layers {
		if l.access >= frozen && p.around(path).access == writable {
			return true
		}
	}
	return len(p.absent) > 0
}

func newSupervisor(listener int, p *plan) *supervisor {
	s := &supervisor{listener: listener, reserved: map[string][]reservation{}}
	reserve := func(path string, asDirectory bool) {
		name := fold(filepath.Base(path))
		s.reserved[name] = append(s.reserved[name], reservation{filepath.Dir(path), asDirectory})
	}
	for _, path := range p.absent {
		reserve(path, false)
	}
	for _, path := range p.absentParents {
		reserve(path, true)
	}
	// A mount is lost when its entry is removed from outside the view.
	for path, pin := range p.pins {
		reserve(path, pin.dir)
	}
	for path, l := range p.layers {
		if l.access >= frozen {
			reserve(path, false)
		}
	}
	return s
}

// fold gives one form to the names that some file system takes for the same: by
// letter case, or, on those of Windows, by final dots and spaces.
func fold(name string) string {
	return strings.ToLower(strings.ToUpper(strings.TrimRight(name, "/. ")))
}

// serve returns when the command's last process has ended.
func (s *supervisor) serve() {
	// Since Linux 6.6 the two sides can hand over on one CPU, which is much faster.
	_ = unix.IoctlSetInt(s.listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	for {
		ready := []unix.PollFd{{Fd: int32(s.listener), Events: unix.POLLIN}}
		_, _ = unix.Poll(ready, -1)
		if ready[0].Revents&unix.POLLHUP != 0 {
			return
		}
		if ready[0].Revents&unix.POLLIN == 0 {
			continue
		}
		c := call{supervisor: s}
		if _, err := s.control(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&c.notification)); err == nil {
			c.respond(creations[c.number].perform(&c))
		}
	}
}

func (c *call) respond(err error) {
	// First, since a program cannot be run while it is open for writing here.
	c.release()
	r := response{id: c.id, value: int64(c.result)}
	var errno unix.Errno
	if errors.As(err, &errno) {
		r = response{id: c.id, errno: -int32(errno)}
	} else if err != nil {
		r = response{id: c.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	}
	// It fails only for a caller that was killed.
	_, _ = c.control(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r))
}

func (s *supervisor) control(request uintptr, argument unsafe.Pointer) (int, error) {
	for {
		result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(s.listener), request, uintptr(argument))
		if errno == 0 {
			return int(result), nil
		}
		if errno != unix.EINTR {
			return 0, errno
		}
	}
}

// forbids reports whether e must not be made, as a new directory or as anything else.
func (s *supervisor) forbids(e entry, newDirectory bool) bool {
	for _, r := range s.reserved[fold(e.name)] {
		if newDirectory && r.asDirectory {
			continue
		}
		// No existing directory can become r.parent later: that entry is reserved too.
		var here, there unix.Stat_t
		err := errors.Join(unix.Fstat(e.dir, &here), unix.Stat(r.parent, &there))
		if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
			continue
		}
		if err != nil || here.Dev == there.Dev && here.Ino == there.Ino {
			return true
		}
	}
	return false
}
