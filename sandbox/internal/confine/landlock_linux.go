package confine

import (
	"errors"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Versions of Landlock.
const (
	// landlockRefer is the first under which a file can move between directories.
	landlockRefer = 2
	// landlockTruncate is the first that governs truncation.
	landlockTruncate = 3
	// landlockSockets is the first that governs connections to Unix sockets.
	landlockSockets = 9
)

// landlockChange leaves out making sockets, which only their owner can bind.
const landlockChange = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE | unix.LANDLOCK_ACCESS_FS_REMOVE_DIR |
	unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_DIR |
	unix.LANDLOCK_ACCESS_FS_MAKE_SYM | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO |
	unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK

// landlockVersion is negative on a kernel without Landlock.
var landlockVersion = sync.OnceValue(func() int {
	version, _, _ := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return int(version)
})

// landlockView closes what mounts leave open, as far as the kernel can: another
// command's view through /proc, the host's Unix sockets, and changing a file
// without the supervisor.
func landlockView(p *plan) error {
	if landlockVersion() < landlockRefer {
		return errors.New("the kernel has no Landlock, or one older than version 2")
	}
	governed := uint64(unix.LANDLOCK_ACCESS_FS_REFER)
	allowed := map[string]uint64{"/": unix.LANDLOCK_ACCESS_FS_REFER}
	if p.supervised() {
		write := uint64(unix.LANDLOCK_ACCESS_FS_WRITE_FILE)
		if landlockVersion() >= landlockTruncate {
			write |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
		}
		// What is in these two depends on who opens it.
		allowed["/dev"], allowed["/proc"] = write, write
		governed |= landlockChange | write
	}
	if landlockVersion() >= landlockSockets {
		governed |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
		for path, l := range p.layers {
			if l.dir && (l.access == writable || l.access == private) {
				allowed[path] |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
			}
		}
	}
	return os.NewSyscallError("landlock", landlock(governed, allowed))
}

// landlock denies this thread the governed rights, except under the paths that allow them.
func landlock(governed uint64, allowed map[string]uint64) error {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: governed}
	rules, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(rules))
	for path, rights := range allowed {
		fd, err := openExact(path)
		if err != nil {
			return err
		}
		rule := unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(fd)}
		_, _, errno = unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, rules, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
		unix.Close(fd)
		if errno != 0 {
			return errno
		}
	}
	if _, _, errno = unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, rules, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
