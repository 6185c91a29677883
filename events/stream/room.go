package stream

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// fullPercent leaves room for the sessions that have begun, and for erasing.
	fullPercent = 90
	// roomFor is how long a finding of room holds.
	roomFor = 5 * time.Second
	// briefRoomWait is enough for the host of an embedded store to notice that its reserve is wanted.
	briefRoomWait = 1500 * time.Millisecond

	makeRoom = "free disk space, raise JetStream's limit, or remove old sessions with `spool gc`"

	codeAccountFull jetstream.ErrorCode = 10002
	codeServerFull  jetstream.ErrorCode = 10023
	codeStoreFailed jetstream.ErrorCode = 10077
)

// ErrFull means that the store has too little room.
var ErrFull = errors.New("the store is full")

// spaceCheck remembers when there last was room.
type spaceCheck struct {
	mu    sync.Mutex
	found time.Time
}

// Room returns an error that matches [ErrFull] if the account, or one of the streams, is at 90% of its limit.
// The embedded server keeps the account's limit at what its disk can take. A limit that cannot be read counts as none.
func (s *Store) Room(ctx context.Context) error {
	s.room.mu.Lock()
	defer s.room.mu.Unlock()
	if time.Since(s.room.found) < roomFor {
		return nil
	}
	ctx, cancel := s.attempt(ctx, tidyTimeout)
	defer cancel()
	var full error
	check := func(what string, used uint64, limit int64) {
		if limit > 0 && float64(used)*100 >= float64(limit)*fullPercent {
			full = fmt.Errorf("%w: %s holds %.1f of %.1f MiB, and no session starts from %d%% on; %s",
				ErrFull, what, float64(used)/(1<<20), float64(limit)/(1<<20), fullPercent, makeRoom)
		}
	}
	for _, known := range append([]jetstream.Stream{s.blobs, s.inbox}, s.logs...) {
		if config := known.CachedInfo().Config; config.MaxBytes > 0 {
			if now, err := s.js.Stream(ctx, config.Name); err == nil {
				check("stream "+config.Name, now.CachedInfo().State.Bytes, now.CachedInfo().Config.MaxBytes)
			}
		}
	}
	if account, err := s.js.AccountInfo(ctx); err == nil {
		replicas := s.blobs.CachedInfo().Config.Replicas
		if tier, tiered := account.Tiers[fmt.Sprint("R", replicas)]; tiered {
			check("it", tier.Store, tier.Limits.MaxStore*int64(replicas))
		} else {
			check("it", account.Store, account.Limits.MaxStore)
		}
	}
	if full == nil {
		s.room.found = time.Now()
	}
	return full
}

// roomPatience returns how long a write waits for room. Only the work of a claim waits as it would in an outage.
// Elsewhere a person is waiting, perhaps after Ctrl-C. And a caller whose context
// cannot end needs control back, to see whether its run was cancelled.
func roomPatience(ctx context.Context, limit time.Duration) time.Duration {
	if limit == forever || ctx.Value(claimKey{}) != nil && ctx.Done() != nil {
		return limit
	}
	return min(limit, briefRoomWait)
}

// noRoom reports whether a write was refused for lack of room.
func noRoom(err error) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (api.ErrorCode == codeAccountFull || api.ErrorCode == codeServerFull ||
		api.ErrorCode == codeStoreFailed && strings.HasPrefix(api.Description, "maximum "))
}
