package embedded

import (
	"os"

	"golang.org/x/sys/unix"
)

// takeReadLease fails if the file is open for writing, belongs to another user, or is on a file system with no leases.
func takeReadLease(file *os.File) error {
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	return err
}

// writerWaits goes by what the lease is about to become, which is what the kernel reports once a writer has come.
func writerWaits(file *os.File) bool {
	lease, err := unix.FcntlInt(file.Fd(), unix.F_GETLEASE, 0)
	return err != nil || lease != unix.F_RDLCK
}

func dropLease(file *os.File) {
	_, _ = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK) // it fails only if the lease has ended
}
