package ingest

import (
	"errors"
	"strings"

	"github.com/spool-runtime/spool/events/text/tree"
)

// maxTokens bounds the nesting of a manifest in YAML.
const maxTokens = 2000

// parseTree reads JSON, which may have comments and final commas, or else YAML.
func parseTree(source string, isJSON bool) (tree.Node, error) {
	if root, err := tree.ParseJSON(source); err == nil || isJSON {
		return root, err
	}
	// A no-break space after a key comes with text copied from a web page, and cannot be seen.
	documents, err := tree.ParseYAML(strings.ReplaceAll(source, ":\u00a0", ": "), tree.Limits{Tokens: maxTokens})
	switch {
	case len(documents) == 0:
		return tree.Node{}, err
	case len(documents) > 1:
		return tree.Node{}, errors.New("it has several documents: give each source a file")
	}
	return documents[0], nil
}

// shape is what a value in a manifest is, in the words of an error.
type shape string

const (
	nothing shape = ""
	str     shape = "text"
	mapping shape = "a mapping"
)

func shapeOf(n tree.Node) shape {
	switch {
	case n.Kind == tree.Null:
		return nothing
	case n.IsString:
		return str
	case n.Kind == tree.Mapping:
		return mapping
	case n.Kind == tree.List:
		return "a list"
	case n.Kind == tree.Scalar:
		return "a number or a truth value"
	}
	return "an alias or a tagged value"
}
