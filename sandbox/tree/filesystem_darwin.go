package tree

import (
	"time"

	"golang.org/x/sys/unix"
)

// isLocal reports whether fd is on a file system that is known to take times
// from this machine's clock, and to change a directory's with its entries.
func isLocal(fd int) bool {
	var fs unix.Statfs_t
	return unix.Fstatfs(fd, &fs) == nil && unix.ByteSliceToString(fs.Fstypename[:]) == "apfs"
}

// creationTime knows nothing here. Setting a file's times back moves its birth time too,
// so every file from an archive would look older than the call that unpacked it.
func creationTime(string) time.Time { return time.Time{} }
