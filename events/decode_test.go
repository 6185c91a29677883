package events

import (
	"math"
	"reflect"
	"testing"
)

func TestNumbersAreReadFromAnyFormThatHoldsThem(t *testing.T) {
	type numbers struct {
		Port  uint16  `json:"port"`
		Count int64   `json:"count"`
		Cost  float64 `json:"cost"`
	}
	for _, c := range []struct {
		stored object
		want   *numbers
	}{
		{object{"port": int64(80), "count": uint8(200), "cost": float32(0.5)}, &numbers{80, 200, 0.5}},
		{object{"port": uint64(65535), "count": int8(-3), "cost": int16(-300)}, &numbers{65535, -3, -300}},
		{object{"count": int64(math.MinInt64), "cost": uint32(7), "port": nil}, &numbers{0, math.MinInt64, 7}},
		{object{"count": int32(-70000)}, &numbers{Count: -70000}},
		{object{"port": 65536}, nil},
		{object{"port": -1}, nil},
		{object{"count": uint64(math.MaxUint64)}, nil},
		{object{"count": 1.5}, nil},
		{object{"cost": "1"}, nil},
	} {
		got, err := decodeAs[numbers](&input{}, pack(t, c.stored))
		if (err != nil) != (c.want == nil) || err == nil && !reflect.DeepEqual(got, *c.want) {
			t.Errorf("%v gave %+v, %v", c.stored, got, err)
		}
	}
}
