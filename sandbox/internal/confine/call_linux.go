package confine

import (
	"bytes"
	"errors"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// call is a system call that waits for the supervisor. Its methods here read the
// caller's state.
type call struct {
	*supervisor
	notification
	result int
	held   []int
	// created says that it has made a new file, and answered that the caller has its result.
	created, answered bool
	// source is what a rename or a hard link starts from, and linkTarget is where a new symbolic link leads.
	source     entry
	linkTarget string
}

// location is a path as the caller gave it.
type location struct {
	// base is a descriptor of the caller's, or AT_FDCWD.
	base int
	// process, unless "", is the number of the process that has the descriptor base.
	process string
	path    string
	// resolve has the flags of openat2.
	resolve uint64
	// isDescriptor says that it stands for base itself, and isOwn that base is the supervisor's.
	isDescriptor, isOwn bool
	err                 error
}

// entry is a name in a directory that the supervisor holds open. The name can end
// in slashes. Without a name, dir is the file itself.
type entry struct {
	dir  int
	name string
	// path is absolute and has no links. It is empty for a file that has no name.
	path string
}

func (e entry) stat() (stat unix.Stat_t, err error) {
	err = unix.Fstatat(e.dir, strings.TrimRight(e.name, "/"), &stat, unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH)
	return stat, err
}

func (e entry) exists() bool {
	_, err := e.stat()
	return err == nil
}

func (e entry) isDir() bool {
	stat, err := e.stat()
	return err == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR
}

func (e entry) parent() string { return filepath.Dir(e.path) }

// below returns an entry inside the directory e.
func (e entry) below(rel string) entry {
	return entry{dir: e.dir, name: filepath.Join(e.name, rel), path: filepath.Join(e.path, rel)}
}

// linkTo returns where the link e leads, given its target.
func (e entry) linkTo(target string) location {
	if e.parent() == "/dev" && !filepath.IsAbs(target) {
		target = "/dev/" + target
	}
	return location{base: e.dir, isOwn: true, path: target}
}

// hold keeps a descriptor open until the call is answered.
func (c *call) hold(fd int, err error) (int, error) {
	if err == nil {
		c.held = append(c.held, fd)
	}
	return fd, err
}

func (c *call) release() {
	for _, fd := range c.held {
		unix.Close(fd)
	}
}

// read returns up to size bytes of the caller's memory, valid until the next read.
func (c *call) read(address uint64, size int) []byte {
	local := unix.Iovec{Base: &c.buffer[0]}
	local.SetLen(size)
	n, _ := unix.ProcessVMReadv(int(c.thread), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(address), Len: size}}, 0)
	return c.buffer[:max(n, 0)]
}

// path reads argument i.
func (c *call) path(i int) location {
	for _, size := range []int{256, unix.PathMax} {
		if path, _, ended := bytes.Cut(c.read(c.args[i], size), []byte{0}); ended {
			return location{base: unix.AT_FDCWD, path: string(path)}
		}
	}
	return location{err: errPass}
}

// pathAt reads a descriptor from argument i, and a path from the next.
func (c *call) pathAt(i int) location {
	l := c.path(i + 1)
	l.base = int(int32(c.args[i]))
	return l
}

// descriptor reads one from argument i.
func (c *call) descriptor(i int) location {
	if fd := int(int32(c.args[i])); fd >= 0 {
		return location{base: fd, isDescriptor: true}
	}
	return location{err: unix.EBADF}
}

func (c *call) proc(name string) string {
	return "/proc/" + strconv.Itoa(int(c.thread)) + "/" + name
}

// adoptUmask sets this thread's umask to the caller's. The kernel then applies it,
// or a default ACL, as it would for the caller.
func (c *call) adoptUmask() error {
	// Reading it is slow, and no thread's number passes to another this soon.
	if known, ok := c.umasks[c.thread]; ok && time.Since(known.at) < umaskLife {
		unix.Umask(known.mask)
		return nil
	}
	_, rest, _ := bytes.Cut(readStart(c.proc("status"), c.buffer[:256]), []byte("\nUmask:\t"))
	digits, _, _ := bytes.Cut(rest, []byte("\n"))
	mask, err := strconv.ParseUint(string(digits), 8, 9)
	if err != nil {
		return errPass
	}
	unix.Umask(int(mask))
	if len(c.umasks) == maxUmasks {
		clear(c.umasks)
	}
	if time.Since(c.umaskChanged) > umaskLife {
		c.umasks[c.thread] = knownUmask{int(mask), time.Now()}
	}
	return nil
}

const (
	umaskLife = 50 * time.Millisecond
	maxUmasks = 256
)

type knownUmask struct {
	mask int
	at   time.Time
}

// forgetUmasks comes before the kernel changes one. Other threads can share it, so none is remembered until that has happened.
func (c *call) forgetUmasks() error {
	clear(c.umasks)
	c.umaskChanged = time.Now()
	return errPass
}

// borrow opens what a descriptor of the caller's refers to.
func (c *call) borrow(theirs int) (int, error) {
	name := "cwd"
	if theirs != unix.AT_FDCWD {
		name = "fd/" + strconv.Itoa(theirs)
	}
	fd, err := c.hold(unix.Open(c.proc(name), unix.O_PATH|unix.O_CLOEXEC, 0))
	if errors.Is(err, unix.EACCES) {
		// The directory fd is closed for a process that forbids core dumps.
		if fd, err = c.hold(unix.PidfdOpen(int(c.thread), 0)); err == nil {
			fd, err = c.hold(unix.PidfdGetfd(fd, theirs, 0))
		}
	}
	if err != nil {
		return -1, errPass
	}
	// The thread's number could have passed to a process with another view.
	_, err = c.control(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id))
	return fd, err
}

// borrowFrom opens what a descriptor refers to in any process of the caller's command.
func (c *call) borrowFrom(process string, theirs int) (int, error) {
	dir, err := c.hold(unix.Open("/proc/"+process, unix.O_PATH|unix.O_CLOEXEC, 0))
	if err != nil {
		return -1, errPass
	}
	// The supervisor is in the command's view too, as a thread of the keeper, which is process 1.
	isKeeper := entry{dir: dir, name: "task/1"}.exists()
	if isKeeper || viewOfThread(reopening(dir)) != viewOfThread("/proc/thread-self") {
		return -1, errPass
	}
	fd, err := c.hold(unix.Openat(dir, "fd/"+strconv.Itoa(theirs), unix.O_PATH|unix.O_CLOEXEC, 0))
	if err != nil {
		return -1, errPass
	}
	return fd, nil
}

var descriptorPath = regexp.MustCompile(`(?s)^(?:/dev|/proc/(?:self|thread-self|([0-9]+)))/fd/([0-9]{1,9})(?:/+(.*))?$`)

// direct restates a path that leads through a descriptor of the command's, which
// for the supervisor would lead through the keeper's, or be refused.
func (l location) direct() location {
	if l.resolve != 0 || !strings.HasPrefix(l.path, "/proc/") && !strings.HasPrefix(l.path, "/dev/") {
		return l
	}
	if m := descriptorPath.FindStringSubmatch(l.path); m != nil {
		fd, _ := strconv.Atoi(m[2]) // it has at most nine digits
		return location{base: fd, process: m[1], path: m[3], isDescriptor: m[3] == ""}
	}
	if rest, ok := strings.CutPrefix(l.path, "/proc/self/cwd/"); ok {
		return location{base: unix.AT_FDCWD, path: "./" + rest}
	}
	return l
}

// origin opens the directory from which l starts.
func (c *call) origin(l location) (int, error) {
	if l.err != nil {
		return -1, l.err
	}
	if strings.HasPrefix(l.path, "/proc/") {
		return -1, errPass
	}
	if l.isOwn {
		return l.base, nil
	}
	if strings.HasPrefix(l.path, "/") && l.resolve&unix.RESOLVE_IN_ROOT == 0 {
		return unix.AT_FDCWD, nil
	}
	if l.process != "" {
		return c.borrowFrom(l.process, l.base)
	}
	return c.borrow(l.base)
}

// walk opens a path, but never through the links of /proc that lead to what a
// process holds: the keeper may follow more of those than the caller.
func (c *call) walk(from int, path string, flags, resolve uint64) (int, error) {
	fd, err := c.hold(unix.Openat2(from, path, &unix.OpenHow{
		Flags:   flags | unix.O_PATH | unix.O_CLOEXEC,
		Resolve: resolve | unix.RESOLVE_NO_MAGICLINKS,
	}))
	if errors.Is(err, unix.ELOOP) {
		return -1, errPass
	}
	return fd, err
}

// locate finds the entry that l names, which need not exist.
func (c *call) locate(l location) (entry, error) {
	l = l.direct()
	from, err := c.origin(l)
	if err != nil {
		return entry{}, err
	}
	trimmed := strings.TrimRight(l.path, "/")
	start := strings.LastIndexByte(trimmed, '/') + 1
	name := trimmed[start:]
	if name == "" || name == "." || name == ".." {
		return entry{}, errPass
	}
	e := entry{dir: from, name: l.path[start:]}
	// Most paths are absolute and have no link, and are then their own answer.
	if dir := l.path[:start]; start > 1 && from == unix.AT_FDCWD && l.resolve == 0 && filepath.Clean(dir)+"/" == dir {
		if e.dir, err = c.walk(from, dir, unix.O_DIRECTORY, unix.RESOLVE_NO_SYMLINKS); !errors.Is(err, errPass) {
			e.path = trimmed
			return e, err
		}
	}
	if start > 0 {
		if e.dir, err = c.walk(from, l.path[:start], unix.O_DIRECTORY, l.resolve); err != nil {
			return entry{}, err
		}
	}
	dir, err := c.pathOf(e.dir)
	e.path = strings.TrimSuffix(dir, "/") + "/" + name
	return e, err
}

// find opens the file that l leads to. The flags are those of the *at calls.
func (c *call) find(l location, flags uint64) (entry, error) {
	if l.err == nil && l.path == "" && !l.isDescriptor && flags&unix.AT_EMPTY_PATH == 0 {
		return entry{}, unix.ENOENT
	}
	l = l.direct()
	fd, err := c.origin(l)
	if err == nil && l.path != "" {
		var follow uint64
		if flags&unix.AT_SYMLINK_NOFOLLOW != 0 {
			follow = unix.O_NOFOLLOW
		}
		fd, err = c.walk(fd, l.path, follow, l.resolve)
	}
	if err != nil {
		return entry{}, err
	}
	e := entry{dir: fd}
	if stat, err := e.stat(); err != nil || stat.Nlink == 0 {
		return e, err
	}
	e.path, err = c.pathOf(fd)
	if !filepath.IsAbs(e.path) {
		e.path = "" // a pipe or a socket
	}
	return e, err
}

// pathOf returns the path of what one of the supervisor's descriptors refers to.
func (s *supervisor) pathOf(fd int) (string, error) {
	n, err := unix.Readlinkat(s.descriptors, strconv.Itoa(fd), s.buffer[:])
	return string(s.buffer[:max(n, 0)]), err
}

// reopening is a path to what one of the supervisor's descriptors refers to.
func reopening(fd int) string { return "/proc/thread-self/fd/" + strconv.Itoa(fd) }
