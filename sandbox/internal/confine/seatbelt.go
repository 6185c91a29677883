package confine

import (
	"fmt"
	"path/filepath"
	"strings"
)

// seatbeltBase is what every command may do on macOS. The services are those that
// name users and temporary directories, log, and check certificates.
const seatbeltBase = `(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.trustd.agent"))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
(allow file-read*)
(allow file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/ptmx")
  (literal "/dev/dtracehelper") (subpath "/dev/fd"))
(allow file-write-data file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
`

// seatbeltArguments returns the options of sandbox-exec that enforce p. Paths travel
// as parameters, so none is read as a part of the profile. The last rule that matches wins.
func seatbeltArguments(p *plan) (arguments []string) {
	var profile strings.Builder
	profile.WriteString(seatbeltBase)
	names := map[string]string{}
	rule := func(verdict, filter, path string) {
		if names[path] == "" {
			names[path] = fmt.Sprint("P", len(names))
			arguments = append(arguments, "-D", names[path]+"="+path)
		}
		fmt.Fprintf(&profile, "(%s (%s (param %q)))\n", verdict, filter, names[path])
	}
	const change = "file-write* file-link network-bind network-outbound"
	for _, l := range byPath(p.layers) {
		if l.access == hidden {
			rule("deny file-read* "+change, "subpath", l.path)
			continue
		}
		for dir := filepath.Dir(l.path); p.at(dir).access == hidden; dir = filepath.Dir(dir) {
			rule("allow file-read-metadata", "literal", dir)
		}
		if l.access == writable {
			rule("allow file-read* "+change, "subpath", l.path)
			rule("deny file-write-unlink", "literal", l.path)
		} else {
			rule("allow file-read*", "subpath", l.path)
			rule("deny "+change, "subpath", l.path)
		}
	}
	for _, s := range byPath(p.pins) {
		rule("deny file-write-unlink file-write-create", "literal", s.path)
	}
	// A profile cannot tell a new directory from one that is moved in with its content.
	for _, path := range p.absentParents {
		rule("deny "+change, "literal", path)
	}
	for _, path := range p.absent {
		rule("deny "+change, "subpath", path)
	}
	return append(arguments, "-p", profile.String())
}
