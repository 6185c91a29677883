package confine

import (
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/spool-runtime/spool/sandbox/internal/journal"
)

// The keeper never leaves init, so the main thread stays locked and never takes
// on a command's namespace or restrictions.
func init() {
	if len(os.Args) != 3 || os.Args[0] != keeperName {
		return
	}
	if os.Getpid() != 1 {
		fmt.Fprintln(os.Stderr, keeperName, "is a part of Spool, and cannot be run by itself")
		syscall.Exit(2)
	}
	var limits Limits
	_, _ = fmt.Sscan(os.Args[2], &limits.Memory, &limits.Processes) // startKeeper wrote them
	keep(os.Args[1], limits)
	syscall.Exit(0)
}

// keeper is process 1 of a box.
type keeper struct {
	store    string
	children *reaper
	tracker  *tracker
	usage    usageWatch
	// capabilities is what commands keep.
	capabilities capabilities
}

// keep serves the lifeline until it is closed.
func keep(store string, limits Limits) {
	lifeline, err := unixConn(os.NewFile(3, "lifeline"))
	if err != nil {
		return
	}
	// Its heap is small, and collecting that often would slow the supervisor.
	debug.SetGCPercent(400)
	k := &keeper{store: store, children: startReaper(), capabilities: commandCapabilities(), tracker: newTracker()}
	k.usage.limits, k.usage.families = limits, map[viewID]*family{}
	err = k.setUp()
	answer(lifeline, err)
	if err != nil {
		return
	}
	for {
		request, files, err := receive(lifeline)
		if err != nil {
			break
		}
		go k.serve(request, files)
	}
	k.tidy()
}

func (k *keeper) setUp() error {
	if err := ignoreSignals(); err != nil {
		return err
	}
	// A descriptor that the opener inherited would lead out of every view.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return os.NewSyscallError("close_range", err)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return os.NewSyscallError("mount", err)
	}
	if err := mount("proc", "/proc", ""); err != nil {
		return err
	}
	k.usage.limits.setCeilings()
	return errors.Join(
		// In a user namespace of its own, a command would have capabilities again.
		os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0),
		mountDevices(filepath.Join(k.store, privateDirs["/dev"]), k.usage.limits.Memory),
		raiseLoopback(),
		os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)),
	)
}

// ignoreSignals makes signals from commands harmless. Most are caught, since a
// command would inherit an ignored one. Go takes the rest for faults of its own,
// so they lose their handlers: process 1 is not sent a signal that has none.
func ignoreSignals() error {
	signal.Notify(make(chan os.Signal, 1))
	for _, s := range []syscall.Signal{unix.SIGILL, unix.SIGTRAP, unix.SIGBUS, unix.SIGFPE, unix.SIGSEGV, unix.SIGSYS, sigStackFault} {
		var byDefault [4]uint64
		if _, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(s), uintptr(unsafe.Pointer(&byDefault)), 0, 8, 0, 0); errno != 0 {
			return os.NewSyscallError("sigaction", errno)
		}
	}
	return nil
}

// sigStackFault is SIGSTKFLT, which not every architecture names.
const sigStackFault syscall.Signal = 16

func (k *keeper) serve(request []byte, files []*os.File) {
	if len(files) == 0 {
		return
	}
	conn, err := unixConn(files[0])
	if err != nil {
		closeAll(files[1:])
		return
	}
	switch request[0] {
	case opStart:
		k.run(conn, request[1], files[1:])
	case opBeginJournal:
		defer conn.Close()
		var scope journal.Scope
		err := gob.NewDecoder(conn).Decode(&scope)
		if err == nil && len(files) == 2 {
			k.tracker.begin(files[1], scope)
		}
		answer(conn, err)
	case opEndJournal:
		k.endJournal(conn, request[1] == 1)
	case opListen:
		listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		handOver(conn, listener, err)
	case opDial:
		port := int(binary.BigEndian.Uint16(request[1:]))
		socket, err := net.DialTCP("tcp4", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
		if err != nil {
			if second, failed := net.DialTCP("tcp6", nil, &net.TCPAddr{IP: net.IPv6loopback, Port: port}); failed == nil {
				socket, err = second, nil
			}
		}
		handOver(conn, socket, err)
	}
}

func (k *keeper) endJournal(conn *net.UnixConn, carry bool) {
	defer conn.Close()
	k.tracker.Lock()
	defer k.tracker.Unlock()
	answer(conn, k.tracker.end(carry))
	if carry {
		_, _ = conn.Read(make([]byte, 1)) // it returns when the opener hangs up
	}
}

type socket interface {
	File() (*os.File, error)
	Close() error
}

// handOver answers with a socket, or with the error that came in its place.
func handOver(conn *net.UnixConn, s socket, err error) {
	defer conn.Close()
	var f *os.File
	if err == nil {
		f, err = s.File()
		s.Close()
	}
	answer(conn, err, f)
	f.Close()
}

// tidy completes the journal and removes the store, for an opener that died. The processes would end with the
// keeper anyway, but they must not write meanwhile.
func (k *keeper) tidy() {
	k.children.stopStarting()
	for range 1000 {
		if len(signalWhere(unix.SIGKILL, func(int) bool { return true })) == 0 {
			k.tracker.Lock()
			_ = k.tracker.end(false) // its reader finds it incomplete
			k.tracker.Unlock()
			if unix.Unmount(filepath.Join(k.store, privateDirs["/dev"]), unix.MNT_DETACH) == nil {
				removeTree(k.store)
			}
			return
		}
		time.Sleep(time.Millisecond)
	}
}
