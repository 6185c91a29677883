package frontmatter

import (
	"errors"
	"fmt"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// maxEntries bounds the tokens that can open a level, and so the depth. It is
// checked before parsing, because the parser's memory is quadratic in the depth.
const maxEntries = 1000

const syntaxHint = "write one `key: value` on each line, and put quotes around a value with special characters"

// reader turns YAML into fields.
type reader struct {
	// skipped is the number of lines in the file before the YAML.
	skipped int
}

func (r reader) line(at *token.Token) int {
	if at == nil {
		return r.skipped
	}
	return r.skipped + at.Position.Line
}

func (r reader) read(text string) ([]Field, error) {
	tokens := lexer.Tokenize(text)
	if err := r.bound(tokens); err != nil {
		return nil, err
	}
	tree, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		line, reason := r.skipped, err.Error()
		if syntax, ok := errors.AsType[yaml.Error](err); ok {
			line, reason = r.line(syntax.GetToken()), syntax.GetMessage()
		}
		if strings.Contains(reason, "\t") {
			return nil, &Error{line, "YAML does not allow a tab here: indent with spaces"}
		}
		return nil, &Error{line, fmt.Sprintf("%.200s: %s", strings.Join(strings.Fields(reason), " "), syntaxHint)}
	}
	var fields []Field
	for _, doc := range tree.Docs {
		value, err := r.value(doc.Body)
		switch {
		case err != nil:
			return nil, err
		case value.Kind == Mapping && fields == nil:
			fields = value.Fields
		case value.Kind != Null:
			return nil, &Error{r.line(doc.Body.GetToken()), "this is not a key of the front matter: " + syntaxHint}
		}
	}
	return fields, nil
}

func (r reader) bound(tokens token.Tokens) error {
	entries := 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType, token.SequenceEntryType, token.CollectEntryType,
			token.MappingKeyType, token.MappingValueType, token.AnchorType, token.TagType:
			entries++
		}
		if entries > maxEntries {
			return &Error{r.line(t), fmt.Sprintf("the front matter has over %d keys, items and levels: simplify it", maxEntries)}
		}
	}
	return nil
}

func (r reader) value(node ast.Node) (Value, error) {
	switch n := node.(type) {
	case nil, *ast.NullNode, *ast.CommentGroupNode:
		return Value{}, nil
	case *ast.AnchorNode:
		return r.value(n.Value)
	case *ast.LiteralNode:
		return Value{Kind: Scalar, Text: strings.TrimSpace(n.Value.Value)}, nil
	case *ast.StringNode, *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.InfinityNode, *ast.NanNode:
		return Value{Kind: Scalar, Text: strings.TrimSpace(n.GetToken().Value)}, nil
	case *ast.SequenceNode:
		return r.list(n)
	case *ast.MappingNode:
		return r.mapping(n)
	default:
		return Value{Kind: Opaque}, nil
	}
}

func (r reader) list(node *ast.SequenceNode) (Value, error) {
	list := Value{Kind: List}
	for _, child := range node.Values {
		item, err := r.value(child)
		if err != nil {
			return Value{}, err
		}
		list.Items = append(list.Items, Field{Line: r.line(child.GetToken()), Value: item})
	}
	return list, nil
}

func (r reader) mapping(node *ast.MappingNode) (Value, error) {
	mapping := Value{Kind: Mapping}
	lines := map[string]int{}
	for _, pair := range node.Values {
		at := pair.Key.GetToken()
		key, line := strings.ToLower(strings.ReplaceAll(at.Value, "-", "_")), r.line(at)
		if first, twice := lines[key]; twice {
			return Value{}, &Error{line, fmt.Sprintf("%.80q is also set on line %d: remove one", at.Value, first)}
		}
		lines[key] = line
		value, err := r.value(pair.Value)
		if err != nil {
			return Value{}, err
		}
		mapping.Fields = append(mapping.Fields, Field{Key: key, Line: line, Value: value})
	}
	return mapping, nil
}
