package confine

import (
	"fmt"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// capabilities is a set, with one bit for each.
type capabilities uint64

const (
	// overFiles is what root's commands keep, to work in a tree of another user's and
	// to unpack archives. None of it gets past a read-only mount.
	overFiles capabilities = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER
	// overIdentities is what it takes to map ids other than one's own.
	overIdentities capabilities = 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID
)

// keeperCapabilities hold only within the box's user namespace.
var keeperCapabilities = []uintptr{
	unix.CAP_SYS_ADMIN, unix.CAP_SYS_CHROOT, unix.CAP_SYS_PTRACE, unix.CAP_SYS_RESOURCE,
	unix.CAP_NET_ADMIN, unix.CAP_SETPCAP, unix.CAP_DAC_OVERRIDE,
}

// identities are the ids that exist in a box. Each maps to itself.
type identities struct {
	users, groups []syscall.SysProcIDMap
	// unmappedGroup is a group whose files no capability in the box reaches, or -1
	// if commands have no capabilities anyway.
	unmappedGroup int
}

func mapIdentities() identities {
	users, groups := readIDMap("uid_map"), readIDMap("gid_map")
	const needed = overFiles | overIdentities
	if last := len(groups) - 1; os.Geteuid() == 0 && effective()&needed == needed && last >= 0 && groups[last].Size > 2 {
		groups[last].Size--
		return identities{users, groups, groups[last].HostID + groups[last].Size}
	}
	only := func(id int) []syscall.SysProcIDMap {
		return []syscall.SysProcIDMap{{ContainerID: id, HostID: id, Size: 1}}
	}
	return identities{only(os.Geteuid()), only(os.Getegid()), -1}
}

// commandCapabilities is what the keeper leaves to commands.
func commandCapabilities() capabilities {
	if groups := readIDMap("gid_map"); len(groups) > 0 && groups[len(groups)-1].Size > 1 {
		return overFiles
	}
	return 0
}

// readIDMap returns the ranges of ids that exist for this process.
func readIDMap(name string) (ranges []syscall.SysProcIDMap) {
	text, _ := os.ReadFile("/proc/self/" + name)
	for line := range strings.Lines(string(text)) {
		var first, outside, size int
		if _, err := fmt.Sscan(line, &first, &outside, &size); err == nil {
			ranges = append(ranges, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
		}
	}
	return ranges
}

func effective() capabilities {
	var sets [2]unix.CapUserData
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return capabilities(sets[0].Effective)
}

// keepOnly takes all other capabilities from this thread and its children, for good.
func keepOnly(keep capabilities) error {
	for c := 0; ; c++ {
		if keep&(1<<c) != 0 {
			continue
		}
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, uintptr(c), 0, 0, 0); err == unix.EINVAL {
			break
		} else if err != nil {
			return fmt.Errorf("drop capabilities: %w", err)
		}
	}
	// An empty inheritable set empties the ambient one too.
	sets := [2]unix.CapUserData{{Effective: uint32(keep), Permitted: uint32(keep)}}
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	return os.NewSyscallError("set no_new_privs", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}
