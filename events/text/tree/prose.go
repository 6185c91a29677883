package tree

import (
	"regexp"
	"strings"
)

var (
	topLevelEntry = regexp.MustCompile(`^([\w-]+):[ \t]+(\S.*)$`)
	// A number sign before a digit is a reference such as #12, not a comment.
	comment = regexp.MustCompile(`(^|\s)#(\D.*)?$`)
	// proseStart opens a value that YAML would take for syntax and then refuse.
	proseStart = regexp.MustCompile("^([`@]|" + `\*\*|\[[^\[\]"']*\]\s+\S)`)
	// proseInside is what YAML refuses, or cuts off, within an unquoted value.
	proseInside = regexp.MustCompile(`:(\s|$)|\s#\d`)
	indentedKey = regexp.MustCompile(`^\s+[a-z][\w-]*:(\s|$)`)
)

// layout is the part of a line whose spaces YAML gives a meaning.
var layout = regexp.MustCompile(`^[ \x{A0}]*([\w-]+:|-)?[ \x{A0}]*`)

// plainSpaces undoes the no-break spaces of text that was copied from a web page.
func plainSpaces(lines []string) []string {
	plain := make([]string, len(lines))
	for i, line := range lines {
		start := layout.FindString(line)
		plain[i] = strings.ReplaceAll(start, "\u00A0", " ") + line[len(start):]
	}
	return plain
}

// quoteProse joins the lines, and quotes the top-level values that people write
// as sentences, such as `description: Use when: a file changes`. Other agents
// load these, so published skills have them. Every key stays on its line.
func quoteProse(lines []string) string {
	var out strings.Builder
	for len(lines) > 0 {
		n := 1
		for n < len(lines) && (lines[n] == "" || lines[n][0] == ' ' || lines[n][0] == '\t') {
			n++
		}
		if quoted, ok := quoteEntry(lines[:n]); ok {
			out.WriteString(quoted + strings.Repeat("\n", n))
		} else {
			out.WriteString(strings.Join(lines[:n], "\n") + "\n")
		}
		lines = lines[n:]
	}
	return out.String()
}

// quoteEntry folds a key's line and the indented lines after it, if they are prose.
func quoteEntry(lines []string) (string, bool) {
	match := topLevelEntry.FindStringSubmatch(lines[0])
	if match == nil {
		return "", false
	}
	key, first := match[1], strings.TrimSpace(match[2])
	prose := proseStart.MatchString(comment.ReplaceAllString(first, ""))
	if !prose && strings.ContainsAny(first[:min(1, len(first))], `"'|>[{&*!#`) {
		return "", false
	}
	parts := []string{first}
	for _, line := range lines[1:] {
		// Folding a key that is indented by mistake would drop a setting unseen.
		if indentedKey.MatchString(line) {
			return "", false
		}
		line = strings.TrimSpace(line)
		if comment.ReplaceAllString(line, "") != "" {
			parts = append(parts, line)
		}
	}
	for _, part := range parts {
		prose = prose || proseInside.MatchString(comment.ReplaceAllString(part, ""))
	}
	return key + ": '" + strings.ReplaceAll(strings.Join(parts, " "), "'", "''") + "'", prose
}
