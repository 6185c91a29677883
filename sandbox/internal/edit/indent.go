package edit

import (
	"context"
	"strings"
)

const (
	byteOrderMark = "\uFEFF"
	// bodyMark occurs in an outline only before the body of a line.
	bodyMark = "\n="
)

// outline writes each line as the way its indentation differs from that of the
// last line with a body, and then its body. Runs of lines that differ by a
// uniform shift have the same outline from their first body on, so that one
// search for a string finds them.
func outline(text string) string {
	var out strings.Builder
	previous := ""
	for line := range strings.Lines(text) {
		indent, body := splitLine(line)
		if body != "" {
			shared := len(commonPrefix(previous, indent))
			out.WriteString(previous[shared:])
			out.WriteByte('|')
			out.WriteString(indent[shared:])
			previous = indent
		}
		out.WriteString(bodyMark)
		out.WriteString(body)
		out.WriteByte('\n')
	}
	return out.String()
}

// anyIndentation searches for whole lines, leaving out the line breaks that old starts with.
func anyIndentation(text, old string) search {
	_, old = leadingBreaks(old)
	content := strings.TrimPrefix(text, byteOrderMark)
	s := search{text: outline(content), old: outline(old)}
	_, bodies, _ := strings.Cut(s.old, bodyMark)
	s.old = bodyMark + bodies
	s.locate = func() func(span) span {
		at, atOutline := len(text)-len(content), 0
		// lineAt returns the start of the line whose mark is at or after an offset.
		lineAt := func(offset int) int {
			for range strings.Count(s.text[atOutline:offset], bodyMark) {
				at = nextLine(text, at)
			}
			atOutline = offset
			return at
		}
		return func(found span) span {
			start, end := lineAt(found.start), lineAt(found.end)
			if !strings.HasSuffix(old, "\n") {
				lines := withoutEnding(text[start:end])
				if strings.TrimRight(old, blanks) == old {
					lines = strings.TrimRight(lines, blanks)
				}
				end = start + len(lines)
			}
			return span{start, end}
		}
	}
	return s
}

// leadingBreaks counts and cuts the lines before the first that has a body.
func leadingBreaks(old string) (int, string) {
	n := 0
	for line := range strings.Lines(old) {
		if _, body := splitLine(line); body != "" {
			break
		}
		n, old = n+1, old[len(line):]
	}
	return n, old
}

// reindent plans the replacement of the one match of [anyIndentation].
func reindent(ctx context.Context, text string, found matches, e Edit) (plan, error) {
	var place span
	for place = range found {
		break
	}
	breaks, old := leadingBreaks(e.OldText)
	from, to := shiftBetween(old, text[place.start:place.end])
	for i := range breaks {
		before := text[:place.start]
		if i > 0 {
			before = strings.TrimRight(before, blanks)
		}
		if !strings.HasSuffix(before, "\n") {
			return plan{}, notFound(ctx, text, e.OldText)
		}
		place.start = len(withoutEnding(before))
	}
	var out strings.Builder
	n := 0
	for line := range strings.Lines(e.NewText) {
		n++
		// After a leading line break in old_text, new_text starts at the end of a line of the file.
		if _, body := splitLine(line); body != "" && (n > 1 || breaks == 0) {
			var ok bool
			if line, ok = strings.CutPrefix(line, from); !ok {
				return plan{}, cannotShift(text, found, n)
			}
			out.WriteString(to)
		}
		out.WriteString(line)
		if out.Len() > MaxSize {
			return plan{}, errTooLarge
		}
	}
	return plan{found: func(yield func(span) bool) { yield(place) }, newText: out.String(), rule: Indentation}, nil
}

// shiftBetween returns the shortest prefixes that, one put for the other, indent old's lines as those of matched.
func shiftBetween(old, matched string) (from, to string) {
	from, _ = splitLine(old[:nextLine(old, 0)])
	to, _ = splitLine(matched[:nextLine(matched, 0)])
	for from != "" && to != "" && from[len(from)-1] == to[len(to)-1] {
		from, to = from[:len(from)-1], to[:len(to)-1]
	}
	return from, to
}

// splitLine returns a line's indentation, and the rest without trailing blanks or ending.
func splitLine(line string) (indent, body string) {
	line = strings.TrimRight(withoutEnding(line), blanks)
	body = strings.TrimLeft(line, blanks)
	return line[:len(line)-len(body)], body
}

func commonPrefix(a, b string) string {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return a[:n]
}
