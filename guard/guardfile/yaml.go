package guardfile

import (
	"errors"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"

	"github.com/spool-runtime/spool/events"
)

// A no-break space after a key comes with text copied from a web page, and cannot be seen.
var plainYAML = strings.NewReplacer("\r\n", "\n", "\r", "\n", ":\u00a0", ": ", "-\u00a0", "- ")

// YAMLMappings returns the mapping of each document in a file of settings.
func (s Source) YAMLMappings(text string) (mappings []*ast.MappingNode, err error) {
	const form = "write one `key: value` on each line"
	tokens := lexer.Tokenize(plainYAML.Replace(text))
	if err := s.checkShape(tokens); err != nil {
		return nil, err
	}
	tree, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		if strings.Contains(syntax.GetMessage(), "\t") {
			return nil, s.errorAt(syntax.GetToken().Position.Line, "YAML allows no tab here: indent with spaces")
		}
		return nil, s.errorAt(syntax.GetToken().Position.Line, "%s: %s", syntax.GetMessage(), form)
	} else if err != nil {
		return nil, events.Invalidf("%s is not YAML (%v): %s", s.File, err, form)
	}
	for _, doc := range tree.Docs {
		switch body := doc.Body.(type) {
		case nil, *ast.NullNode, *ast.CommentGroupNode, *ast.DirectiveNode:
		case *ast.MappingNode:
			mappings = append(mappings, body)
		default:
			return nil, s.errorAt(body.GetToken().Position.Line, "this is not a setting: %s", form)
		}
	}
	return mappings, nil
}

// ParseYAML reads a file of settings as one mapping.
func (s Source) ParseYAML(text string) (Node, error) {
	mappings, err := s.YAMLMappings(text)
	root := Node{Kind: Mapping, Line: 1}
	for _, mapping := range mappings {
		root.Children = append(root.Children, FromYAML(mapping).Children...)
	}
	return root, err
}

// FromYAML returns a value of a file that [Source.YAMLMappings] has read.
func FromYAML(value ast.Node) Node {
	n := Node{Line: value.GetToken().Position.Line}
	switch v := value.(type) {
	case *ast.NullNode:
	case *ast.AnchorNode:
		return FromYAML(v.Value)
	case *ast.LiteralNode:
		n.Kind, n.Text = Scalar, strings.TrimSpace(v.Value.Value)
	case *ast.StringNode, *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.InfinityNode, *ast.NanNode:
		n.Kind, n.Text = Scalar, strings.TrimSpace(v.GetToken().Value)
	case *ast.SequenceNode:
		n.Kind = List
		for _, item := range v.Values {
			n.Children = append(n.Children, FromYAML(item))
		}
	case *ast.MappingNode:
		n.Kind = Mapping
		for _, pair := range v.Values {
			field, key := FromYAML(pair.Value), pair.Key.GetToken()
			field.Key, field.Line = key.Value, key.Position.Line
			n.Children = append(n.Children, field)
		}
	default:
		n.Kind = Opaque
	}
	return n
}
