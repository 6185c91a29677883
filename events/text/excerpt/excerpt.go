// Package excerpt cuts text to a number of bytes, characters or columns, without splitting a character.
package excerpt

import (
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// mark stands for what was cut.
const mark = "…"

// Head returns at most the first n bytes, and splits no character.
func Head(s string, n int) string {
	if n >= len(s) {
		return s
	}
	return s[:RuneStart(s, max(n, 0))]
}

// Tail returns at most the last n bytes, and splits no character.
func Tail(s string, n int) string {
	if n >= len(s) {
		return s
	}
	return TrimPartialStart(s[len(s)-max(n, 0):])
}

// RuneStart moves i back to the start of its character. In bytes that are not UTF-8 it may stay.
func RuneStart(s string, i int) int {
	for j := i; j < len(s) && j >= 0 && j > i-utf8.UTFMax; j-- {
		if utf8.RuneStart(s[j]) {
			return j
		}
	}
	return i
}

// Marked is [Head], with a mark after it if more followed.
func Marked(s string, n int) string {
	if len(s) <= n {
		return s
	}
	return Head(s, n) + mark
}

// Within is [Marked] for a limit that includes the mark.
func Within(s string, n int) string {
	if len(s) <= n {
		return s
	}
	return Head(s, n-len(mark)) + mark
}

// Ends returns at most n bytes: both ends of a longer text, with gap between them.
func Ends(s string, n int, gap string) string {
	if len(s) <= n {
		return s
	}
	each := (n - len(gap)) / 2
	return Head(s, each) + gap + Tail(s, each)
}

// Runes returns at most the first n characters, with a mark after them if more followed.
func Runes(s string, n int) string {
	for i := range s {
		if n == 0 {
			return s[:i] + mark
		}
		n--
	}
	return s
}

// Line is [Marked] for the words of s with one space between them. It reads no further than it must.
func Line(s string, n int) string {
	var line strings.Builder
	for word := range strings.FieldsSeq(s) {
		if line.Len() > 0 {
			line.WriteByte(' ')
		}
		line.WriteString(Head(word, n+utf8.UTFMax))
		if line.Len() > n {
			break
		}
	}
	return Marked(line.String(), n)
}

// Columns returns what fits in n columns of a terminal, with a mark in the last if more followed.
func Columns(s string, n int) string { return ansi.Truncate(s, n, mark) }

// TrimPartialEnd drops a character that was cut short at the end of s.
func TrimPartialEnd[T ~string | ~[]byte](s T) T {
	for i := max(len(s)-utf8.UTFMax+1, 0); i < len(s); i++ {
		if !utf8.FullRuneInString(string(s[i:])) {
			return s[:i]
		}
	}
	return s
}

// TrimPartialStart drops a character that lost its first bytes at the start of s.
func TrimPartialStart[T ~string | ~[]byte](s T) T {
	for i := 1; i < utf8.UTFMax && len(s) > 0 && !utf8.RuneStart(s[0]); i++ {
		s = s[1:]
	}
	return s
}
