package api

import (
	"bytes"
	"math"
	"net/http"
	"unicode/utf8"
)

// clipper cuts each string of a JSON object to about so many bytes. Zero cuts nothing.
type clipper int

func (c *call) clipper() clipper { return clipper(c.number("clip", 128, math.MaxInt, 0)) }

// clip marks an object in which it has cut anything.
func (most clipper) clip(object []byte) []byte {
	if most == 0 || len(object) <= int(most) {
		return object
	}
	var out []byte
	copied := 0
	for at := 0; ; {
		quote := bytes.IndexByte(object[at:], '"')
		if quote < 0 {
			break
		}
		start := at + quote + 1
		cut, end := most.bounds(object[start:])
		at = start + end + 1
		if cut < end {
			out, copied = append(append(out, object[copied:start+cut]...), "…"...), start+end
		}
	}
	if copied == 0 {
		return object
	}
	return append(append(out, object[copied:len(object)-1]...), `,"clipped":true}`...)
}

// bounds returns where to cut a string, which is never inside an escape or a character, and where it ends.
func (most clipper) bounds(text []byte) (cut, end int) {
	for ; text[end] != '"'; end++ {
		if end <= int(most) && utf8.RuneStart(text[end]) {
			cut = end
		}
		if text[end] == '\\' {
			end++
			if text[end] == 'u' {
				end += 4
			}
		}
	}
	if end <= int(most) {
		cut = end
	}
	return cut, end
}

func replyClipped[T any](c *call, most clipper, value T) error {
	data, err := encode(value)
	if err == nil {
		c.write(http.StatusOK, "application/json", append(most.clip(data), '\n'))
	}
	return err
}
