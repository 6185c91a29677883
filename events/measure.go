package events

import (
	"fmt"
	"io"

	code "github.com/vmihailenco/msgpack/v5/msgpcode"
)

// shape is what follows the first byte of a value: a length of so many bytes, then so many more
// bytes, and then as many bytes as the length says or, if each is set, so many values for each.
type shape struct{ length, fixed, each uint8 }

var shapes = tableOf(map[byte]shape{
	code.Uint8: {fixed: 1}, code.Uint16: {fixed: 2}, code.Uint32: {fixed: 4}, code.Uint64: {fixed: 8},
	code.Int8: {fixed: 1}, code.Int16: {fixed: 2}, code.Int32: {fixed: 4}, code.Int64: {fixed: 8}, code.Float: {fixed: 4}, code.Double: {fixed: 8},
	code.Str8: {length: 1}, code.Str16: {length: 2}, code.Str32: {length: 4}, code.Bin8: {length: 1}, code.Bin16: {length: 2}, code.Bin32: {length: 4},
	code.Array16: {length: 2, each: 1}, code.Array32: {length: 4, each: 1}, code.Map16: {length: 2, each: 2}, code.Map32: {length: 4, each: 2},
	code.FixExt1: {fixed: 2}, code.FixExt2: {fixed: 3}, code.FixExt4: {fixed: 5}, code.FixExt8: {fixed: 9}, code.FixExt16: {fixed: 17},
	code.Ext8: {length: 1, fixed: 1}, code.Ext16: {length: 2, fixed: 1}, code.Ext32: {length: 4, fixed: 1},
})

func tableOf(known map[byte]shape) (table [256]shape) {
	for first, s := range known {
		table[first] = s
	}
	return table
}

// neverUsed is the one byte that starts no value.
const neverUsed = 0xc1

// measure returns what follows one value, and fails unless all that the value declares is there.
// The decoder needs that done first: it allocates whatever length it is told, and recurses without limit.
func measure(data []byte, depth int) (rest []byte, err error) {
	if len(data) == 0 {
		return nil, io.ErrUnexpectedEOF
	}
	first, rest := data[0], data[1:]
	var n uint64
	s := shapes[first]
	switch {
	case code.IsFixedString(first):
		n = uint64(first & code.FixedStrMask)
	case code.IsFixedMap(first):
		n, s.each = uint64(first&code.FixedMapMask), 2
	case code.IsFixedArray(first):
		n, s.each = uint64(first&code.FixedArrayMask), 1
	case first == neverUsed:
		return nil, fmt.Errorf("byte %#x starts no value", first)
	case len(rest) < int(s.length+s.fixed):
		return nil, io.ErrUnexpectedEOF
	}
	for _, b := range rest[:s.length] {
		n = n<<8 | uint64(b)
	}
	switch rest = rest[s.length+s.fixed:]; {
	case n > uint64(len(rest)):
		return nil, io.ErrUnexpectedEOF
	case s.each == 0:
		return rest[n:], nil
	case n > 0 && depth == maxDepth:
		return nil, fmt.Errorf("data is nested over %d deep", maxDepth)
	}
	for n *= uint64(s.each); n > 0 && err == nil; n-- {
		rest, err = measure(rest, depth+1)
	}
	return rest, err
}
