package events

import (
	"bytes"
	"slices"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
)

// fieldTag gives stored fields and JSON fields the same names.
const fieldTag = "json"

// Blob is large content, named by the hash of its bytes.
type Blob struct {
	Name Hash
	Data []byte
}

// sink is an encoder's output. [Text] finds it there and leaves large content
// with it, so no event type has to list which of its fields may be large.
type sink struct {
	bytes.Buffer
	blobs []Blob
}

var sinks = sync.Pool{New: func() any { return new(sink) }}

// release lets a sink from sinks be used again. What it has encoded is then lost.
func (s *sink) release() {
	if s.Cap() <= 4*InlineLimit {
		s.Reset()
		s.blobs = nil
		sinks.Put(s)
	}
}

func (s *sink) spill(data []byte) Hash {
	name := Sum(data)
	if !slices.ContainsFunc(s.blobs, func(b Blob) bool { return b.Name == name }) {
		s.blobs = append(s.blobs, Blob{Name: name, Data: data})
	}
	return name
}

// encode returns the bytes of v, and adds the blobs that they name to the sink's.
func (s *sink) encode(v any) ([]byte, error) {
	enc := msgpack.GetEncoder()
	defer msgpack.PutEncoder(enc)
	enc.Reset(s)
	enc.SetCustomStructTag(fieldTag)
	enc.UseCompactInts(true)
	start := s.Len()
	if err := enc.Encode(v); err != nil {
		return nil, err
	}
	return s.Bytes()[start:], nil
}

func (p part) EncodeMsgpack(enc *msgpack.Encoder) error {
	_, err := enc.Writer().Write(p)
	return err
}
