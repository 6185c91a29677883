package confine

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"unsafe"

	"golang.org/x/sys/unix"
)

// creation is a system call that can make a directory entry.
type creation struct {
	// openFlags, unless 0, is the argument that must have O_CREAT for it to do so.
	openFlags uint32
	perform   func(*call) error
}

func withCommonCreations(all map[uint32]creation) map[uint32]creation {
	maps.Copy(all, map[uint32]creation{
		unix.SYS_OPENAT:    {openFlags: 2, perform: func(c *call) error { return c.open(c.pathAt(0), c.args[2], c.args[3]) }},
		unix.SYS_OPENAT2:   {perform: (*call).openHow},
		unix.SYS_MKDIRAT:   {perform: func(c *call) error { return c.mkdir(c.pathAt(0), c.args[2]) }},
		unix.SYS_MKNODAT:   {perform: func(c *call) error { return c.mknod(c.pathAt(0), c.args[2], c.args[3]) }},
		unix.SYS_SYMLINKAT: {perform: func(c *call) error { return c.symlink(c.path(0), c.pathAt(1)) }},
		unix.SYS_LINKAT:    {perform: func(c *call) error { return c.link(c.pathAt(0), c.pathAt(2), c.args[4]) }},
		unix.SYS_RENAMEAT2: {perform: func(c *call) error { return c.rename(c.pathAt(0), c.pathAt(2), c.args[4]) }},
		unix.SYS_BIND:      {perform: (*call).bind},
	})
	return all
}

// vacancy finds the entry that l names, if the caller may make it.
func (c *call) vacancy(l location, newDirectory bool) (entry, error) {
	e, err := c.locate(l)
	if err != nil || !c.forbids(e, newDirectory) {
		return e, err
	}
	if unix.Fstatat(e.dir, e.name, new(unix.Stat_t), unix.AT_SYMLINK_NOFOLLOW) == nil {
		return e, unix.EEXIST
	}
	return e, unix.EACCES
}

func (c *call) mkdir(l location, mode uint64) error {
	e, err := c.vacancy(l, true)
	if err != nil {
		return err
	}
	if err := c.adoptUmask(); err != nil {
		return err
	}
	return unix.Mkdirat(e.dir, e.name, uint32(mode))
}

func (c *call) mknod(l location, mode, device uint64) error {
	e, err := c.vacancy(l, false)
	if err != nil {
		return err
	}
	if err := c.adoptUmask(); err != nil {
		return err
	}
	return unix.Mknodat(e.dir, e.name, uint32(mode), int(device))
}

func (c *call) symlink(target, l location) error {
	if target.err != nil {
		return target.err
	}
	e, err := c.vacancy(l, false)
	if err != nil {
		return err
	}
	return unix.Symlinkat(target.path, e.dir, e.name)
}

func (c *call) link(from, to location, flags uint64) error {
	if uint32(flags)&^(unix.AT_SYMLINK_FOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return unix.EINVAL
	}
	if from.err == nil && from.path == "" && flags&unix.AT_EMPTY_PATH == 0 {
		return unix.ENOENT
	}
	from = from.direct()
	file, err := c.origin(from)
	if err == nil && from.path != "" {
		var follow uint64 = unix.O_NOFOLLOW
		if flags&unix.AT_SYMLINK_FOLLOW != 0 {
			follow = 0
		}
		file, err = c.walk(file, from.path, follow, 0)
	}
	if err != nil {
		return err
	}
	e, err := c.vacancy(to, false)
	if err != nil {
		return err
	}
	return unix.Linkat(unix.AT_FDCWD, reopening(file), e.dir, e.name, unix.AT_SYMLINK_FOLLOW)
}

func (c *call) rename(from, to location, flags uint64) error {
	source, err := c.locate(from)
	if err != nil {
		return err
	}
	target, err := c.locate(to)
	if err != nil {
		return err
	}
	// mv tries this first, and takes EEXIST as the sign to move into a directory.
	if flags&unix.RENAME_NOREPLACE != 0 && unix.Fstatat(target.dir, target.name, new(unix.Stat_t), unix.AT_SYMLINK_NOFOLLOW) == nil {
		return unix.EEXIST
	}
	if c.forbids(source, false) || c.forbids(target, false) {
		return unix.EACCES
	}
	return unix.Renameat2(source.dir, source.name, target.dir, target.name, uint(uint32(flags)))
}

// bind only checks. A socket keeps the path that it was bound by, so the caller must
// bind it, and one that changes the path meanwhile can put a socket at a reserved name.
func (c *call) bind() error {
	address := c.read(c.args[1], int(min(uint32(c.args[2]), unix.SizeofSockaddrUnix)))
	if len(address) > 2 && binary.NativeEndian.Uint16(address) == unix.AF_UNIX {
		path, _, _ := bytes.Cut(address[2:], []byte{0})
		if _, err := c.vacancy(location{base: unix.AT_FDCWD, path: string(path)}, false); errors.Is(err, unix.EACCES) {
			return err
		}
	}
	return errPass
}

func (c *call) openHow() error {
	how := c.read(c.args[2], unix.SizeofOpenHow)
	if len(how) < unix.SizeofOpenHow {
		return errPass
	}
	word := binary.NativeEndian.Uint64
	flags, mode, resolve := word(how), word(how[8:]), word(how[16:])
	if flags&unix.O_CREAT == 0 {
		return errPass
	}
	l := c.pathAt(0)
	l.resolve = resolve
	return c.open(l, flags, mode)
}

func (c *call) open(l location, flags, mode uint64) error {
	if flags&(unix.O_PATH|unix.O_DIRECTORY) != 0 {
		return errPass
	}
	e, err := c.locate(l)
	if err != nil {
		return err
	}
	if err := c.adoptUmask(); err != nil {
		return err
	}
	fd, err := c.openEntry(e, int(uint32(flags))|unix.O_CLOEXEC, uint32(mode), l.resolve == 0)
	if err != nil {
		return err
	}
	c.result, err = c.control(unix.SECCOMP_IOCTL_NOTIF_ADDFD,
		unsafe.Pointer(&newDescriptor{id: c.id, source: uint32(fd), numberFlags: uint32(flags & unix.O_CLOEXEC)}))
	return err
}

// openEntry creates e, or opens the regular file that is there. It follows a link by
// hand, because a dangling one leads to an entry that must be checked.
func (c *call) openEntry(e entry, flags int, mode uint32, followLinks bool) (int, error) {
	for range maxLinks {
		// In /proc, the keeper may open its own memory.
		var fs unix.Statfs_t
		if c.forbids(e, false) || unix.Fstatfs(e.dir, &fs) != nil || fs.Type == unix.PROC_SUPER_MAGIC {
			break
		}
		fd, err := c.hold(unix.Openat(e.dir, e.name, flags|unix.O_EXCL, mode))
		if !errors.Is(err, unix.EEXIST) || flags&unix.O_EXCL != 0 {
			return fd, err
		}
		found, err := c.hold(unix.Openat(e.dir, e.name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0))
		if errors.Is(err, unix.ENOENT) {
			continue
		}
		var stat unix.Stat_t
		if err != nil || unix.Fstat(found, &stat) != nil {
			break
		}
		if stat.Mode&unix.S_IFMT == unix.S_IFREG {
			// The kernel could open it too, but would refuse if it were removed meanwhile.
			return c.hold(unix.Open(reopening(found), flags&^(unix.O_CREAT|unix.O_NOFOLLOW), 0))
		}
		n, err := unix.Readlinkat(found, "", c.buffer[:])
		if err != nil || !followLinks || flags&unix.O_NOFOLLOW != 0 {
			// Opening a FIFO can block, and a device can depend on who opens it.
			break
		}
		if e, err = c.locateFrom(e.dir, string(c.buffer[:n]), 0); err != nil {
			return -1, errPass
		}
	}
	return -1, errPass
}
