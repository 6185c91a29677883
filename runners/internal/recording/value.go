package recording

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/spool-runtime/spool/events/text"
)

// location is where something is in the file, such as "line 3" or "steps item 2".
type location struct {
	unit string
	// n counts from 1. It is 0 for a place that is not one of a series.
	n int
}

func (p location) String() string {
	if p.n == 0 {
		return p.unit
	}
	return fmt.Sprintf("%s %d", p.unit, p.n)
}

// value is well-formed JSON, and where it came from.
type value struct {
	raw json.RawMessage
	at  location
}

// numbered gives each element of a list its place.
func numbered(unit string, list []json.RawMessage) []value {
	values := make([]value, len(list))
	for i, raw := range list {
		values[i] = value{raw, location{unit, i + 1}}
	}
	return values
}

// decode reads v as a T, and words a mismatch in the file's terms.
func decode[T any](v value) (T, error) {
	var out T
	err := json.Unmarshal(v.raw, &out)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		what := "the value"
		if mismatch.Field != "" {
			// The rest of the path has the names of embedded Go types in it.
			what = fmt.Sprintf("field %q", mismatch.Field[strings.LastIndex(mismatch.Field, ".")+1:])
		}
		return out, fmt.Errorf("%s: %s must be %s, found %s; correct or remove it", v.at, what, jsonKind(mismatch.Type), mismatch.Value)
	}
	if err != nil {
		return out, fmt.Errorf("%s: %w; correct or remove it", v.at, err)
	}
	return out, nil
}

// each decodes the values in turn and hands them to read, with the builder
// placed at each.
func each[T any](b *builder, values []value, read func(T)) error {
	for _, v := range values {
		item, err := decode[T](v)
		if err != nil {
			return err
		}
		b.at = v.at
		read(item)
	}
	return nil
}

func jsonKind(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "an object"
	default:
		return "a number"
	}
}

// splitValues returns the top-level values of a JSON or JSON Lines file. There
// is at least one, and each is an object or a list.
func splitValues(data []byte) ([]value, error) {
	var values []value
	for line := 1; ; {
		// Files that were joined have a byte-order mark at each seam.
		rest := bytes.TrimLeft(data, " \t\r\n"+text.BOM)
		line += newlines(data[:len(data)-len(rest)])
		if len(rest) == 0 {
			break
		}
		if rest[0] != '{' && rest[0] != '[' {
			return nil, fmt.Errorf("line %d is not a JSON object or list; give the JSON or JSON Lines file that the agent wrote, with nothing added", line)
		}
		size, err := valueSize(rest)
		if err != nil {
			return nil, malformed(rest, line, len(values) > 0, err)
		}
		values = append(values, value{rest[:size], location{"line", line}})
		line += newlines(rest[:size])
		data = rest[size:]
	}
	if len(values) == 0 {
		return nil, errors.New("the file is empty; check that the agent has written its recording")
	}
	return values, nil
}

// unread is a value that is checked and not kept.
type unread struct{}

func (*unread) UnmarshalJSON([]byte) error { return nil }

// valueSize returns the length of the value at the start of data.
func valueSize(data []byte) (int, error) {
	dec := json.NewDecoder(bytes.NewReader(data))
	err := dec.Decode(new(unread))
	return int(dec.InputOffset()), err
}

// malformed explains why the value at the start of data, on the given line, does not parse.
func malformed(data []byte, line int, followsValue bool, err error) error {
	// A decoder reads past the end of a cut-off line and blames a later one, so
	// in a JSON Lines file the line is judged alone.
	first, rest, _ := bytes.Cut(data, []byte("\n"))
	second, _, _ := bytes.Cut(bytes.TrimLeft(rest, "\r\n"), []byte("\n"))
	first = bytes.TrimSpace(first)
	isLines := followsValue || (bytes.HasPrefix(second, []byte("{")) && json.Valid(second))
	if _, err := valueSize(first); isLines && len(first) > 1 && errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("line %d is cut off; remove that line, or copy the file again once the agent has finished", line)
	}
	data = bytes.TrimSpace(data)
	if _, err := valueSize(data); errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the file is cut off at line %d; copy it again once the agent has finished", line+newlines(data))
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(unread))); ok {
		line += newlines(data[:max(0, syntax.Offset-1)])
	}
	return fmt.Errorf("line %d is not JSON (%w); correct it, or export the recording again", line, err)
}

func newlines(data []byte) int { return bytes.Count(data, []byte("\n")) }
