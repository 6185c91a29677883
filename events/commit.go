package events

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"time"
)

const (
	// Format is the version of the stored format that this package writes.
	Format = 1
	// MaxMessageSize is the most event data that a commit holds itself. More goes to a blob.
	MaxMessageSize = 512 << 10
)

var (
	// ErrCorrupt marks stored bytes that do not decode, or that break the hash chain.
	ErrCorrupt = errors.New("the log is damaged")
	// ErrNewerFormat marks data that only a newer version of Spool can act on.
	ErrNewerFormat = errors.New("a newer version of Spool wrote this; upgrade to go on")
)

// CommitID makes each commit's bytes its own, so that a writer can tell its commit from another's.
// An owner needs none after its claim, since no other writer has that fence.
type CommitID string

// Commit is events that are stored together, all or none.
type Commit struct {
	// Format is the version that a runner must know to continue after this commit.
	Format int
	ID     CommitID
	// Seq is the number of the first event.
	Seq uint64
	// Prev is the hash of the previous commit's stored bytes, and zero for the first.
	Prev Hash
	// Writer wrote the commit, and Fence is its claim, or zero if it had none.
	Writer RunnerID
	Fence  Fence
	Events []Event
	// Snapshot, if any, is the fold after this commit, in parts that are each stored once.
	// SnapshotHint is the stream position of the last earlier commit that has one.
	// Both only save time: a reader that cannot use them folds from the start.
	Snapshot     []Text
	SnapshotHint uint64
	// Hash covers the stored bytes. Decoding sets it.
	Hash Hash
}

// Head is the end of a chain. The zero Head is an empty log.
type Head struct {
	// Seq is the number of the last event.
	Seq  uint64 `json:"seq"`
	Hash Hash   `json:"hash"`
}

// Head returns the end of the chain that c ends.
func (c Commit) Head() Head { return Head{Seq: c.Seq + uint64(len(c.Events)) - 1, Hash: c.Hash} }

// Follows checks that c is the commit that comes after head.
func (c Commit) Follows(head Head) error {
	if c.Seq != head.Seq+1 {
		return fmt.Errorf("%w: event %d is followed by event %d", ErrCorrupt, head.Seq, c.Seq)
	}
	if c.Prev != head.Hash {
		return fmt.Errorf("%w: the hash chain breaks before event %d", ErrCorrupt, c.Seq)
	}
	return nil
}

// Understood checks that this version knows enough of c to continue after it.
func (c Commit) Understood() error {
	if c.Format > Format {
		return fmt.Errorf("event %d has format %d: %w", c.Seq, c.Format, ErrNewerFormat)
	}
	for _, e := range c.Events {
		if _, unknown := e.Data.(Unknown); unknown {
			return fmt.Errorf("event %d has type %.80q: %w", e.Seq, e.Type(), ErrNewerFormat)
		}
		if started, ok := e.Data.(SessionStarted); ok && !started.Kind.Known() {
			return fmt.Errorf("the session has kind %.80q: %w", started.Kind, ErrNewerFormat)
		}
	}
	return nil
}

type storedCommit struct {
	Format   int      `json:"v"`
	ID       CommitID `json:"id,omitempty"`
	Seq      uint64   `json:"seq"`
	Prev     Hash     `json:"prev,omitempty"`
	Writer   RunnerID `json:"writer"`
	Fence    Fence    `json:"fence,omitempty"`
	Blobs    []Hash   `json:"blobs,omitempty"`
	Body     Hash     `json:"body,omitempty"`
	Events   part     `json:"events,omitempty"`
	Snapshot []Text   `json:"snapshot,omitempty"`
	Hint     uint64   `json:"hint,omitempty"`
}

// storedEvent is written with a [Payload], and read with raw data until its type is known.
// One with no time has that of the event before it, and also its run and its turn unless it has its own.
type storedEvent[D any] struct {
	Type   Type      `json:"type"`
	Time   *int64    `json:"time,omitempty"`
	Actor  Actor     `json:"actor,omitempty"`
	Proven bool      `json:"proven,omitempty"`
	Run    int       `json:"run,omitempty"`
	Turn   int       `json:"turn,omitempty"`
	Cause  CommandID `json:"cause,omitempty"`
	Data   D         `json:"data"`
}

// follow leaves out what e shares with the event before it, and reports whether that includes its time.
func (s *storedEvent[D]) follow(before, e Event) bool {
	if e.Time.UnixMicro() != before.Time.UnixMicro() || e.Run == 0 && before.Run != 0 || e.Turn == 0 && before.Turn != 0 {
		return false
	}
	if e.Run == before.Run {
		s.Run = 0
	}
	if e.Turn == before.Turn {
		s.Turn = 0
	}
	return true
}

// Encode returns the bytes to store, and the blobs that must be stored before them.
func (c Commit) Encode() ([]byte, []Blob, error) {
	if len(c.Events) == 0 {
		return nil, nil, errors.New("a commit needs an event")
	}
	list := make([]storedEvent[Payload], len(c.Events))
	for i, e := range c.Events {
		if e.Data == nil || e.Type() == "" {
			return nil, nil, errors.New("an event needs data")
		}
		list[i] = storedEvent[Payload]{e.Type(), nil, e.Actor, e.Proven, e.Run, e.Turn, e.Cause, e.Data}
		if i == 0 || !list[i].follow(c.Events[i-1], e) {
			list[i].Time = new(e.Time.UnixMicro())
		}
		if e.Actor == c.Writer.Actor() {
			list[i].Actor = ""
		}
	}
	out := sinks.Get().(*sink)
	defer out.release()
	body, err := out.encode(list)
	if err != nil {
		return nil, nil, fmt.Errorf("encode events: %w", err)
	}
	stored := storedCommit{Format: c.Format, ID: c.ID, Seq: c.Seq, Prev: c.Prev, Writer: c.Writer, Fence: c.Fence, Events: body}
	stored.Snapshot, stored.Hint = c.Snapshot, c.SnapshotHint
	// The snapshot's blobs have to be known before the list of blobs is written.
	snapshot, err := out.encode(c.Snapshot)
	if err != nil {
		return nil, nil, fmt.Errorf("encode the snapshot: %w", err)
	}
	if len(body) > MaxMessageSize || len(c.Snapshot) > 0 && len(body)+len(snapshot) > MaxMessageSize {
		stored.Events, stored.Body = nil, out.spill(bytes.Clone(body))
	}
	for _, blob := range out.blobs {
		stored.Blobs = append(stored.Blobs, blob.Name)
	}
	stored.Blobs = append(stored.Blobs, imageBlobs(c.Events)...)
	data, err := out.encode(stored)
	return bytes.Clone(data), out.blobs, err
}

// DecodeCommit reads a stored commit of the given session. The error matches
// [ErrCorrupt] unless it came from blobs.
func DecodeCommit(ns Namespace, session SessionID, data []byte, blobs BlobSource) (Commit, error) {
	in := &input{blobs: blobs}
	stored, err := decodeAs[storedCommit](in, data)
	if err == nil && stored.Format == 0 {
		if loss := lossIn(data); loss != nil {
			return Commit{}, loss
		}
	}
	if err == nil && !stored.Body.IsZero() {
		stored.Events, err = in.blob(stored.Body)
	}
	var list token
	in.data = stored.Events
	if err == nil {
		list, err = in.next()
	}
	if err == nil && (stored.Format < 1 || stored.Seq < 1 || list.form != formArray || list.n == 0) {
		err = errors.New("it has no version, number or events")
	}
	if err != nil {
		return Commit{}, in.classifyError("a commit", err)
	}
	c := Commit{
		Format: stored.Format, ID: stored.ID, Seq: stored.Seq, Prev: stored.Prev,
		Writer: stored.Writer, Fence: stored.Fence, Snapshot: stored.Snapshot, SnapshotHint: stored.Hint, Hash: Sum(data),
	}
	writer := c.Writer.Actor()
	c.Events, in.depth = make([]Event, 0, min(list.n, 64)), 1
	for i := range list.n {
		seq := c.Seq + i
		e, err := decodeEvent(in, c.Format, c.Events)
		if err != nil {
			return Commit{}, in.classifyError(fmt.Sprintf("event %d", seq), err)
		}
		e.Namespace, e.Session, e.Seq, e.Actor = ns, session, seq, cmp.Or(e.Actor, writer)
		c.Events = append(c.Events, e)
	}
	if len(in.data) > 0 {
		return Commit{}, in.classifyError("a commit", errors.New("bytes follow its events"))
	}
	return c, nil
}

// decodeEvent reads the next event.
func decodeEvent(in *input, format int, earlier []Event) (Event, error) {
	var s storedEvent[part]
	start := in.data
	in.surplus = false
	if err := in.read(decoderOf(reflect.TypeOf(s)), reflect.ValueOf(&s).Elem()); err != nil {
		return Event{}, err
	}
	e := Event{Actor: s.Actor, Proven: s.Proven, Run: s.Run, Turn: s.Turn, Cause: s.Cause}
	if s.Time != nil {
		e.Time = time.UnixMicro(*s.Time).UTC()
	} else if len(earlier) > 0 {
		before := &earlier[len(earlier)-1]
		e.Time, e.Run, e.Turn = before.Time, cmp.Or(e.Run, before.Run), cmp.Or(e.Turn, before.Turn)
	}
	// JSON has no form for a year outside this range.
	if year := e.Time.Year(); s.Type == "" || len(s.Data) == 0 || s.Time == nil && len(earlier) == 0 || year < 0 || year > 9999 {
		return Event{}, errors.New("it has no type, time or data")
	}
	var err error
	if e.Data, err = decodePayload(in, format, s.Type, s.Data); err == nil && in.surplus {
		whole := input{data: in.since(start), blobs: in.blobs}
		e.stored, err = whole.transcode()
		in.failed = whole.failed
	}
	return e, err
}
