package confine

import "golang.org/x/sys/unix"

const (
	auditArch = unix.AUDIT_ARCH_X86_64
	sysSocket = unix.SYS_SOCKET
)

var operations = withCommonOperations(map[uint32]operation{
	unix.SYS_OPEN: {openFlags: 1, perform: func(c *call) error { return c.open(c.path(0), c.args[1], c.args[2]) }},
	unix.SYS_CREAT: {perform: func(c *call) error {
		return c.open(c.path(0), unix.O_CREAT|unix.O_WRONLY|unix.O_TRUNC, c.args[1])
	}},
	unix.SYS_MKDIR:     {perform: func(c *call) error { return c.mkdir(c.path(0), c.args[1]) }},
	unix.SYS_MKNOD:     {perform: func(c *call) error { return c.mknod(c.path(0), c.args[1], c.args[2]) }},
	unix.SYS_SYMLINK:   {perform: func(c *call) error { return c.symlink(c.path(0), c.path(1)) }},
	unix.SYS_LINK:      {perform: func(c *call) error { return c.link(c.path(0), c.path(1), 0) }},
	unix.SYS_RENAME:    {perform: func(c *call) error { return c.rename(c.path(0), c.path(1), 0) }},
	unix.SYS_UNLINK:    {perform: func(c *call) error { return c.unlink(c.path(0), 0) }},
	unix.SYS_RMDIR:     {perform: func(c *call) error { return c.unlink(c.path(0), unix.AT_REMOVEDIR) }},
	unix.SYS_CHMOD:     {perform: func(c *call) error { return c.chmod(c.path(0), c.args[1], 0) }},
	unix.SYS_UTIME:     {perform: func(c *call) error { return c.setTimes(c.path(0), c.args[1], wholeSeconds, 0) }},
	unix.SYS_UTIMES:    {perform: func(c *call) error { return c.setTimes(c.path(0), c.args[1], microseconds, 0) }},
	unix.SYS_FUTIMESAT: {perform: func(c *call) error { return c.setTimesAt(microseconds, 0) }},
	unix.SYS_RENAMEAT:  {perform: func(c *call) error { return c.rename(c.pathAt(0), c.pathAt(2), 0) }},
})
