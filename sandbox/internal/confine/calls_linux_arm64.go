package confine

import "golang.org/x/sys/unix"

const (
	auditArch = unix.AUDIT_ARCH_AARCH64
	sysSocket = unix.SYS_SOCKET
)

var operations = withCommonOperations(map[uint32]operation{
	unix.SYS_RENAMEAT: {perform: func(c *call) error { return c.rename(c.pathAt(0), c.pathAt(2), 0) }},
})
