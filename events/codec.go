package events

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

const (
	// fieldTag gives stored fields and JSON fields the same names.
	fieldTag = "json"
	// maxDepth bounds the nesting of maps and arrays in a stored value.
	maxDepth = 64
)

// Blob is large content, named by the hash of its bytes.
type Blob struct {
	Name Hash
	Data []byte
}

// BlobSource returns the content of a blob.
type BlobSource func(name Hash) ([]byte, error)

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

// source is a decoder's input, through which [Text] reaches the blobs.
type source struct {
	bytes.Reader
	data  []byte
	blobs BlobSource
	// failed is the blob source's own error, which says nothing of the bytes being decoded.
	failed error
}

func (s *source) blob(name Hash) ([]byte, error) {
	if s.blobs == nil {
		return nil, fmt.Errorf("blob %s is not at hand", name)
	}
	data, err := s.blobs(name)
	if err != nil {
		s.failed = err
		return nil, err
	}
	if Sum(data) != name {
		return nil, fmt.Errorf("blob %s does not match its name", name)
	}
	return data, nil
}

// decode reads data into v.
func (s *source) decode(data []byte, v any) error {
	if rest, err := measure(data, 0); err != nil {
		return err
	} else if len(rest) > 0 {
		return fmt.Errorf("%d bytes follow the value", len(rest))
	}
	return s.decodePart(data, v, false)
}

// decodePart is decode for a [part] of what has been decoded. With strict, a field that v lacks is an error.
func (s *source) decodePart(data []byte, v any, strict bool) error {
	s.data = data
	s.Reset(data)
	dec := msgpack.GetDecoder()
	defer msgpack.PutDecoder(dec)
	dec.Reset(s)
	dec.SetCustomStructTag(fieldTag)
	dec.DisallowUnknownFields(strict)
	return dec.Decode(v)
}

// unread returns the input that the decoder has not come to.
func (s *source) unread() []byte { return s.data[len(s.data)-s.Len():] }

// take passes over so many bytes, which have been measured, and returns them without a copy.
func (s *source) take(n int) []byte {
	taken := s.unread()[:n:n]
	_, _ = s.Seek(int64(n), io.SeekCurrent) // it only goes forward
	return taken
}

// part is a value that is left as it is stored, to be decoded later. It shares the input.
type part []byte

func (p part) EncodeMsgpack(enc *msgpack.Encoder) error {
	_, err := enc.Writer().Write(p)
	return err
}

func (p *part) DecodeMsgpack(dec *msgpack.Decoder) error {
	in := dec.Buffered().(*source)
	rest, err := measure(in.unread(), 0)
	if err == nil {
		*p = in.take(in.Len() - len(rest))
	}
	return err
}

func isMap(code byte) bool {
	return msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32
}

func isArray(code byte) bool {
	return msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32
}

// blame tells a failure to fetch a blob from a fault in the stored bytes.
func (s *source) blame(what string, err error) error {
	if s.failed != nil {
		return s.failed
	}
	return fmt.Errorf("%w: %s does not decode: %w", ErrCorrupt, what, err)
}
