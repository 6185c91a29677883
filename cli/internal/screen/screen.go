// Package screen writes for people and for programs. Everything from a model, a
// tool or a log passes through it, so that no control character reaches a terminal.
package screen

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// Style is an SGR parameter.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// The default size is for output that is not a terminal.
const defaultWidth, defaultHeight = 140, 24

// minHeight is the least that a board needs.
const minHeight = 4

// Screen is an output. It keeps the first failure to write, for [Screen.Err].
type Screen struct {
	w             io.Writer
	Terminal      bool
	Width, Height int
	colour        bool
	midLine       bool
	// board is the rows on show that the next write replaces. The cursor is at the end of the last.
	board []Row
	err   error
}

// New returns a screen on w, in colour if that is a terminal and NO_COLOR is not set.
func New(w io.Writer) *Screen {
	s := &Screen{w: w, Width: defaultWidth, Height: defaultHeight}
	if f, ok := w.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		s.Terminal = true
		s.colour = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		if width, height, err := term.GetSize(int(f.Fd())); err == nil && width >= 40 {
			s.Width, s.Height = width, max(height, minHeight)
		}
	}
	return s
}

// Err returns the first failure to write.
func (s *Screen) Err() error { return s.err }

// Print writes text, made safe, in a style.
func (s *Screen) Print(style Style, text string) {
	text = Safe(text)
	if text == "" {
		return
	}
	s.midLine = !strings.HasSuffix(text, "\n")
	s.write(s.styled(style, text))
}

func (s *Screen) styled(style Style, text string) string {
	if !s.colour || style == Plain {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// Line writes a line of its own.
func (s *Screen) Line(style Style, format string, args ...any) {
	s.EndLine()
	s.Print(style, fmt.Sprintf(format, args...))
	s.write("\n")
	s.midLine = false
}

// Redraws reports whether the screen is a terminal that takes escape sequences.
func (s *Screen) Redraws() bool { return s.colour }

// drawBoard shows rows until the next write. It is for a screen that redraws.
func (s *Screen) drawBoard(rows []Row) {
	s.EndLine()
	if slices.Equal(rows, s.board) {
		return
	}
	// One write, so that nothing flickers. A row that wrapped would be left behind.
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = s.styled(row.Style, cut(row.Text, s.Width-1))
	}
	s.write(strings.Join(lines, "\n"))
	s.board = rows
}

// Clear takes a board away.
func (s *Screen) Clear() {
	if len(s.board) > 0 {
		s.write("")
	}
}

// EndLine ends the line, if one is begun.
func (s *Screen) EndLine() {
	if s.midLine {
		s.write("\n")
		s.midLine = false
	}
}

// Entered notes that the user's Enter key has ended the line.
func (s *Screen) Entered() { s.midLine = false }

// JSON writes a value on one line. It is exact: control characters are escaped, not dropped.
func (s *Screen) JSON(value any) {
	var line bytes.Buffer
	enc := json.NewEncoder(&line)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(value); err != nil && s.err == nil {
		s.err = err
	}
	s.write(SafeJSON(line.String()))
}

// Exact writes data as it is, with nothing added. Only a terminal gets it made safe.
func (s *Screen) Exact(data string) {
	if s.Terminal {
		s.Print(Plain, data)
		s.EndLine()
	} else {
		s.write(data)
	}
}

// SafeJSON escapes the control characters that JSON allows in its strings. The value stays the same.
func SafeJSON(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r != '\n' && r != '\t' && unsafe(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func (s *Screen) write(text string) {
	if len(s.board) > 0 {
		text, s.board = "\r\x1b[K"+strings.Repeat("\x1b[A\x1b[K", len(s.board)-1)+text, nil
	}
	if s.err == nil {
		_, s.err = io.WriteString(s.w, text)
	}
}

// unsafe covers the controls, and the marks that make text read in another order than it has.
func unsafe(r rune) bool {
	return unicode.IsControl(r) || r >= 0x202a && r <= 0x202e || r >= 0x2066 && r <= 0x2069
}

// Safe spells out control characters other than newline and tab, and drops carriage returns.
func Safe(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case r == '\r':
		case r == '\n' || r == '\t' || !unsafe(r):
			out.WriteRune(r)
		case r < utf8.RuneSelf:
			fmt.Fprintf(&out, `\x%02x`, r)
		default:
			fmt.Fprintf(&out, `\u%04x`, r)
		}
	}
	return out.String()
}
