package guardfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// ParseJSON reads an object, which may have comments and final commas. A blank text is an empty one.
// No error quotes the text, since such files can hold credentials.
func (s Source) ParseJSON(text string) (Node, error) {
	if strings.TrimSpace(text) == "" {
		return Node{Kind: Mapping}, nil
	}
	value, err := hujson.Parse([]byte(text + "\n")) // a comment must end in one
	if err != nil {
		line := 1
		_, _ = fmt.Sscanf(err.Error(), "hujson: line %d", &line) // the parser gives its position only as text
		return Node{}, s.errorAt(line, "this is not valid JSON, so the rules and hooks in the file cannot be read: correct it")
	}
	var lineEnds []int
	for i := range len(text) {
		if text[i] == '\n' {
			lineEnds = append(lineEnds, i)
		}
	}
	root := fromJSON(value, lineEnds)
	if root.Kind != Mapping {
		return Node{}, s.errorAt(root.Line, "the file must hold one JSON object: put its keys between { and }")
	}
	return root, nil
}

func fromJSON(value hujson.Value, lineEnds []int) Node {
	before, _ := slices.BinarySearch(lineEnds, value.StartOffset)
	n := Node{Line: before + 1}
	switch v := value.Value.(type) {
	case *hujson.Object:
		n.Kind = Mapping
		for _, member := range v.Members {
			field := fromJSON(member.Value, lineEnds)
			field.Key = fromJSON(member.Name, lineEnds).Text
			n.Children = append(n.Children, field)
		}
	case *hujson.Array:
		n.Kind = List
		for _, item := range v.Elements {
			n.Children = append(n.Children, fromJSON(item, lineEnds))
		}
	case hujson.Literal:
		if v.Kind() != 'n' {
			n.Kind, n.Text = Scalar, strings.TrimSpace(v.String())
		}
	}
	return n
}
