package confine

import (
	"context"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/spool-runtime/spool/sandbox/internal/journal"
)

// keeperName is the argv[0] that makes this program a keeper.
const keeperName = "spool-sandbox"

// Box is the loopback, the temporary directory and the processes that a session's
// commands share. All of it ends with the process that opened it. It is safe for
// concurrent use.
type Box struct {
	keeper *os.Process
	// lifeline carries requests. The keeper ends when it is closed.
	lifeline *net.UnixConn
	ended    chan struct{}
}

// Open makes a Box. ctx bounds only the opening.
func Open(ctx context.Context, limits Limits) (*Box, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	store, err := makeStore()
	if err != nil {
		return nil, err
	}
	b, err := startKeeper(store, limits)
	if err != nil {
		removeTree(store)
		return nil, fmt.Errorf("create namespaces: %w", err)
	}
	stop := context.AfterFunc(ctx, b.Close)
	_, err = awaitAnswer(b.lifeline)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		b.Close()
		return nil, fmt.Errorf("set up namespaces: %w", err)
	}
	return b, nil
}

func startKeeper(store string, limits Limits) (*Box, error) {
	ids := mapIdentities()
	if err := populateStore(store, ids.unmappedGroup); err != nil {
		return nil, err
	}
	lifeline, far, err := socketPair(unix.SOCK_SEQPACKET)
	if err != nil {
		return nil, err
	}
	defer far.Close()
	cmd := &exec.Cmd{
		Path:       "/proc/self/exe",
		Args:       []string{keeperName, store, fmt.Sprint(limits.Memory, limits.Processes)},
		Env:        []string{},
		Dir:        "/",
		ExtraFiles: []*os.File{far},
		SysProcAttr: &syscall.SysProcAttr{
			Setsid:      true,
			Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC,
			UidMappings: ids.users,
			GidMappings: ids.groups,
			AmbientCaps: keeperCapabilities,
		},
	}
	if err := cmd.Start(); err != nil {
		lifeline.Close()
		return nil, err
	}
	b := &Box{keeper: cmd.Process, lifeline: lifeline, ended: make(chan struct{})}
	go func() {
		defer close(b.ended)
		// Process 1 can be reaped only after all others in its namespace.
		_ = cmd.Wait()
		lifeline.Close()
		removeTree(store)
	}()
	return b, nil
}

// TempDir is the box's temporary directory, as commands see it.
func (b *Box) TempDir() string { return "/tmp" }

// SharesHost reports whether the box's loopback is the machine's.
func (b *Box) SharesHost() bool { return false }

// Listen listens on a free TCP port of the box's 127.0.0.1. The caller closes the
// listener.
func (b *Box) Listen() (net.Listener, error) {
	f, err := b.socket(context.Background(), []byte{opListen})
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return net.FileListener(f)
}

// Dial connects to a TCP port of the box's loopback, IPv4 or IPv6.
func (b *Box) Dial(ctx context.Context, port uint16) (net.Conn, error) {
	f, err := b.socket(ctx, binary.BigEndian.AppendUint16([]byte{opDial}, port))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return net.FileConn(f)
}

func (b *Box) socket(ctx context.Context, request []byte) (*os.File, error) {
	conn, err := b.request(request)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	files, err := awaitAnswer(conn)
	switch {
	case len(files) > 0:
		return files[0], nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err == nil:
		// The kernel drops a file that the receiver has no room for.
		return nil, unix.EMFILE
	}
	return nil, err
}

// BeginJournal has the box record its commands' changes from now on. It completes the journal at [Box.EndJournal], or if this process dies.
func (b *Box) BeginJournal(file *os.File, scope journal.Scope) error {
	conn, err := b.request([]byte{opBeginJournal}, file)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := gob.NewEncoder(conn).Encode(scope); err != nil {
		return err
	}
	_, err = awaitAnswer(conn)
	return err
}

// EndJournal returns when the journal is complete. With carry, the commands' later changes go into the
// next journal, and they can open or change no path until resume is called, so that the caller can read the tree.
func (b *Box) EndJournal(carry bool) (resume func(), err error) {
	request := []byte{opEndJournal, 0}
	if carry {
		request[1] = 1
	}
	conn, err := b.request(request)
	if err != nil {
		return nil, err
	}
	if _, err := awaitAnswer(conn); err != nil {
		conn.Close()
		return nil, err
	}
	return func() { conn.Close() }, nil
}

// request returns the connection on which the keeper answers.
func (b *Box) request(data []byte, files ...*os.File) (*net.UnixConn, error) {
	conn, far, err := socketPair(unix.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	defer far.Close()
	if err := send(b.lifeline, data, append([]*os.File{far}, files...)...); err != nil {
		conn.Close()
		return nil, fmt.Errorf("%w: %w", ErrClosed, err)
	}
	return conn, nil
}

// Alive reports whether the box can still start commands.
func (b *Box) Alive() bool {
	select {
	case <-b.ended:
		return false
	default:
		return true
	}
}

// Close kills the box's processes, waits for them, and removes its files.
func (b *Box) Close() {
	_ = b.keeper.Kill()
	<-b.ended
}
