package embedded

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spool-runtime/spool/events/suspension"
)

// A suspended host (Ctrl-Z, SIGSTOP) keeps its lock and serves nobody. So a guest that sees one
// leaves a request and wakes it. While that request stands, package suspension holds back the
// host's effects. The host gives up the store and stops itself again. Only its user's SIGCONT
// ends the request, at whatever moment it comes, and the host then goes on as a guest.

const (
	// suspensionCheck is how often a guest looks at the host's process.
	suspensionCheck = 200 * time.Millisecond
	// requestSignal tells a woken host to look for a request. Without it, the host finds that at its next check.
	requestSignal = syscall.SIGIO
	// firstSignalWait is the time that Go is given to pass on a SIGCONT from before the store was given up.
	firstSignalWait = 20 * time.Millisecond
	// signalWait is that time when a SIGCONT is known to have come. If none is passed on, it was a second guest's.
	signalWait = 2 * time.Second
)

// suspensionWatch is one node's view of the requests to its process.
type suspensionWatch struct {
	request   string
	continued chan os.Signal
	// continuedAt is when the user last continued the process. A request from before then no longer counts.
	continuedAt time.Time
}

func (n *Node) watchSuspension(ctx context.Context) {
	prepareWake()
	w := &suspensionWatch{request: requestPath(n.dir, os.Getpid()), continued: make(chan os.Signal, 1)}
	w.noteContinued() // an earlier process with this id may have left a request
	requested := make(chan os.Signal, 1)
	signal.Notify(w.continued, syscall.SIGCONT)
	signal.Notify(requested, requestSignal)
	unwatch := suspension.Watch(w.request)
	go func() {
		defer close(n.done)
		defer unwatch()
		defer signal.Stop(requested)
		defer signal.Stop(w.continued)
		tick := time.NewTicker(suspensionCheck)
		defer tick.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-tick.C:
				n.wakeHost()
				n.tendDisk()
			case <-requested:
			case <-w.continued:
				fromGuest := wakeLooksLikeUser && w.isRequested()
				if !fromGuest {
					w.noteContinued()
				}
			}
			if w.isRequested() {
				n.yield(ctx, w)
			}
		}
	}()
}

func requestPath(dir string, pid int) string { return filepath.Join(dir, fmt.Sprintf("yield-%d", pid)) }

func (w *suspensionWatch) noteContinued() {
	w.continuedAt = time.Now()
	_ = os.Remove(w.request) // most often there is none
}

// isRequested reports whether a request stands, and removes one that the user has overtaken.
func (w *suspensionWatch) isRequested() bool {
	info, err := os.Stat(w.request)
	if err != nil {
		return false
	}
	if info.ModTime().Before(w.continuedAt) {
		_ = os.Remove(w.request) // the next check tries again
		return false
	}
	return true
}

// awaitUser reports whether the user continues the process within a time, or the node is closed.
func (w *suspensionWatch) awaitUser(ctx context.Context, limit time.Duration) bool {
	select {
	case <-w.continued:
	case <-ctx.Done():
	case <-time.After(limit):
		return !w.isRequested()
	}
	w.noteContinued()
	return true
}

func (n *Node) wakeHost() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.host != nil {
		return
	}
	seenAt := time.Now()
	c, err := readHostRecord(n.dir)
	if err != nil || c.PID <= 0 || c.Space != pidSpace() || !suspended(c.PID) {
		return
	}
	// A dead host's record may name a process that has since been given its id.
	if free, err := n.lock.TryLock(); free || err != nil {
		n.stopHosting()
		return
	}
	if writeRequest(requestPath(n.dir, c.PID), seenAt) != nil {
		return
	}
	wake(c.PID)
	_ = syscall.Kill(c.PID, requestSignal) // fails only if the host has just gone
}

// writeRequest dates the request from before the host was seen to be suspended. The file is empty, so that a full disk can take it.
func writeRequest(path string, seenAt time.Time) error {
	draft := path + "." + rand.Text()
	if err := os.WriteFile(draft, nil, 0o600); err != nil {
		return err
	}
	defer os.Remove(draft)
	if err := os.Chtimes(draft, seenAt, seenAt); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

// yield gives up the store, and returns when the user has continued the process.
func (n *Node) yield(ctx context.Context, w *suspensionWatch) {
	// Holding the mutex until then keeps this process from taking the lock back.
	n.mu.Lock()
	defer n.mu.Unlock()
	if wakeLooksLikeUser && len(w.continued) > 0 {
		<-w.continued
	}
	for continued := false; !continued; {
		stopSelfAfter(func() bool {
			n.stopHosting()
			continued = w.awaitUser(ctx, firstSignalWait)
			return !continued
		})
		continued = continued || w.awaitUser(ctx, signalWait)
	}
}
