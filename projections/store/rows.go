package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/internal/packed"
)

// table is the first byte of a key.
type table byte

const (
	cursors   table = 'c' // source → cursor
	summaries table = 's' // session → projections.Summary
	folds     table = 'f' // session → fold
	messages  table = 'm' // session, index → projections.Message
	passes    table = 'p' // session, event → projections.Pass
	receipts  table = 'r' // session, event → receiptRow
)

// cursor is how far a source has been applied. The digest of the commit there
// tells a log that was restored from a backup, and has grown again, from the one that was read.
type cursor struct {
	At     stream.Position
	Digest events.Hash
}

// fold is what the projector needs in order to go on with a session.
type fold struct {
	State projections.State
	Head  events.Head
	// Inherited counts the messages that are rows of the session that this one forks.
	Inherited int
	Damage    string
}

// receiptRow leaves the output to the message that holds it too.
type receiptRow struct {
	Receipt projections.Receipt
	Message uint64
}

// key ends the id with a byte that ids lack, so that it is no prefix of another session's.
func (t table) key(id events.SessionID) []byte {
	return append(append(append(make([]byte, 0, len(id)+10), byte(t)), id...), 0)
}

func (t table) row(id events.SessionID, n uint64) []byte {
	return binary.BigEndian.AppendUint64(t.key(id), n)
}

// Rows are arrays, not maps: they are read only by the version that wrote them.
func put[T any](batch *pebble.Batch, key []byte, value T) error {
	out := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(out)
	out.Reset()
	if err := packed.Append(out, &value); err != nil {
		return err
	}
	return batch.Set(key, out.Bytes(), nil)
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// get returns the zero value for a row that is not there.
func get[T any](db *pebble.DB, key []byte) (T, error) {
	var value T
	data, closer, err := db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return value, nil
	}
	if err == nil {
		err = errors.Join(packed.Unmarshal(data, &value), closer.Close())
	}
	if err != nil {
		return value, cacheError{err}
	}
	return value, nil
}

// list returns the rows whose keys start with prefix, in order.
func list[T any](db *pebble.DB, prefix []byte) ([]T, error) {
	end := bytes.Clone(prefix)
	end[len(end)-1]++
	iter, err := db.NewIter(&pebble.IterOptions{LowerBound: prefix, UpperBound: end})
	if err != nil {
		return nil, cacheError{err}
	}
	var values []T
	for iter.First(); iter.Valid() && err == nil; iter.Next() {
		var value T
		err = packed.Unmarshal(iter.Value(), &value)
		values = append(values, value)
	}
	if err = errors.Join(err, iter.Close()); err != nil {
		return nil, cacheError{err}
	}
	return values, nil
}
