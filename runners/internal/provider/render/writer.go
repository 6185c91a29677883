package render

import (
	"encoding/base64"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/model"
)

const (
	replacement = "\uFFFD"
	hexDigits   = "0123456789abcdef"
)

// writer builds a JSON document that is always valid UTF-8.
type writer struct {
	buf     []byte
	content model.Content
}

func newWriter(size int) *writer { return &writer{buf: make([]byte, 0, size)} }

// writerFor has room for the whole request, and the bytes of its parts.
func writerFor(req model.Request) *writer {
	size := sizeOf(req)
	for p := range req.Parts() {
		size += framing + base64.StdEncoding.EncodedLen(len(req.Content[p.Blob]))
	}
	w := newWriter(size)
	w.content = req.Content
	return w
}

// put appends syntax as it is.
func (w *writer) put(syntax string) *writer {
	w.buf = append(w.buf, syntax...)
	return w
}

// item starts an element of the open array.
func (w *writer) item(syntax string) *writer {
	if w.buf[len(w.buf)-1] != '[' {
		w.put(",")
	}
	return w.put(syntax)
}

func (w *writer) number(n int) *writer {
	w.buf = strconv.AppendInt(w.buf, int64(n), 10)
	return w
}

// text appends one string made of the parts, with an empty line between them.
func (w *writer) text(parts ...events.Text) *writer {
	w.put(`"`)
	for i, part := range parts {
		if i > 0 {
			w.put(`\n\n`)
		}
		w.escape(string(part))
	}
	return w.put(`"`)
}

func (w *writer) quote(s string) *writer { return w.text(events.Text(s)) }

// literal marks the bytes that stand for themselves in a JSON string.
var literal = func() (table [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// escape escapes only what JSON requires. A byte that is not UTF-8 becomes U+FFFD.
func (w *writer) escape(s string) {
	start := 0
	for i := 0; i < len(s); i++ {
		c := s[i]
		if literal[c] {
			continue
		}
		if c >= utf8.RuneSelf {
			if _, size := utf8.DecodeRuneInString(s[i:]); size > 1 {
				i += size - 1
				continue
			}
		}
		w.put(s[start:i])
		start = i + 1
		switch {
		case c == '"' || c == '\\':
			w.buf = append(w.buf, '\\', c)
		case c == '\n':
			w.put(`\n`)
		case c == '\r':
			w.put(`\r`)
		case c == '\t':
			w.put(`\t`)
		case c < ' ':
			w.buf = append(w.buf, '\\', 'u', '0', '0', hexDigits[c>>4], hexDigits[c&0xf])
		default:
			w.put(replacement)
		}
	}
	w.put(s[start:])
}

// value appends JSON that [eachMember] has checked.
func (w *writer) value(v events.JSON) *writer { return w.put(wellFormed(v)) }

// member appends a checked value to the open object, unless the value is absent.
func (w *writer) member(name string, v events.JSON) *writer {
	if v == "" {
		return w
	}
	return w.put(`,"`).put(name).put(`":`).value(v)
}

// wellFormed replaces with U+FFFD what JSON's grammar lets through and providers
// refuse: bytes that are not UTF-8, and halves of surrogate pairs.
func wellFormed(v events.JSON) string {
	s := string(v)
	var repaired []byte
	start := 0
	for i := 0; i < len(s); {
		if c := s[i]; c < utf8.RuneSelf && c != '\\' {
			i++
			continue
		}
		size, ok := character(s[i:])
		if !ok {
			repaired = append(append(repaired, s[start:i]...), replacement...)
			start = i + size
		}
		i += size
	}
	if repaired == nil {
		return s
	}
	return string(append(repaired, s[start:]...))
}

// character measures the escape or multi-byte sequence that s starts with, and
// reports whether it stands for a character.
func character(s string) (size int, ok bool) {
	if s[0] != '\\' {
		_, size = utf8.DecodeRuneInString(s)
		return size, size > 1
	}
	switch unit := escapedUnit(s); {
	case unit < 0:
		return len(`\n`), true
	case !utf16.IsSurrogate(unit):
		return unitLen, true
	case utf16.DecodeRune(unit, escapedUnit(s[unitLen:])) != utf8.RuneError:
		return 2 * unitLen, true
	}
	return unitLen, false
}
