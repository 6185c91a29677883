package tree

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/spool-runtime/spool/events/text"
)

// ParseJSON reads a value of JSON, which may have comments and final commas.
// No error quotes the source, since such files can hold credentials.
func ParseJSON(source string) (Node, error) {
	value, err := hujson.Parse([]byte(source + "\n")) // a comment must end in a line feed
	if err != nil {
		return Node{}, jsonError(source, err)
	}
	var lineEnds []int
	for i := range len(source) {
		if source[i] == '\n' {
			lineEnds = append(lineEnds, i)
		}
	}
	return fromJSON(value, lineEnds), nil
}

func jsonError(source string, err error) error {
	line, column := 1, 1
	_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column) // the parser gives its position only as text
	if last := 1 + strings.Count(strings.TrimRight(source, " \t\r\n"), "\n"); line > last {
		return text.Errorf(last, "the JSON ends too soon: look for a quote or a bracket that is not closed")
	}
	return text.Errorf(line, "the JSON is not valid at column %d: check the commas, brackets, double quotes and backslashes there", column)
}

func fromJSON(value hujson.Value, lineEnds []int) Node {
	before, _ := slices.BinarySearch(lineEnds, value.StartOffset)
	n := Node{Line: before + 1}
	switch v := value.Value.(type) {
	case *hujson.Object:
		n.Kind = Mapping
		for _, member := range v.Members {
			field, key := fromJSON(member.Value, lineEnds), fromJSON(member.Name, lineEnds)
			field.Key, field.Line = key.Exact, key.Line
			n.Children = append(n.Children, field)
		}
	case *hujson.Array:
		n.Kind = List
		for _, item := range v.Elements {
			n.Children = append(n.Children, fromJSON(item, lineEnds))
		}
	case hujson.Literal:
		if v.Kind() != 'n' {
			n.setScalar(v.String(), v.Kind() == '"')
		}
	}
	return n
}
