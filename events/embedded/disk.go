package embedded

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// After one write has failed, nats-server takes no more for that stream until it is restarted,
// and tells no client why. So the host keeps the account's limit just short of what the disk
// can take, and writes are refused with a reason. If another program fills the disk
// between two looks, the host restarts the server once there is room.
const (
	// The reserve is an eighth of the disk, up to maxReserve. It is for the server's own files, and for erasing.
	maxReserve = 64 << 20
	// reserveOpenFor is how long a sign that the reserve is wanted holds.
	reserveOpenFor = 5 * time.Second
)

func reservePath(dir string) string { return filepath.Join(dir, "reserve") }

// spare returns the bytes that the store may still take, which is negative if it has taken too many.
func spare(dir string) (int64, error) {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(dir, &disk); err != nil {
		return 0, err
	}
	if disk.Blocks == 0 { // some network file systems do not say
		return noStoreLimit / 2, nil
	}
	block := float64(disk.Bsize)
	reserve := min(float64(disk.Blocks)*block/8, maxReserve)
	if sign, err := os.Stat(reservePath(dir)); err == nil && time.Since(sign.ModTime()) < reserveOpenFor {
		reserve /= 4
	}
	return int64(min(float64(disk.Bavail)*block-reserve, noStoreLimit/2)), nil
}

// fit sets the account's limit, and reports whether there is room.
func (h *host) fit(dir string) bool {
	free, err := spare(dir)
	if err != nil {
		return true
	}
	account := h.server.GlobalAccount()
	limits := server.JetStreamAccountLimits{
		MaxStore:  max(int64(account.JetStreamUsage().Store)+max(free, 0), 1),
		MaxMemory: -1, MaxStreams: -1, MaxConsumers: -1, MaxAckPending: -1, MemoryMaxStreamBytes: -1, StoreMaxStreamBytes: -1,
	}
	_ = account.UpdateJetStreamLimits(map[string]server.JetStreamAccountLimits{"": limits}) // the last limit stands
	return free > 0
}

// tendDisk leaves the restart to the next process that reconnects, which may be this one.
func (n *Node) tendDisk() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.host != nil && n.host.fit(n.dir) && n.host.log.outOfSpace.Load() {
		n.resign()
	}
}

// OpenReserve lets the store use most of its reserve until done, in whichever process it is served.
func (n *Node) OpenReserve() (done func()) {
	ctx, stop := context.WithCancel(context.Background())
	var signing sync.WaitGroup
	signing.Go(func() {
		// An empty file needs no block. Without the sign, writes only wait for room.
		for ctx.Err() == nil {
			_ = os.WriteFile(reservePath(n.dir), nil, 0o600)
			_ = os.Chtimes(reservePath(n.dir), time.Time{}, time.Now())
			n.tendDisk()
			select {
			case <-ctx.Done():
			case <-time.After(reserveOpenFor / 5):
			}
		}
		_ = os.Remove(reservePath(n.dir))
	})
	return func() { stop(); signing.Wait() }
}
