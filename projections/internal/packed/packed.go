// Package packed writes and reads the MessagePack of snapshots, rows and answers, which only the version that wrote them reads.
package packed

import (
	"bytes"
	"reflect"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

// Append adds a value to out, with its structs as arrays.
func Append[T any](out *bytes.Buffer, value *T) error {
	enc := msgpack.GetEncoder()
	defer msgpack.PutEncoder(enc)
	enc.Reset(out)
	enc.UseArrayEncodedStructs(true)
	enc.UseCompactInts(true)
	return enc.Encode(value)
}

// Unmarshal gives every time in UTC, as events have it. The library alone would give the local zone.
func Unmarshal[T any](data []byte, value *T) error {
	err := msgpack.Unmarshal(data, value)
	inUTC(reflect.ValueOf(value))
	return err
}

func inUTC(v reflect.Value) {
	if !v.IsValid() || !v.CanInterface() {
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		inUTC(v.Elem())
	case reflect.Slice:
		for i := 0; v.Type().Elem().Kind() != reflect.Uint8 && i < v.Len(); i++ {
			inUTC(v.Index(i))
		}
	case reflect.Map:
		for _, key := range v.MapKeys() {
			item := reflect.New(v.Type().Elem()).Elem()
			item.Set(v.MapIndex(key))
			inUTC(item)
			v.SetMapIndex(key, item)
		}
	case reflect.Struct:
		if !v.CanSet() {
			return
		}
		if t, ok := reflect.TypeAssert[*time.Time](v.Addr()); ok {
			*t = t.UTC()
			return
		}
		for i := range v.NumField() {
			inUTC(v.Field(i))
		}
	default:
	}
}
