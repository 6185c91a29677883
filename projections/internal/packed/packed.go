// Package packed reads the MessagePack of snapshots, rows and answers, which only the version that wrote them reads.
package packed

import (
	"reflect"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

// Unmarshal gives every time in UTC, as events have it. The library alone would give the local zone.
func Unmarshal[T any](data []byte, value *T) error {
	err := msgpack.Unmarshal(data, value)
	inUTC(reflect.ValueOf(value))
	return err
}

func inUTC(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		inUTC(v.Elem())
	case reflect.Slice:
		for i := 0; v.Type().Elem().Kind() != reflect.Uint8 && i < v.Len(); i++ {
			inUTC(v.Index(i))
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
