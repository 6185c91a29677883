package embedded

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// noStoreLimit replaces the server's default, a share of the space that is free
// at each start, which a growing store would one day exceed by itself.
const noStoreLimit = 1 << 60

// maxConsumers is for each stream. A foreground run has one on the inbox, and the server's default is 1,000.
const maxConsumers = 10_000

// minThreads leaves two to work while four streams sync. Go is slow to give away the turn
// of a thread that waits for the disk, so with fewer the cores stand idle.
const minThreads = 6

// host is a running server and its door for other processes.
type host struct {
	server *server.Server
	secret string
	log    fatalLog
	close  context.CancelFunc
	guests sync.WaitGroup
}

// startHost needs the directory's lock.
func startHost(dir string) (*host, error) {
	if err := writeCard(dir, "", ""); err != nil {
		return nil, err
	}
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) < minThreads {
		runtime.GOMAXPROCS(minThreads)
	}
	h := &host{secret: rand.Text()}
	var err error
	h.server, err = server.NewServer(&server.Options{
		ServerName: "spool", DontListen: true, NoSigs: true, Authorization: h.secret,
		JetStream: true, StoreDir: dir, SyncAlways: true, JetStreamMaxStore: noStoreLimit,
		JetStreamLimits: server.JSLimitOpts{DefaultMaxConsumers: maxConsumers},
	})
	if err != nil {
		return nil, err
	}
	h.server.SetLogger(&h.log, false, false)
	var open context.Context
	open, h.close = context.WithCancel(context.Background())

	h.server.Start()
	if err = h.log.failure(); err == nil && !h.server.ReadyForConnections(joinTimeout) {
		err = errors.New("the embedded server did not start")
	}
	if err == nil {
		h.fit(dir)
		err = h.listen(open, dir)
	}
	if err != nil {
		h.stop()
		return nil, err
	}
	return h, nil
}

// listen owns the socket, and not the server, so that stop can cut the guests
// off first: a server that is shutting down answers "not found" for what it has.
func (h *host) listen(open context.Context, dir string) error {
	door, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	context.AfterFunc(open, func() { door.Close() })
	h.guests.Go(func() {
		for open.Err() == nil {
			if guest, err := door.Accept(); err == nil {
				h.guests.Go(func() { h.relay(open, guest) })
			} else if open.Err() == nil {
				time.Sleep(reconnectWait)
			}
		}
	})
	return writeCard(dir, door.Addr().String(), h.secret)
}

func (h *host) relay(open context.Context, guest net.Conn) {
	defer guest.Close()
	inner, err := h.server.InProcessConn()
	if err != nil {
		return
	}
	hangUp := func() { guest.Close(); inner.Close() }
	defer context.AfterFunc(open, hangUp)()
	// A failed copy is a closed connection, which each side notices for itself.
	h.guests.Go(func() { _, _ = io.Copy(guest, inner); hangUp() })
	_, _ = io.Copy(inner, guest)
	hangUp()
}

func (h *host) stop() {
	h.close()
	h.guests.Wait()
	h.server.Shutdown()
	h.server.WaitForShutdown()
}

// fatalLog keeps the reason for a failed start, and whether a write found the disk full. The server only logs them.
type fatalLog struct {
	mu  sync.Mutex
	err error

	outOfSpace atomic.Bool
}

func (l *fatalLog) Errorf(format string, v ...any) {
	text := fmt.Sprintf(format, v...)
	if strings.Contains(text, syscall.ENOSPC.Error()) || strings.Contains(text, syscall.EDQUOT.Error()) {
		l.outOfSpace.Store(true)
	}
}

func (l *fatalLog) failure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

func (l *fatalLog) Fatalf(format string, v ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.err = fmt.Errorf(format, v...)
}

func (*fatalLog) Noticef(string, ...any) {}
func (*fatalLog) Warnf(string, ...any)   {}
func (*fatalLog) Debugf(string, ...any)  {}
func (*fatalLog) Tracef(string, ...any)  {}
