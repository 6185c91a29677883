package ingest

import (
	"encoding/json"
	"iter"
	"strings"
)

// raw is valid JSON with no white space outside its strings. Selecting from it makes slices
// of it, so a record keeps its keys' order and its numbers' digits, and a large response is never held as a tree.
type raw string

func (r raw) isArray() bool  { return r[0] == '[' }
func (r raw) isObject() bool { return r[0] == '{' }

// first returns the length of the value that r starts with, and how deeply it nests.
func (r raw) first() (size, deepest int) {
	depth := 0
	for i := 0; i < len(r); i++ {
		switch r[i] {
		case '"':
			for i++; r[i] != '"'; i++ {
				if r[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			depth++
			deepest = max(deepest, depth)
		case '}', ']':
			depth--
			if depth < 0 {
				return i, deepest
			}
		case ',', ':':
			if depth == 0 {
				return i, deepest
			}
		}
	}
	return len(r), deepest
}

// children yields the members of an object with their keys, or the elements of an array with none.
func (r raw) children() iter.Seq2[raw, raw] {
	return func(yield func(key, value raw) bool) {
		if !r.isArray() && !r.isObject() {
			return
		}
		rest := r[1:]
		take := func() (value raw) {
			size, _ := rest.first()
			value, rest = rest[:size], rest[size+1:]
			return value
		}
		for len(rest) > 1 {
			var key raw
			if r.isObject() {
				key = take()
			}
			if !yield(key, take()) {
				return
			}
		}
	}
}

// spells reports whether a key stands for name.
func (r raw) spells(name string) bool {
	if strings.Contains(string(r), `\`) {
		return r.decoded() == name
	}
	return r != "" && string(r[1:len(r)-1]) == name
}

// decoded returns the value as package jsonpath takes it.
func (r raw) decoded() (value any) {
	_ = json.Unmarshal([]byte(r), &value) // it is valid, and a number out of range only compares as absent
	return value
}
