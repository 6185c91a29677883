package embedded

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

// suspensionCheck is how often a guest looks at the host's process.
const suspensionCheck = 200 * time.Millisecond

// A suspended host (Ctrl-Z, SIGSTOP) keeps its lock and serves nobody. So a
// guest that sees one leaves a request and wakes it. The host gives up the
// store and suspends itself again. When its user resumes it, it is a guest.
func (n *Node) watchSuspension(ctx context.Context) {
	woken := make(chan os.Signal, 1)
	signal.Notify(woken, syscall.SIGCONT)
	go func() {
		defer close(n.done)
		defer signal.Stop(woken)
		tick := time.NewTicker(suspensionCheck)
		defer tick.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-tick.C:
				n.wakeHost()
				n.tendDisk()
			case <-woken:
				n.yield(ctx, woken)
			}
		}
	}()
}

func requestPath(dir string, pid int) string { return filepath.Join(dir, fmt.Sprintf("yield-%d", pid)) }

func (n *Node) wakeHost() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.host != nil {
		return
	}
	c, err := readCard(n.dir)
	if err != nil || c.PID <= 0 || c.Space != pidSpace() || !suspended(c.PID) {
		return
	}
	// A dead host's card may name a process that has since been given its id.
	if free, err := n.lock.TryLock(); free || err != nil {
		n.resign()
		return
	}
	if os.WriteFile(requestPath(n.dir, c.PID), nil, 0o600) == nil {
		_ = syscall.Kill(c.PID, syscall.SIGCONT) // fails only if the host has just gone
	}
}

func (n *Node) yield(ctx context.Context, woken chan os.Signal) {
	request := requestPath(n.dir, os.Getpid())
	n.mu.Lock()
	// Holding the mutex until the next wake-up keeps this process from taking the lock back.
	defer n.mu.Unlock()
	if _, err := os.Stat(request); err != nil {
		return
	}
	n.resign()
	for os.Remove(request) == nil {
		select {
		case <-woken:
		default:
		}
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // cannot fail for oneself
		select {
		case <-woken:
		case <-ctx.Done():
		}
	}
}
