package guard

import (
	"bytes"
	"io"
	"slices"
	"strings"
)

// Stream redacts a text that arrives in pieces. It is not safe for concurrent use.
type Stream struct {
	redactor *Redactor
	byLine   bool
	held     string
}

// Stream starts on a new text.
func (r *Redactor) Stream() *Stream { return &Stream{redactor: r} }

// Next returns as much more of the redacted text as is certain. It holds back what may be the start of a secret.
func (s *Stream) Next(piece string) string {
	if s.redactor == nil {
		return piece
	}
	text, forms := s.held+piece, s.redactor.forms
	var out string
	out, s.held = s.redactor.replace(text, s.byLine, func(from int) int {
		for at := max(from, len(text)-len(forms[0].text)); at < len(text); at++ {
			tail := text[at:]
			if slices.ContainsFunc(forms, func(f form) bool { return len(f.text) > len(tail) && strings.HasPrefix(f.text, tail) }) {
				return at
			}
		}
		return len(text)
	})
	return out
}

// end returns what was held back.
func (s *Stream) end() string {
	held := s.held
	s.held = ""
	out, _ := s.redactor.replace(held, s.byLine, func(int) int { return len(held) })
	return out
}

// KeepingLines is like [Redactor.Text], but every line keeps its number.
func (r *Redactor) KeepingLines(text string) string {
	if !r.holds(text) {
		return text
	}
	return (&Stream{redactor: r, byLine: true, held: text}).end()
}

// Writer redacts what is written to it, and passes it on.
type Writer struct {
	stream Stream
	to     io.Writer
}

// Writer returns one that writes to w, which must not fail. The redactor must not be nil.
func (r *Redactor) Writer(w io.Writer) *Writer { return &Writer{Stream{redactor: r}, w} }

func (w *Writer) Write(p []byte) (int, error) {
	_, err := io.WriteString(w.to, w.stream.Next(string(p)))
	return len(p), err
}

// Flush ends the text.
func (w *Writer) Flush() { _, _ = io.WriteString(w.to, w.stream.end()) }

// Reader returns the redacted text of a file, in which every line keeps its number.
func (r *Redactor) Reader(from io.Reader) io.Reader {
	if r == nil {
		return from
	}
	return &reader{stream: Stream{redactor: r, byLine: true}, from: from}
}

type reader struct {
	stream Stream
	from   io.Reader
	ready  bytes.Buffer
	err    error
}

func (r *reader) Read(p []byte) (int, error) {
	for r.ready.Len() == 0 && r.err == nil && len(p) > 0 {
		var n int
		n, r.err = r.from.Read(p)
		r.ready.WriteString(r.stream.Next(string(p[:n])))
		if r.err != nil {
			r.ready.WriteString(r.stream.end())
		}
	}
	if r.ready.Len() == 0 {
		return 0, r.err
	}
	return r.ready.Read(p)
}
