package compaction

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spool-runtime/spool/events/text/excerpt"
)

const (
	gap       = " […] "
	lineBreak = " ⏎ "
)

// clip returns at most n bytes, from both ends: the point of a long text is as often last as first.
func clip(s string, n int) string { return excerpt.Ends(s, n, gap) }

// oneLine returns at most n bytes of printable UTF-8. Text that never starts a
// line cannot pass for a heading. The cost does not depend on the size of s.
func oneLine(s string, n int) string { return clipFlat(s, n, false) }

// exactLine is [oneLine] for commands and paths, where each space counts.
func exactLine(s string, n int) string { return clipFlat(s, n, true) }

func clipFlat(s string, n int, keepSpaces bool) string {
	if len(s) > 2*n {
		return clip(flatten(excerpt.Head(s, n), keepSpaces)+gap+flatten(excerpt.Tail(s, n), keepSpaces), n)
	}
	return clip(flatten(s, keepSpaces), n)
}

func flatten(s string, keepSpaces bool) string {
	var b strings.Builder
	b.Grow(len(s) + 4*len(lineBreak))
	lowest := byte('!')
	if keepSpaces {
		lowest = ' '
	}
	separator := ""
	for i := 0; i < len(s); {
		r, size := rune(s[i]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRuneInString(s[i:])
		}
		switch {
		case r == '\n':
			separator = lineBreak
		case r < rune(lowest) || r > '~' && (size == 1 || !unicode.IsPrint(r)):
			if separator == "" {
				separator = " "
			}
		default:
			for i+size < len(s) && lowest <= s[i+size] && s[i+size] <= '~' {
				size++
			}
			if b.Len() > 0 {
				b.WriteString(separator)
			}
			b.WriteString(s[i : i+size])
			separator = ""
		}
		i += size
	}
	return b.String()
}

// fold lowers the case and keeps every byte offset, so the few letters whose cases differ in size stay as they are.
func fold(s string) string {
	b := []byte(s)
	for i := 0; i < len(b); i++ {
		switch c := b[i]; {
		case 'A' <= c && c <= 'Z':
			b[i] += 'a' - 'A'
		case c >= utf8.RuneSelf:
			r, size := utf8.DecodeRune(b[i:])
			if lower := unicode.ToLower(unicode.ToUpper(r)); utf8.RuneLen(lower) == size {
				utf8.EncodeRune(b[i:], lower)
			}
			i += size - 1
		}
	}
	return string(b)
}
