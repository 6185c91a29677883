// Package text turns the bytes of a file, a request or a program's output into text.
// Package excerpt below it cuts text, and package tree parses it as YAML, JSON or front matter.
package text

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// BOM is the byte order mark in UTF-8. It is for code that must keep a file's bytes, and so cannot use [Decode].
const BOM = "\uFEFF"

// Decode returns a copy of data in UTF-8, without the byte order marks at its start. UTF-16 is recognized by its mark alone.
// Other bytes stay as they are, so that [Check] can name the line that is not text.
func Decode[T ~string | ~[]byte](data T) T {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), []byte(data)) // these decoders refuse no input
	return T(bytes.TrimLeft(decoded, BOM))
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// LF returns s with each line ended by a line feed alone. Every line keeps its number.
func LF(s string) string { return lineEnds.Replace(s) }

// Error is a fault at a line of a text. Its message ends with the next step. The caller adds the name of the file.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// Errorf returns a fault at a line.
func Errorf(line int, format string, args ...any) *Error {
	return &Error{Line: line, Message: fmt.Sprintf(format, args...)}
}

// Check returns an [*Error] for the first line that has a NUL byte or is not valid UTF-8.
func Check(s string) error {
	number := 0
	for line := range strings.Lines(s) {
		number++
		if strings.Contains(line, "\x00") {
			return Errorf(number, "this line has a NUL byte, so the file is not text: save it as UTF-8, or remove it")
		}
		if !utf8.ValidString(line) {
			return Errorf(number, "this line is not valid UTF-8: save the file as UTF-8")
		}
	}
	return nil
}

// InFile returns the message of an error with the name of its file, and with the line if it is an [*Error].
func InFile(file string, err error) string {
	if fault, ok := errors.AsType[*Error](err); ok {
		return fmt.Sprintf("%s:%d: %s", file, fault.Line, fault.Message)
	}
	return fmt.Sprintf("%s: %v", file, err)
}
