package stream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/internal/witness"
)

// shortRead is how many commits are read one by one before a consumer becomes the cheaper way.
const shortRead = 8

// ErrConflict means that somebody else appended first. Read their events and decide again.
var ErrConflict = errors.New("the log has moved on")

// Log is a cursor in one session's log. It checks the hash chain of all that it
// reads. One goroutine uses it at a time.
type Log struct {
	store   *Store
	from    jetstream.Stream
	session events.SessionID
	subject string
	head    events.Head
	at      Position
	// reading is the commit being passed to a callback, and snapshot is the last that holds one.
	reading, snapshot Position
	erased            bool
	// held is the fence of the cursor's last append.
	held events.Fence
}

// Log returns a cursor at the start of a session's log, which need not exist yet.
func (s *Store) Log(id events.SessionID) (*Log, error) {
	if err := id.Validate(); err != nil {
		return nil, err
	}
	return &Log{store: s, from: s.logs[shardDigit(id)%len(s.logs)], session: id, subject: s.logSubject(id)}, nil
}

// Head returns the end of what the cursor has read or appended.
func (l *Log) Head() events.Head { return l.head }

// Read passes each commit after the cursor to fn, up to at least the last that
// was acknowledged before the call. An error from fn stops it, and leaves the
// cursor before that commit.
func (l *Log) Read(ctx context.Context, fn func(events.Commit) error) error {
	for range shortRead {
		msg, err := l.store.next(ctx, l.from, l.subject, l.at)
		if msg == nil || err != nil {
			return err
		}
		if err := l.advance(ctx, Position(msg.Sequence), msg.Data, fn); err != nil {
			return err
		}
	}
	end, err := l.store.last(ctx, l.from, l.subject)
	if end == nil || err != nil {
		return err
	}
	return l.scan(ctx, Position(end.Sequence), fn)
}

// Follow is [Log.Read] that goes on with new commits until ctx ends or fn fails.
func (l *Log) Follow(ctx context.Context, fn func(events.Commit) error) error {
	// A consumer would pass over a lost last commit, and wait.
	if l.store.local != nil {
		if _, err := l.store.last(ctx, l.from, l.subject); err != nil {
			return err
		}
	}
	return l.scan(ctx, Live, fn)
}

func (l *Log) scan(ctx context.Context, until Position, fn func(events.Commit) error) error {
	sc := scan{Source: Source{l.store, l.from, l.subject}, after: l.at, until: until}
	sc.deliver = func(_ string, at Position, data []byte) error { return l.advance(ctx, at, data, fn) }
	return sc.run(ctx)
}

func (l *Log) advance(ctx context.Context, at Position, data []byte, fn func(events.Commit) error) error {
	commit, err := events.DecodeCommit(l.store.namespace, l.session, data, l.store.blobSource(ctx, commitBudget))
	if err != nil {
		return fmt.Errorf("session %s, after event %d: %w", l.session, l.head.Seq, err)
	}
	if err := commit.Continues(l.head); err != nil {
		return fmt.Errorf("session %s: %w", l.session, err)
	}
	l.reading = at
	if err := fn(commit); err != nil {
		l.reading = l.at
		return err
	}
	l.Seek(commit, at)
	return nil
}

// Position returns the position of the commit being read, or else of the last one read or appended.
func (l *Log) Position() Position { return l.reading }

// Seek puts the cursor after a commit that [Log.Get] returned. The chain before it goes unchecked.
func (l *Log) Seek(commit events.Commit, at Position) {
	l.head, l.at, l.reading, l.snapshot = commit.Head(), at, at, Position(commit.SnapshotHint)
	l.erased = commit.Tombstone()
	if len(commit.Snapshot) > 0 {
		l.snapshot = at
	}
}

// Get returns the session's first commit from a position on or, for [Live], its
// newest. It leaves the cursor alone. The position is 0 if there is no such commit.
func (l *Log) Get(ctx context.Context, at Position) (events.Commit, Position, error) {
	var msg *jetstream.RawStreamMsg
	var err error
	if at == Live {
		msg, err = l.store.last(ctx, l.from, l.subject)
	} else {
		msg, err = l.store.next(ctx, l.from, l.subject, max(at, 1)-1)
	}
	if msg == nil || err != nil {
		return events.Commit{}, 0, err
	}
	commit, err := events.DecodeCommit(l.store.namespace, l.session, msg.Data, l.store.blobSource(ctx, commitBudget))
	return commit, Position(msg.Sequence), err
}

// Append stores the events as one commit right after the cursor, and returns
// once it is durable. Only [ErrConflict] says that it was not stored. It waits
// out an outage for as long as ctx lasts, since the events may be the only
// record of something that has happened.
func (l *Log) Append(ctx context.Context, writer events.RunnerID, fence events.Fence, list []events.Event, snapshot ...events.Text) error {
	if l.erased {
		return events.Erased(l.session)
	}
	commit := events.Commit{
		Format: events.Format, Seq: l.head.Seq + 1, Prev: l.head.Hash,
		Writer: writer, Fence: fence, Events: list, Snapshot: snapshot, SnapshotHint: uint64(l.snapshot),
	}
	if fence == 0 || fence != l.held {
		commit.ID = events.NewID[events.CommitID]()
	}
	data, blobs, err := commit.Encode()
	if err != nil {
		return err
	}
	at, err := l.put(ctx, data, blobs)
	if err != nil {
		return fmt.Errorf("append to session %s: %w", l.session, err)
	}
	commit.Hash, l.held = events.Sum(data), fence
	l.Seek(commit, at)
	for _, e := range list {
		l.store.noteRemoved(l.session, e.Cause)
	}
	return nil
}

// put stores a commit after the blobs that it names, through any outage.
func (l *Log) put(ctx context.Context, data []byte, atHand []events.Blob) (at Position, err error) {
	names, err := events.BlobsNamed(data)
	if err != nil {
		return 0, err
	}
	for {
		if err = l.store.storeBlobs(ctx, l.session, names, atHand); err == nil {
			at, err = l.publish(ctx, data)
		}
		if !errors.Is(err, ErrUnavailable) {
			return at, err
		}
	}
}

// publish sends the same bytes until their fate is known. The guard alone makes
// that safe: a repeat of a stored commit fails it, and is then found in the log.
// With no message id, that holds however late the repeat comes, and one replica
// answers as three do.
func (l *Log) publish(ctx context.Context, data []byte) (Position, error) {
	msg := &nats.Msg{Subject: l.subject, Data: data, Header: nats.Header{
		jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(uint64(l.at), 10)},
	}}
	for range absenceChecks {
		// The guard would pass if the server had lost sight of the later commits.
		if Position(l.store.witnessedHead(l.subject).Seq) <= l.at {
			ack, err := fetch(ctx, l.store.link, func(ctx context.Context) (*jetstream.PubAck, error) {
				return l.store.js.PublishMsg(ctx, msg)
			})
			if err == nil {
				return Position(ack.Sequence), nil
			}
			if !wrongLastSequence(err) {
				return 0, err
			}
		}
		winner, err := l.store.next(ctx, l.from, l.subject, l.at)
		switch {
		case err != nil:
			return 0, err
		case winner != nil && bytes.Equal(winner.Data, data):
			return Position(winner.Sequence), l.witness(winner)
		case winner != nil:
			return 0, ErrConflict
		}
		if err := sleep(ctx, absencePause); err != nil {
			return 0, err
		}
	}
	return 0, fmt.Errorf("%w: the server no longer has event %d", events.ErrCorrupt, l.head.Seq)
}

// witness does for a commit that was found in the log what its lost acknowledgement would have done.
func (l *Log) witness(commit *jetstream.RawStreamMsg) error {
	if l.store.local == nil {
		return nil
	}
	return l.store.local.Witness(witness.Of(l.from.CachedInfo().Config.Name, commit.Sequence, l.subject, commit.Data))
}
