// Package frontmatter splits a Markdown file into its YAML front matter and its
// body. It is safe on any input: size and nesting are bounded, and an alias is
// never expanded. It imports nothing else of Spool's.
package frontmatter

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// maxSize bounds the text between the two fences.
const maxSize = 32 << 10

// Document is a file in its two parts.
type Document struct {
	// Fields is empty if the file has no front matter.
	Fields []Field
	Body   string
}

// Field is one key of a mapping.
type Field struct {
	// Key is in lower case, with underscores for hyphens. It is unique in its mapping.
	Key  string
	Line int
	Value
}

// Kind is the shape of a value.
type Kind int

// The kinds.
const (
	Null Kind = iota
	Scalar
	List
	Mapping
	// Opaque is an alias or a tagged value. It is no error until a caller needs it.
	Opaque
)

// Value is a YAML value. Its kind says which other field is set.
type Value struct {
	Kind Kind
	// Text is a scalar as it was written, so that 1.10 and "no" keep their spelling.
	Text string
	// Items have a line and no key.
	Items  []Field
	Fields []Field
}

// Error is a fault at a line of the file. Its message ends with the next step.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// Parse reads text whose lines end in LF. Every error is an [*Error].
func Parse(text string) (Document, error) {
	lines := strings.Split(text, "\n")
	open := 0
	for open < len(lines)-1 && strings.TrimSpace(lines[open]) == "" {
		open++
	}
	if strings.TrimSpace(lines[open]) != "---" {
		return Document{Body: text}, misplaced(lines, open)
	}
	size := 0
	for end := open + 1; end < len(lines); end++ {
		if strings.Contains(lines[end], "\x1b") {
			return Document{}, &Error{end + 1, "this line has a terminal's escape code: remove it"}
		}
		if !isFence(lines[end]) {
			size += len(lines[end]) + 1
			continue
		}
		if size > maxSize {
			return Document{}, &Error{open + 1, fmt.Sprintf("the front matter is over %d KiB: move the long text into the body", maxSize>>10)}
		}
		fields, err := reader{skipped: open + 1}.read(quoteProse(plainSpaces(lines[open+1 : end])))
		if err == nil && len(fields) == 0 {
			err = misplaced(lines, end+1)
		}
		if err != nil {
			return Document{}, err
		}
		return Document{Fields: fields, Body: strings.Join(lines[end+1:], "\n")}, nil
	}
	return Document{}, &Error{open + 1, "the front matter has no end: close it with a line of ---"}
}

// ParseYAML reads a file that is all keys, with no fences and no body. Every error is an [*Error].
func ParseYAML(text string) ([]Field, error) {
	if len(text) > maxSize {
		return nil, &Error{1, fmt.Sprintf("the file is over %d KiB: shorten it", maxSize>>10)}
	}
	return reader{}.read(strings.Join(plainSpaces(strings.Split(text, "\n")), "\n"))
}

var usualKey = regexp.MustCompile(`^(name|description|tools|mode|model|context):(\s|$)`)

// misplaced finds front matter that lost its first fence or has a title above
// it. Taken for a body, its limits would be dropped unseen.
func misplaced(lines []string, body int) error {
	const reach = 5
	for i := body; i < min(body+reach, len(lines)); i++ {
		if usualKey.MatchString(lines[i]) && slices.ContainsFunc(lines[i:], isFence) {
			return &Error{i + 1, "this key is outside the front matter: start the file with one line of ---, then the keys, then another"}
		}
	}
	return nil
}

// isFence is false for an indented line, which may be part of a block scalar.
func isFence(line string) bool { return strings.TrimRight(line, " \t") == "---" }
