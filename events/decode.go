package events

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// The library that writes the format does not read it. Its decoder allocates whatever length it
// is told, recurses without limit, cannot say that it passed over a field, and is slower by half.

// decoder reads the rest of a value, which is not nil, into a zero value of one type.
type decoder func(in *input, t token, into reflect.Value) error

// part is a value that is left as it is stored, to be decoded later. It shares the input.
type part []byte

// decoders holds the decoder of each type that has been met.
var decoders sync.Map

// decodeAs reads all of data into a new value.
func decodeAs[T any](in *input, data []byte) (T, error) {
	var value T
	err := in.whole(data, reflect.ValueOf(&value).Elem())
	return value, err
}

// whole reads all of data into a value, and then goes on where it was.
func (in *input) whole(data []byte, into reflect.Value) error {
	defer func(rest []byte) { in.data = rest }(in.data)
	in.data = data
	err := in.read(decoderOf(into.Type()), into)
	if err == nil && len(in.data) > 0 {
		err = fmt.Errorf("%d bytes follow the value", len(in.data))
	}
	return err
}

// read takes nil for the zero value, and a nil decoder for that of a [part].
func (in *input) read(d decoder, into reflect.Value) error {
	start := in.data
	t, err := in.next()
	if err != nil || t.form == formNil {
		return err
	}
	if d != nil {
		return d(in, t, into)
	}
	err = in.skipItems(t)
	into.SetBytes(in.since(start))
	return err
}

func decoderOf(t reflect.Type) decoder {
	known, ok := decoders.Load(t)
	if !ok {
		known, _ = decoders.LoadOrStore(t, newDecoder(t))
	}
	return known.(decoder)
}

func newDecoder(t reflect.Type) decoder {
	switch t {
	case reflect.TypeFor[part]():
		return nil
	case reflect.TypeFor[Text](), reflect.TypeFor[JSON]():
		return func(in *input, t token, into reflect.Value) error {
			content, err := in.content(t)
			into.SetString(string(content))
			return err
		}
	}
	switch kind := t.Kind(); {
	case kind == reflect.Struct:
		return structDecoder(fieldsOf(t))
	case kind == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		return sliceDecoder(decoderOf(t.Elem()))
	case kind == reflect.Pointer:
		elem := decoderOf(t.Elem())
		return func(in *input, t token, into reflect.Value) error {
			into.Set(reflect.New(into.Type().Elem()))
			return elem(in, t, into.Elem())
		}
	default:
		return decodeScalar
	}
}

func decodeScalar(_ *input, t token, into reflect.Value) error {
	// Another writer may store a number in any form that holds it.
	negative := t.form == formInt && int64(t.n) < 0
	switch integer := t.form == formUint || t.form == formInt; {
	case t.form == formBytes && into.Kind() == reflect.String:
		into.SetString(string(t.bytes))
	case integer && into.CanInt() && (negative || t.n <= math.MaxInt64) && !into.OverflowInt(int64(t.n)):
		into.SetInt(int64(t.n))
	case integer && into.CanUint() && !negative && !into.OverflowUint(t.n):
		into.SetUint(t.n)
	case t.form == formBytes && into.Kind() == reflect.Array && len(t.bytes) == into.Len():
		copy(into.Bytes(), t.bytes)
	case t.form == formBytes && into.Kind() == reflect.Slice:
		into.SetBytes(slices.Clone(t.bytes))
	case t.form == formBool && into.Kind() == reflect.Bool:
		into.SetBool(t.n == 1)
	case t.form == formFloat && into.CanFloat():
		into.SetFloat(math.Float64frombits(t.n))
	case negative && into.CanFloat():
		into.SetFloat(float64(int64(t.n)))
	case integer && into.CanFloat():
		into.SetFloat(float64(t.n))
	default:
		return wrongType(into)
	}
	return nil
}

func wrongType(into reflect.Value) error { return fmt.Errorf("the value is no %s", into.Type()) }

func sliceDecoder(elem decoder) decoder {
	// An item may be stored in one byte and take hundreds, so room is made as items come.
	const trusted = 64
	return func(in *input, t token, into reflect.Value) (err error) {
		if t.form != formArray {
			return wrongType(into)
		}
		into.Set(reflect.MakeSlice(into.Type(), 0, int(min(t.n, trusted))))
		in.depth++
		for i := 0; uint64(i) < t.n && err == nil; i++ {
			into.Grow(1)
			into.SetLen(i + 1)
			err = in.read(elem, into.Index(i))
		}
		in.depth--
		return err
	}
}

type field struct {
	name  string
	index []int
	read  decoder
}

func fieldsOf(t reflect.Type) (fields []field) {
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get(fieldTag), ","); name != "" && name != "-" {
			fields = append(fields, field{name, f.Index, decoderOf(f.Type)})
		}
	}
	return fields
}

func structDecoder(fields []field) decoder {
	return func(in *input, t token, into reflect.Value) (err error) {
		if t.form != formMap {
			return wrongType(into)
		}
		in.depth++
		for ; t.n > 0 && err == nil; t.n-- {
			err = in.field(fields, into)
		}
		in.depth--
		return err
	}
}

var errNameless = errors.New("a field has no name")

func (in *input) field(fields []field, of reflect.Value) error {
	name, err := in.next()
	if err != nil {
		return err
	} else if name.form != formBytes {
		return errNameless
	}
	for i := range fields {
		if f := &fields[i]; f.name == string(name.bytes) {
			if err := in.read(f.read, of.FieldByIndex(f.index)); err != nil {
				return fmt.Errorf("%s: %w", f.name, err)
			}
			return nil
		}
	}
	in.surplus = true
	return in.skip()
}
