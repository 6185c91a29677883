package tree

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events/text"
)

// The bounds of the text between the two fences.
const (
	maxFrontMatterSize    = 32 << 10
	maxFrontMatterEntries = 1000
)

// Document is a Markdown file in its two parts.
type Document struct {
	// Fields is empty if the file has no front matter. At every level, a key is
	// in lower case with underscores for hyphens, and is unique in its mapping.
	Fields []Node
	Body   string
}

// ParseFrontMatter splits a text whose lines end in LF.
func ParseFrontMatter(source string) (Document, error) {
	lines := strings.Split(source, "\n")
	open := 0
	for open < len(lines)-1 && strings.TrimSpace(lines[open]) == "" {
		open++
	}
	if strings.TrimSpace(lines[open]) != "---" {
		return Document{Body: source}, misplaced(lines, open)
	}
	size := 0
	for end := open + 1; end < len(lines); end++ {
		if strings.Contains(lines[end], "\x1b") {
			return Document{}, text.Errorf(end+1, "this line has a terminal's escape code: remove it")
		}
		if !isFence(lines[end]) {
			size += len(lines[end]) + 1
			continue
		}
		if size > maxFrontMatterSize {
			return Document{}, text.Errorf(open+1, "the front matter is over %d KiB: move the long text into the body", maxFrontMatterSize>>10)
		}
		// Blank lines stand in for those above the keys, so that every line keeps its number.
		fields, err := parseFields(strings.Repeat("\n", open+1) + quoteProse(plainSpaces(lines[open+1:end])))
		if err == nil && len(fields) == 0 {
			err = misplaced(lines, end+1)
		}
		if err != nil {
			return Document{}, err
		}
		return Document{Fields: fields, Body: strings.Join(lines[end+1:], "\n")}, nil
	}
	return Document{}, text.Errorf(open+1, "the front matter has no end: close it with a line of ---")
}

func parseFields(source string) (fields []Node, err error) {
	documents, err := ParseYAML(source, Limits{Entries: maxFrontMatterEntries})
	if err != nil {
		return nil, err
	}
	for _, root := range documents {
		if root.Kind != Mapping || fields != nil {
			return nil, text.Errorf(root.Line, "this is not a key of the front matter: %s", YAMLHint)
		}
		if err := normalizeKeys(root); err != nil {
			return nil, err
		}
		fields = root.Children
	}
	return fields, nil
}

// normalizeKeys respells the keys below a node in place, and refuses one that stands twice.
func normalizeKeys(n Node) error {
	lines := map[string]int{}
	for i, child := range n.Children {
		key := strings.ToLower(strings.ReplaceAll(child.Key, "-", "_"))
		if first, twice := lines[key]; twice && n.Kind == Mapping {
			return text.Errorf(child.Line, "%.80q is also set on line %d: remove one", child.Key, first)
		}
		lines[key], n.Children[i].Key = child.Line, key
		if err := normalizeKeys(child); err != nil {
			return err
		}
	}
	return nil
}

var usualKey = regexp.MustCompile(`^(name|description|tools|mode|model|context):(\s|$)`)

// misplaced finds front matter that lost its first fence or has a title above
// it. Taken for a body, its limits would be dropped unseen.
func misplaced(lines []string, body int) error {
	const reach = 5
	for i := body; i < min(body+reach, len(lines)); i++ {
		if usualKey.MatchString(lines[i]) && slices.ContainsFunc(lines[i:], isFence) {
			return text.Errorf(i+1, "this key is outside the front matter: start the file with one line of ---, then the keys, then another")
		}
	}
	return nil
}

// isFence is false for an indented line, which may be part of a block scalar.
func isFence(line string) bool { return strings.TrimRight(line, " \t") == "---" }
