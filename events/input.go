package events

import (
	"errors"
	"fmt"
	"io"
	"math"

	code "github.com/vmihailenco/msgpack/v5/msgpcode"
)

// maxDepth bounds the nesting of maps and arrays in a stored value.
const maxDepth = 64

// BlobSource returns the content of a blob.
type BlobSource func(name Hash) ([]byte, error)

// input is MessagePack that is being read. No length in it is believed until its bytes are seen to be there.
type input struct {
	data []byte
	// depth counts the maps and arrays around the next value.
	depth int
	blobs BlobSource
	// failed is the blob source's own error, which says nothing of the bytes being decoded.
	failed error
	// surplus says that a field was passed over because this version does not know it.
	surplus bool
}

// form is a family of MessagePack's types.
type form uint8

const (
	formNone form = iota
	formNil
	formBool
	formUint
	formInt
	formFloat
	formBytes
	formExt
	formArray
	formMap
)

// token is the start of a value, and all of it unless it is a map or an array.
type token struct {
	form form
	// n is a number's bits, a count of items or of pairs, or 1 for true.
	n uint64
	// bytes is a string's or, after its type, an extension's. It shares the input.
	bytes []byte
}

// valueHeader is what a first byte says: a form, and either n or the width of the n that follows.
type valueHeader struct {
	form  form
	width uint8
	n     int8
}

var leads = func() (table [256]valueHeader) {
	for first, l := range map[byte]valueHeader{
		code.Nil: {form: formNil}, code.False: {form: formBool}, code.True: {form: formBool, n: 1},
		code.Float: {formFloat, 4, 0}, code.Double: {formFloat, 8, 0},
		code.Array16: {formArray, 2, 0}, code.Array32: {formArray, 4, 0}, code.Map16: {formMap, 2, 0}, code.Map32: {formMap, 4, 0},
	} {
		table[first] = l
	}
	run := func(first byte, count int, each func(i int) valueHeader) {
		for i := range count {
			table[int(first)+i] = each(i)
		}
	}
	for first, f := range map[byte]form{code.Str8: formBytes, code.Bin8: formBytes, code.Ext8: formExt} {
		run(first, 3, func(i int) valueHeader { return valueHeader{form: f, width: 1 << i} })
	}
	run(code.Uint8, 4, func(i int) valueHeader { return valueHeader{form: formUint, width: 1 << i} })
	run(code.Int8, 4, func(i int) valueHeader { return valueHeader{form: formInt, width: 1 << i} })
	run(code.FixExt1, 5, func(i int) valueHeader { return valueHeader{form: formExt, n: 1 << i} })
	run(0, 128, func(i int) valueHeader { return valueHeader{form: formUint, n: int8(i)} })
	run(code.NegFixedNumLow, 32, func(i int) valueHeader { return valueHeader{form: formInt, n: int8(i - 32)} })
	run(code.FixedMapLow, 16, func(i int) valueHeader { return valueHeader{form: formMap, n: int8(i)} })
	run(code.FixedArrayLow, 16, func(i int) valueHeader { return valueHeader{form: formArray, n: int8(i)} })
	run(code.FixedStrLow, 32, func(i int) valueHeader { return valueHeader{form: formBytes, n: int8(i)} })
	return table
}()

// next reads a token.
func (in *input) next() (token, error) {
	if len(in.data) == 0 {
		return token{}, io.ErrUnexpectedEOF
	}
	l, rest := leads[in.data[0]], in.data[1:]
	if len(rest) < int(l.width) {
		return token{}, io.ErrUnexpectedEOF
	}
	t := token{form: l.form, n: uint64(l.n)}
	for _, b := range rest[:l.width] {
		t.n = t.n<<8 | uint64(b)
	}
	rest = rest[l.width:]
	switch t.form {
	case formNone:
		return t, fmt.Errorf("byte %#x starts no value", in.data[0])
	case formInt:
		if spare := 64 - 8*l.width; l.width > 0 {
			t.n = uint64(int64(t.n<<spare) >> spare)
		}
	case formFloat:
		if l.width == 4 {
			t.n = math.Float64bits(float64(math.Float32frombits(uint32(t.n))))
		}
	case formExt, formBytes:
		if t.form == formExt {
			t.n++
		}
		if t.n > uint64(len(rest)) {
			return t, io.ErrUnexpectedEOF
		}
		t.bytes, rest = rest[:t.n:t.n], rest[t.n:]
	case formArray, formMap:
		if t.n > uint64(len(rest)) {
			return t, io.ErrUnexpectedEOF
		}
		if t.n > 0 && in.depth >= maxDepth {
			return t, fmt.Errorf("data is nested over %d deep", maxDepth)
		}
	default:
	}
	in.data = rest
	return t, nil
}

// skip passes over a value.
func (in *input) skip() error {
	t, err := in.next()
	if err != nil || t.form != formArray && t.form != formMap {
		return err
	}
	return in.skipItems(t)
}

// skipItems passes over the rest of a value.
func (in *input) skipItems(t token) (err error) {
	if t.form == formMap {
		t.n *= 2
	} else if t.form != formArray {
		return nil
	}
	for in.depth++; t.n > 0 && err == nil; t.n-- {
		err = in.skip()
	}
	in.depth--
	return err
}

// since returns what has been read of an earlier state of the data.
func (in *input) since(start []byte) []byte { return start[:len(start)-len(in.data)] }

// content returns the bytes that a [Text] stands for.
func (in *input) content(t token) ([]byte, error) {
	if t.form == formBytes {
		return t.bytes, nil
	}
	if t.form != formExt || len(t.bytes) != 1+len(Hash{}) || t.bytes[0] != blobExt {
		return nil, errors.New("a text is neither a string nor a reference to a blob")
	}
	return in.blob(Hash(t.bytes[1:]))
}

func (in *input) blob(name Hash) ([]byte, error) {
	if in.blobs == nil {
		return nil, fmt.Errorf("blob %s is not at hand", name)
	}
	data, err := in.blobs(name)
	if err != nil {
		in.failed = err
		return nil, err
	}
	if Sum(data) != name {
		return nil, fmt.Errorf("blob %s does not match its name", name)
	}
	return data, nil
}

// classifyError tells a failure to fetch a blob from a fault in the stored bytes.
func (in *input) classifyError(what string, err error) error {
	if in.failed != nil {
		return in.failed
	}
	return fmt.Errorf("%w: %s does not decode: %w", ErrCorrupt, what, err)
}
