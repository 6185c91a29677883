package tree

import (
	"time"

	"golang.org/x/sys/unix"
)

const zfsMagic = 0x2fc12fc1

// isLocal reports whether fd is on a file system that is known to take times
// from this machine's clock, and to change a directory's with its entries.
func isLocal(fd int) bool {
	var fs unix.Statfs_t
	if unix.Fstatfs(fd, &fs) != nil {
		return false
	}
	switch uint32(fs.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
		unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic:
		return true
	}
	return false
}

// creationTime returns when a file with no other name was made, or zero if that is not known.
func creationTime(path string) time.Time {
	var st unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME|unix.STATX_NLINK, &st) != nil ||
		st.Mask&unix.STATX_BTIME == 0 || st.Btime.Sec == 0 || st.Nlink != 1 {
		return time.Time{}
	}
	return time.Unix(st.Btime.Sec, int64(st.Btime.Nsec))
}
