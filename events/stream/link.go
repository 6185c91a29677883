package stream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// patience outlasts a cluster's election, which stalls writes for several seconds.
	patience = 45 * time.Second
	forever  = time.Duration(math.MaxInt64)

	firstTimeout = 2 * time.Second
	maxTimeout   = 8 * time.Second
	firstPause   = 2 * time.Millisecond
	maxPause     = 250 * time.Millisecond
	warnEvery    = 10 * time.Second
)

// ErrUnavailable means that NATS gave no answer for 45 seconds.
var ErrUnavailable = errors.New("NATS is not available")

// link follows the state of the connection, so that a request lost with it is
// sent again at once and does not wait out its timeout.
type link struct {
	conn    *nats.Conn
	logger  *slog.Logger
	changes chan nats.Status
	watched chan struct{}

	room   spaceCheck
	leases leases
	// toldFull is when a full store was last reported, in Unix seconds.
	toldFull atomic.Int64

	mu      sync.Mutex
	since   time.Time
	current context.Context // ends when the connection's state changes
}

func watch(conn *nats.Conn, logger *slog.Logger) *link {
	l := &link{conn: conn, logger: logger, changes: conn.StatusChanged(), watched: make(chan struct{})}
	end := l.renew()
	go func() {
		defer close(l.watched)
		for range l.changes {
			stale := end
			end = l.renew()
			stale()
		}
		end()
	}()
	return l
}

func (l *link) renew() (end context.CancelFunc) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.since = time.Now()
	l.current, end = context.WithCancel(context.Background())
	return end
}

// Close stops following the connection. It leaves the connection open.
func (l *link) Close() {
	l.conn.RemoveStatusListener(l.changes)
	<-l.watched
}

// Connected returns how long the connection has been up without a break.
func (l *link) Connected() time.Duration {
	if !l.conn.IsConnected() {
		return 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(l.since)
}

// attempt returns a context that also ends after timeout, or with the connection.
func (l *link) attempt(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	l.mu.Lock()
	current := l.current
	l.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	stop := context.AfterFunc(current, cancel)
	return ctx, func() { stop(); cancel() }
}

// retry calls try until it succeeds, fails for good, or has failed for as long as limit.
func (l *link) retry(ctx context.Context, limit time.Duration, try func(context.Context) error) error {
	var spent, warned time.Duration
	timeout, pause := firstTimeout, firstPause
	for {
		start := time.Now()
		attempt, cancel := l.attempt(ctx, timeout)
		err := try(attempt)
		cancel()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case l.conn.IsClosed():
			return nats.ErrConnectionClosed
		case !transient(err):
			return err
		}
		// Time in which this process was suspended does not count against the server.
		spent += min(time.Since(start), timeout) + pause
		if noRoom(err) {
			warned = spent
			if now, last := time.Now().Unix(), l.toldFull.Load(); now-last >= 60 && l.toldFull.CompareAndSwap(last, now) {
				l.logger.Warn("the store is full: work is paused, and goes on once there is room; "+makeRoom, "error", err)
			}
			if spent >= roomPatience(ctx, limit) {
				return fullError{err}
			}
		}
		if spent >= limit {
			return fmt.Errorf("%w (%w): check the server and this user's permissions, then try again", ErrUnavailable, err)
		}
		if spent-warned >= warnEvery {
			warned = spent
			l.logger.Warn("still waiting for NATS", "for", spent.Round(time.Second), "error", err)
		}
		if errors.Is(err, context.DeadlineExceeded) {
			timeout = min(timeout+time.Second, maxTimeout)
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
		pause = min(2*pause, maxPause)
	}
}

// fetch is retry for a call with a result.
func fetch[T any](ctx context.Context, l *link, try func(context.Context) (T, error)) (T, error) {
	var result T
	err := l.retry(ctx, patience, func(ctx context.Context) (err error) {
		result, err = try(ctx)
		return err
	})
	return result, err
}

// fullError is an outage too, so that those who wait one out wait for room.
type fullError struct{ cause error }

func (e fullError) Error() string { return fmt.Sprintf("%v (%v): %s", ErrFull, e.cause, makeRoom) }

func (fullError) Is(target error) bool { return target == ErrFull || target == ErrUnavailable }

// permanentError marks an error that a retry cannot cure.
type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

func transient(err error) bool {
	if _, ok := errors.AsType[permanentError](err); ok {
		return false
	}
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		switch api.ErrorCode {
		case jetstream.JSErrCodeStreamWrongLastSequenceConstant, // an earlier write is still being replicated
			codeDuplicateInProcess, codeAccountFull,
			jetstream.JSErrCodeStreamNotFound, jetstream.JSErrCodeConsumerNotFound: // a server is catching up
			return true
		case jetstream.JSErrCodeJetStreamNotEnabledForAccount:
			return false
		}
		return api.Code == http.StatusServiceUnavailable || api.Code == http.StatusTooManyRequests || api.ErrorCode == codeOffline
	}
	return !errors.Is(err, nats.ErrMaxPayload) && !errors.Is(err, nats.ErrBadSubject) && !errors.Is(err, nats.ErrConnectionDraining)
}

const (
	// codeOffline is the server's answer for a stream whose replicas are all down.
	codeOffline jetstream.ErrorCode = 10118
	// codeDuplicateInProcess answers a message whose id is still being replicated.
	codeDuplicateInProcess jetstream.ErrorCode = 10158
)

func wrongLastSequence(err error) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && api.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
