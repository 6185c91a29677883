package events

import (
	"fmt"
	"maps"
	"reflect"
	"testing"

	"github.com/vmihailenco/msgpack/v5"
)

type encodable interface {
	Encode() ([]byte, []Blob, error)
}

type fataler interface {
	Helper()
	Fatal(...any)
}

// shelf keeps blobs in memory.
type shelf map[Hash][]byte

func (s shelf) get(name Hash) ([]byte, error) {
	if data, ok := s[name]; ok {
		return data, nil
	}
	return nil, fmt.Errorf("%w: no blob %s", ErrCorrupt, name)
}

func mustEncode(t fataler, value encodable) ([]byte, shelf) {
	t.Helper()
	data, list, err := value.Encode()
	if err != nil {
		t.Fatal(err)
	}
	blobs := shelf{}
	for _, blob := range list {
		if blobs[blob.Name] != nil {
			t.Fatal("a blob is listed twice")
		}
		blobs[blob.Name] = blob.Data
	}
	return data, blobs
}

func commitOf(list ...Payload) Commit {
	c := Commit{Format: Format, ID: "id", Seq: 1, Writer: "r"}
	for i, data := range list {
		c.Events = append(c.Events, Event{Namespace: "ns", Session: "s", Seq: uint64(i + 1), Time: goldenTime, Actor: "runner:r", Data: data})
	}
	return c
}

func decode(data []byte, blobs shelf) (Commit, error) {
	return DecodeCommit("ns", "s", data, blobs.get)
}

// roundTrip fails unless the commit decodes to itself.
func roundTrip(t fataler, want Commit) ([]byte, shelf) {
	t.Helper()
	data, blobs := mustEncode(t, want)
	want.Hash = Sum(data)
	if got, err := decode(data, blobs); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatal(fmt.Sprintf("decoded %.300v, %v\nwant %.300v", got, err, want))
	}
	return data, blobs
}

// object is a stored map, as another version or another program might write it.
type object = map[string]any

func pack(t testing.TB, value any) []byte {
	t.Helper()
	data, err := msgpack.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func with(base, change object) object {
	maps.Copy(base, change)
	return base
}

func rawCommit(change object, list ...object) object {
	return with(object{"v": 1, "id": "id", "seq": 1, "writer": "r", "events": list}, change)
}

func rawEvent(name Type, data any) object { return object{"type": name, "time": 0, "data": data} }

func rawCommand(change object) object {
	return with(object{"v": 1, "id": "c", "verb": "send", "actor": "user:u", "text": "hello"}, change)
}

func reference(name Hash) msgpack.RawMessage { return append([]byte{0xc7, 32, 1}, name[:]...) }

// walk visits every struct field under v, as TYPE.FIELD.
func walk(v reflect.Value, visit func(field string, v reflect.Value)) {
	switch v.Kind() {
	case reflect.Pointer:
		walk(v.Elem(), visit)
	case reflect.Slice:
		for i := range v.Len() {
			walk(v.Index(i), visit)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			visit(v.Type().Name()+"."+v.Type().Field(i).Name, v.Field(i))
			walk(v.Field(i), visit)
		}
	}
}

// blank returns a settable zero payload of a known type.
func blank(name Type) reflect.Value {
	return reflect.New(payloadTypes[name]).Elem()
}
