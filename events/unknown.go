package events

import (
	"encoding/json"
	"reflect"

	"github.com/vmihailenco/msgpack/v5"
)

// decodePayload leaves in.surplus set unless the payload holds all of the data.
// In a newer format a known type may have changed its shape, which is not damage.
func decodePayload(in *input, format int, t Type, data []byte) (Payload, error) {
	if shape, known := payloadTypes[t]; known {
		value := reflect.New(shape).Elem()
		if err := in.whole(data, value); err == nil || in.failed != nil || format <= Format {
			return value.Interface().(Payload), err
		}
	}
	in.surplus = true
	return Unknown{Name: t}, nil
}

// transcode returns the next value as JSON, with its blobs read in.
func (in *input) transcode() (json.RawMessage, error) {
	start := in.data
	t, err := in.next()
	var value any
	switch {
	case err != nil:
	case t.form == formMap:
		fields := map[string]json.RawMessage{}
		for ; t.n > 0 && err == nil; t.n-- {
			var name token
			if name, err = in.next(); err == nil && name.form != formBytes {
				err = errNameless
			} else if err == nil {
				fields[string(name.bytes)], err = in.transcode()
			}
		}
		value = fields
	case t.form == formArray:
		items := make([]json.RawMessage, t.n)
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = in.transcode()
		}
		value = items
	case t.form == formExt:
		var content []byte
		content, err = in.content(t)
		value = string(content)
	default:
		err = msgpack.Unmarshal(in.since(start), &value)
	}
	if err != nil {
		return nil, err
	}
	return marshalJSON(value)
}

// mergeJSON adds to known the fields that only stored has, at any depth.
func mergeJSON(known, stored json.RawMessage) (json.RawMessage, error) {
	var err error
	var fields, storedFields map[string]json.RawMessage
	if json.Unmarshal(known, &fields) == nil && json.Unmarshal(stored, &storedFields) == nil && fields != nil {
		for name, value := range storedFields {
			if have, ok := fields[name]; ok {
				if value, err = mergeJSON(have, value); err != nil {
					return nil, err
				}
			}
			fields[name] = value
		}
		return marshalJSON(fields)
	}
	var items, storedItems []json.RawMessage
	if json.Unmarshal(known, &items) == nil && json.Unmarshal(stored, &storedItems) == nil && len(items) == len(storedItems) {
		for i := range items {
			if items[i], err = mergeJSON(items[i], storedItems[i]); err != nil {
				return nil, err
			}
		}
		return marshalJSON(items)
	}
	return known, nil
}
