package events

import (
	"encoding/json"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// payloadDecoder reads an event's data. With strict, an unknown field is an error.
type payloadDecoder func(in *source, data []byte, strict bool) (Payload, error)

func decodeAs[P Payload](in *source, data []byte, strict bool) (Payload, error) {
	var p P
	err := in.decodePart(data, &p, strict)
	return p, err
}

// decodePayload also reports whether the payload holds all of the data. In a
// newer format a known type may have changed its shape, which is not damage.
func decodePayload(in *source, format int, t Type, data []byte) (payload Payload, whole bool, err error) {
	decode, known := payloadDecoders[t]
	if !known {
		return Unknown{Name: t}, false, nil
	}
	if payload, err = decode(in, data, true); err == nil || in.failed != nil {
		return payload, true, err
	}
	if payload, err = decode(in, data, false); err != nil && in.failed == nil && format > Format {
		return Unknown{Name: t}, false, nil
	}
	return payload, false, err
}

// transcoded is any stored value, as JSON, with its blobs read in.
type transcoded struct{ json json.RawMessage }

func (t *transcoded) DecodeMsgpack(dec *msgpack.Decoder) (err error) {
	t.json, err = transcode(dec)
	return err
}

func transcode(dec *msgpack.Decoder) (json.RawMessage, error) {
	code, err := dec.PeekCode()
	if err != nil {
		return nil, err
	}
	var value any
	var n int
	switch {
	case isMap(code):
		fields := map[string]json.RawMessage{}
		for n, err = dec.DecodeMapLen(); n > 0 && err == nil; n-- {
			var name string
			if name, err = dec.DecodeString(); err == nil {
				fields[name], err = transcode(dec)
			}
		}
		value = fields
	case isArray(code):
		n, err = dec.DecodeArrayLen()
		items := make([]json.RawMessage, n)
		for i := 0; i < n && err == nil; i++ {
			items[i], err = transcode(dec)
		}
		value = items
	case msgpcode.IsExt(code):
		var text Text
		err = text.DecodeMsgpack(dec)
		value = text
	default:
		value, err = dec.DecodeInterface()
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
