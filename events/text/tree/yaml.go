package tree

import (
	"errors"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"

	"github.com/spool-runtime/spool/events/text"
)

// YAMLHint is the next step for a text that is not a mapping of YAML.
const YAMLHint = "write one `key: value` on each line, and put quotes around a value with special characters"

// ParseYAML returns the documents that are not empty, in a text whose lines end in LF. A key may stand twice in a mapping.
func ParseYAML(source string, limits Limits) (documents []Node, err error) {
	tokens := lexer.Tokenize(source)
	if err := limits.check(tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, yamlError(err)
	}
	for _, doc := range file.Docs {
		if root := fromYAML(doc.Body); root.Kind != Null {
			documents = append(documents, root)
		}
	}
	return documents, nil
}

// yamlError leaves out the parser's excerpt of the source, which can hold credentials.
func yamlError(err error) error {
	line, reason := 1, err.Error()
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		reason = syntax.GetMessage()
		if at := syntax.GetToken(); at != nil {
			line = at.Position.Line
		}
	}
	if strings.Contains(reason, "\t") {
		return text.Errorf(line, "YAML allows no tab here: indent with spaces")
	}
	return text.Errorf(line, "this is not valid YAML (%.200s): %s", strings.Join(strings.Fields(reason), " "), YAMLHint)
}

func fromYAML(value ast.Node) Node {
	if value == nil || value.GetToken() == nil {
		return Node{}
	}
	n := Node{Line: value.GetToken().Position.Line}
	switch v := value.(type) {
	case *ast.NullNode, *ast.CommentGroupNode, *ast.DirectiveNode:
	case *ast.AnchorNode:
		return fromYAML(v.Value)
	case *ast.LiteralNode:
		n.setScalar(v.Value.Value, true)
	case *ast.StringNode:
		n.setScalar(v.Value, true)
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.InfinityNode, *ast.NanNode:
		n.setScalar(v.GetToken().Value, false)
	case *ast.SequenceNode:
		n.Kind = List
		for _, item := range v.Values {
			n.Children = append(n.Children, fromYAML(item))
		}
	case *ast.MappingNode:
		n.Kind = Mapping
		for _, pair := range v.Values {
			field, key := fromYAML(pair.Value), pair.Key.GetToken()
			field.Key, field.Line = key.Value, key.Position.Line
			n.Children = append(n.Children, field)
		}
	default:
		n.Kind = Opaque
	}
	return n
}
