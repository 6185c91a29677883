package ingest

import (
	"errors"
	"fmt"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/tailscale/hujson"
)

// maxTokens bounds a manifest's nesting, since the YAML parser's memory is quadratic in that.
const maxTokens = 2000

// shape is what a value in a manifest is, in the words of an error.
type shape string

const (
	nothing shape = ""
	str     shape = "text"
	mapping shape = "a mapping"
	list    shape = "a list"
	literal shape = "a number or a truth value"
	opaque  shape = "an alias or a tagged value"
)

// node is a value of JSON or of YAML.
type node struct {
	shape   shape
	text    string
	members []member
}

type member struct {
	name string
	node
}

// parseTree reads JSON, which may have comments and final commas, or else YAML.
func parseTree(source string, isJSON bool) (node, error) {
	// A comment needs its line end, even on the last line.
	value, err := hujson.Parse([]byte(source + "\n"))
	if err == nil {
		return fromJSON(value.Value), nil
	} else if isJSON {
		return node{}, fmt.Errorf("it is not valid JSON (%.200s): correct it", strings.TrimPrefix(err.Error(), "hujson: "))
	}
	// A no-break space after a key comes with text copied from a web page, and cannot be seen.
	tokens := lexer.Tokenize(strings.ReplaceAll(source, ":\u00a0", ": "))
	if len(tokens) > maxTokens {
		return node{}, fmt.Errorf("it has over %d keys, values and marks: shorten it", maxTokens)
	}
	tree, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		err = fmt.Errorf("line %d: %s", syntax.GetToken().Position.Line, syntax.GetMessage())
	}
	if err != nil {
		return node{}, fmt.Errorf("it is not valid YAML (%.200s): indent with spaces, and put quotes around a value with * or other special characters", strings.Join(strings.Fields(err.Error()), " "))
	}
	var root node
	for _, doc := range tree.Docs {
		if next := fromYAML(doc.Body); root.shape == nothing {
			root = next
		} else if next.shape != nothing {
			return node{}, errors.New("it has several documents: give each source a file")
		}
	}
	return root, nil
}

func fromJSON(value hujson.ValueTrimmed) node {
	switch v := value.(type) {
	case *hujson.Object:
		n := node{shape: mapping}
		for _, m := range v.Members {
			n.members = append(n.members, member{fromJSON(m.Name.Value).text, fromJSON(m.Value.Value)})
		}
		return n
	case hujson.Literal:
		switch v.Kind() {
		case 'n':
			return node{}
		case '"':
			return node{shape: str, text: v.String()}
		default:
			return node{shape: literal}
		}
	default:
		return node{shape: list}
	}
}

func fromYAML(value ast.Node) node {
	switch v := value.(type) {
	case nil, *ast.NullNode, *ast.CommentGroupNode, *ast.DirectiveNode:
		return node{}
	case *ast.AnchorNode:
		return fromYAML(v.Value)
	case *ast.StringNode:
		return node{shape: str, text: v.Value}
	case *ast.LiteralNode:
		return node{shape: str, text: v.Value.Value}
	case *ast.MappingNode:
		n := node{shape: mapping}
		for _, pair := range v.Values {
			n.members = append(n.members, member{pair.Key.GetToken().Value, fromYAML(pair.Value)})
		}
		return n
	case *ast.SequenceNode:
		return node{shape: list}
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.InfinityNode, *ast.NanNode:
		return node{shape: literal}
	default:
		return node{shape: opaque}
	}
}
