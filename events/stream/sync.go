package stream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	settingsSubject = "$SYS.REQ.SERVER.PING.VARZ"
	// peerTimeout is how long the other servers have to answer once the first has. One that is down never does.
	peerTimeout = 500 * time.Millisecond
)

// ErrUnsynced means that the server acknowledges writes before they are on disk.
var ErrUnsynced = errors.New("a power cut can lose acknowledged writes")

// SyncSetting is when a server syncs its writes.
type SyncSetting struct {
	Server   string
	Always   bool
	Interval time.Duration
}

// syncCheck keeps the answer to whether the store is known not to sync. A server needs a restart to change that.
type syncCheck struct {
	mu      sync.Mutex
	pending bool
	refusal error
}

// RequireSync makes every write fail with [ErrUnsynced] if a server says that it does not sync each one. A server that
// does not tell is accepted. The first write asks, so reading costs nothing. Call it before the store is used.
func (s *Store) RequireSync() {
	s.syncCheck.pending = true
	s.js = syncedOnly{s.js, s}
}

// syncedOnly writes nothing to a store that is known not to sync.
type syncedOnly struct {
	jetstream.JetStream
	store *Store
}

func (js syncedOnly) PublishMsg(ctx context.Context, msg *nats.Msg, opts ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	// A server that does not answer is waited for longer than one attempt at a write lasts.
	if err := js.store.checkSync(context.WithoutCancel(ctx)); err != nil {
		return nil, permanentError{err}
	}
	return js.JetStream.PublishMsg(ctx, msg, opts...)
}

func (s *Store) checkSync(ctx context.Context) error {
	check := &s.syncCheck
	check.mu.Lock()
	defer check.mu.Unlock()
	if check.pending {
		check.refusal = s.findUnsynced(ctx)
		check.pending = ctx.Err() != nil || !s.conn.IsConnected()
	}
	return check.refusal
}

func (s *Store) findUnsynced(ctx context.Context) error {
	const accept = "or accept that with --allow-unsynced"
	for _, stream := range s.streams() {
		if c := stream.CachedInfo().Config; c.Storage != jetstream.FileStorage || c.PersistMode == jetstream.AsyncPersistMode {
			return fmt.Errorf("stream %s is not synced to files, so %w: restore a backup into a new store, %s", c.Name, ErrUnsynced, accept)
		}
	}
	if setting := s.SyncSetting(ctx); setting != nil && !setting.Always {
		return fmt.Errorf("NATS server %.64s syncs only every %s, so %w: set `sync_interval: always` in its jetstream block, %s",
			setting.Server, setting.Interval, ErrUnsynced, accept)
	}
	return nil
}

func (s *Store) streams() []jetstream.Stream {
	return append([]jetstream.Stream{s.inbox, s.registers, s.blobs}, s.logs...)
}

// SyncSetting asks the servers that hold the streams. It returns the setting of one that does not sync every write,
// if there is one. It returns nil unless the account imports the system service that tells.
func (s *Store) SyncSetting(ctx context.Context) (setting *SyncSetting) {
	if s.forbidden(ctx, settingsSubject) {
		return nil
	}
	answers, err := s.conn.SubscribeSync(s.conn.NewInbox())
	if err != nil {
		return nil
	}
	defer func() { _ = answers.Unsubscribe() }() // fails only with the connection
	if s.conn.PublishRequest(settingsSubject, answers.Subject, nil) != nil {
		return nil
	}
	unheard := s.holders()
	for timeout := askTimeout; ; timeout = peerTimeout {
		attempt, cancel := s.attempt(ctx, timeout)
		msg, err := answers.NextMsgWithContext(attempt)
		cancel()
		if err != nil {
			return setting
		}
		told, ok := parseSyncSetting(msg.Data)
		if !ok || len(unheard) > 0 && !unheard[told.Server] {
			continue
		}
		setting = &told
		delete(unheard, told.Server)
		if !told.Always || len(unheard) == 0 {
			return setting
		}
	}
}

// holders names the servers of a cluster that have a replica of one of the streams.
func (s *Store) holders() map[string]bool {
	names := map[string]bool{}
	for _, stream := range s.streams() {
		cluster := stream.CachedInfo().Cluster
		if cluster == nil || cluster.Name == "" {
			continue
		}
		names[cluster.Leader] = true
		for _, peer := range cluster.Replicas {
			names[peer.Name] = true
		}
	}
	delete(names, "") // a stream has no leader during an election
	return names
}

func parseSyncSetting(answer []byte) (setting SyncSetting, ok bool) {
	var varz struct {
		Data struct {
			Name      string `json:"server_name"`
			JetStream struct {
				Config *struct {
					Always   bool          `json:"sync_always"`
					Interval time.Duration `json:"sync_interval"`
				}
			}
		}
	}
	if json.Unmarshal(answer, &varz) != nil || varz.Data.JetStream.Config == nil {
		return setting, false
	}
	config := varz.Data.JetStream.Config
	return SyncSetting{Server: varz.Data.Name, Always: config.Always, Interval: config.Interval}, true
}
