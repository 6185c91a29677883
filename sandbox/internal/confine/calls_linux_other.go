//go:build linux && !amd64 && !arm64

package confine

// No command starts on an architecture whose calls are not listed.
const auditArch, sysSocket = 0, 0

var operations map[uint32]operation
