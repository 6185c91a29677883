package merge

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"github.com/tailscale/hujson"
)

// YAML opens a file of one YAML document. No content is an empty mapping.
func YAML(content []byte) (*File, error) {
	return open(content, func(text string) (editor, error) {
		y := &yamlFile{}
		if text != "" {
			y.lines = strings.Split(strings.TrimSuffix(text, "\n"), "\n")
		}
		return y, y.parse()
	})
}

// yamlFile finds places with the syntax tree, and edits the lines there. To print the tree would reformat the rest.
type yamlFile struct {
	lines []string
	// body is nil if the file has no keys.
	body *ast.MappingNode
}

func (y *yamlFile) text() string {
	if len(y.lines) == 0 {
		return ""
	}
	return strings.Join(y.lines, "\n") + "\n"
}

func (y *yamlFile) parse() error {
	tokens := lexer.Tokenize(strings.ReplaceAll(y.text(), "\r\n", "\n"))
	if tooDeep(tokens) {
		return errTooDeep
	}
	tree, err := parser.Parse(tokens, 0)
	if err != nil {
		line := 1
		if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
			line = syntax.GetToken().Position.Line
		}
		return fmt.Errorf("line %d: the YAML is not valid: look there for a tab, a no-break space, an open quote or a key that comes twice", line)
	}
	y.body = nil
	for _, doc := range tree.Docs {
		switch body := doc.Body.(type) {
		case nil, *ast.NullNode, *ast.CommentGroupNode, *ast.DirectiveNode:
		case *ast.MappingNode:
			if y.body != nil {
				return errors.New("it has several documents: join them into one")
			}
			y.body = body
		default:
			return fmt.Errorf("line %d: this is not a setting: write one `key: value` on each line", body.GetToken().Position.Line)
		}
	}
	return nil
}

// tooDeep counts open brackets, and the dashes and colons of one line, which nest without indentation.
func tooDeep(tokens token.Tokens) bool {
	depth, inLine, line := 0, 0, 0
	for _, t := range tokens {
		if t.Position.Line != line {
			inLine, line = 0, t.Position.Line
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			depth++
		case token.SequenceEndType, token.MappingEndType:
			depth--
		case token.SequenceEntryType, token.MappingKeyType, token.MappingValueType:
			if depth == 0 {
				inLine++
			}
		}
		if depth+inLine > maxDepth {
			return true
		}
	}
	return false
}

func (y *yamlFile) data() (map[string]any, error) {
	if y.body == nil {
		return map[string]any{}, nil
	}
	return content(y.body).(map[string]any), nil
}

// opaque is a node that is compared by its text. No alias is expanded.
type opaque string

// anchor is not edited, as its aliases would change too.
type anchor struct {
	name    string
	content any
}

func content(node ast.Node) any {
	switch n := node.(type) {
	case nil, *ast.NullNode:
		return nil
	case *ast.MappingNode:
		object := map[string]any{}
		for _, pair := range n.Values {
			object[pair.Key.GetToken().Value] = content(pair.Value)
		}
		return object
	case *ast.SequenceNode:
		list := []any{}
		for _, item := range n.Values {
			list = append(list, content(item))
		}
		return list
	case *ast.StringNode:
		return n.Value
	case *ast.LiteralNode:
		return n.Value.Value
	case *ast.BoolNode:
		return n.Value
	case *ast.IntegerNode, *ast.FloatNode:
		var number float64
		if json.Unmarshal([]byte(n.GetToken().Value), &number) == nil {
			return number
		}
	case *ast.AnchorNode:
		return anchor{n.Name.String(), content(n.Value)}
	}
	return opaque(node.String())
}

// walk returns the pairs along a path, as far as it goes.
func (y *yamlFile) walk(path []string) (pairs []*ast.MappingValueNode) {
	for m := y.body; m != nil && len(pairs) < len(path); {
		i := slices.IndexFunc(m.Values, func(p *ast.MappingValueNode) bool { return p.Key.GetToken().Value == path[len(pairs)] })
		if i < 0 {
			break
		}
		pairs = append(pairs, m.Values[i])
		m, _ = m.Values[i].Value.(*ast.MappingNode)
	}
	return pairs
}

// inFlow reports whether the last pair of a path stands in braces.
func (y *yamlFile) inFlow(pairs []*ast.MappingValueNode) bool {
	if len(pairs) == 1 {
		return y.body.IsFlowStyle
	}
	return pairs[len(pairs)-2].Value.(*ast.MappingNode).IsFlowStyle
}

func lineOf(t *token.Token) int { return t.Position.Line - 1 }

func blanks(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

// end returns the line after the last of the key or the item that starts on a line.
func (y *yamlFile) end(first int) int {
	end, indent := first+1, blanks(y.lines[first])
	isItem := func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line)+" ", "- ") }
	for i := end; i < len(y.lines); i++ {
		switch line := y.lines[i]; {
		case strings.TrimSpace(line) == "":
		case blanks(line) > indent, blanks(line) == indent && isItem(line) && !isItem(y.lines[first]):
			end = i + 1
		case !strings.HasPrefix(strings.TrimSpace(line), "#"):
			return end
		}
	}
	return end
}

// emptyValue is a key with nothing, null or empty brackets after it, and perhaps a comment.
var emptyValue = regexp.MustCompile(`^(.*?:)(?:\s+(?:~|null|Null|NULL|\{\s*\}|\[\s*\]))?(\s+#.*|\s*)$`)

func (y *yamlFile) add(s Setting) error {
	pairs := y.walk(s.Path)
	value := s.nested(len(pairs))
	var node ast.Node = y.body
	if len(pairs) > 0 {
		key := lineOf(pairs[len(pairs)-1].Key.GetToken())
		node = pairs[len(pairs)-1].Value
		if parts := emptyValue.FindStringSubmatch(y.lines[key]); parts != nil && canonical(content(node)) == nil && !y.inFlow(pairs) {
			if lines := BlockYAML(value); value[0] == '{' || value[0] == '[' {
				y.lines[key] = parts[1] + parts[2]
				return y.insert(key+1, blanks(y.lines[key])+2, lines)
			}
			y.lines[key] = parts[1] + " " + string(value) + parts[2]
			return y.parse()
		}
	} else if y.body == nil {
		return y.insert(len(y.lines), 0, BlockYAML(value))
	}
	var last int
	switch n := node.(type) {
	case *ast.MappingNode:
		// A key beside << would replace the whole of one that is merged in.
		if slices.ContainsFunc(n.Values, func(p *ast.MappingValueNode) bool { return p.Key.IsMergeKey() }) {
			return errLayout
		}
		if n.IsFlowStyle {
			return y.addToFlow(n.End, value)
		}
		last = lineOf(n.Values[len(n.Values)-1].Key.GetToken())
	case *ast.SequenceNode:
		if n.IsFlowStyle {
			return y.addToFlow(n.End, value)
		}
		last = lineOf(n.Entries[len(n.Entries)-1].Start)
	default:
		return errLayout
	}
	return y.insert(y.end(last), blanks(y.lines[last]), BlockYAML(value))
}

func (y *yamlFile) insert(at, indent int, lines []string) error {
	y.lines = slices.Insert(y.lines, at, indented(lines, strings.Repeat(" ", indent))...)
	return y.parse()
}

// addToFlow puts the members of value before a closing bracket.
func (y *yamlFile) addToFlow(closing *token.Token, value json.RawMessage) error {
	// Columns are off after some escapes, so the bracket is found by counting those like it before it on its line.
	line, at := y.lines[lineOf(closing)], -1
	count, previous := 1, (*token.Token)(nil)
	for t := closing.Prev; t != nil; t = t.Prev {
		if previous == nil && t.Type != token.CommentType {
			previous = t
		}
		if lineOf(t) == lineOf(closing) {
			count += strings.Count(t.Value, closing.Value)
		}
	}
	for range count {
		next := strings.Index(line[at+1:], closing.Value)
		if next < 0 {
			return errLayout
		}
		at += 1 + next
	}
	members := flow(value)
	if previous.Type != token.CollectEntryType && previous.Type != token.SequenceStartType && previous.Type != token.MappingStartType {
		members = ", " + members
	}
	y.lines[lineOf(closing)] = line[:at] + members + line[at:]
	return y.parse()
}

// flow returns the members of an object or a list on one line, without the outer brackets.
func flow(value json.RawMessage) string {
	v, _ := hujson.Parse(value) // it is valid
	for each := range v.All() {
		if o, ok := each.Value.(*hujson.Object); ok {
			for i := range o.Members {
				o.Members[i].Value.BeforeExtra = hujson.Extra(" ")
			}
		}
	}
	text := v.String()
	return text[1 : len(text)-1]
}

func (y *yamlFile) remove(s Setting) error {
	pairs := y.walk(s.Path)
	pair := pairs[len(pairs)-1]
	first, inFlow, members := lineOf(pair.Key.GetToken()), y.inFlow(pairs), s.nested(len(s.Path)-1)
	if list, ok := pair.Value.(*ast.SequenceNode); ok && s.Item {
		i := slices.IndexFunc(list.Values, func(item ast.Node) bool { return reflect.DeepEqual(content(item), s.decoded()) })
		first, inFlow, members = lineOf(list.Values[i].GetToken()), list.IsFlowStyle, s.nested(len(s.Path))
	}
	if inFlow {
		for _, written := range []string{", " + flow(members), flow(members) + ", ", flow(members)} {
			if before, after, found := strings.Cut(y.lines[first], written); found {
				y.lines[first] = before + after
				break
			}
		}
		return y.parse()
	}
	if err := y.cut(first, y.end(first)); err != nil {
		return err
	}
	// A key that is left with null would override the runtime's default.
	pairs, empty := y.walk(s.Path), " {}"
	if s.Item {
		empty = " []"
	}
	if len(pairs) > 0 && content(pairs[len(pairs)-1].Value) == nil {
		key := lineOf(pairs[len(pairs)-1].Key.GetToken())
		y.lines[key] = emptyValue.ReplaceAllString(y.lines[key], "${1}"+empty+"${2}")
	}
	return y.parse()
}

// cut removes lines, but for their comments.
func (y *yamlFile) cut(from, to int) error {
	var comments []string
	for _, t := range lexer.Tokenize(y.text()) {
		if t.Type == token.CommentType && from <= lineOf(t) && lineOf(t) < to {
			comments = append(comments, strings.Repeat(" ", blanks(y.lines[from]))+"#"+strings.TrimRight(t.Value, "\r\n"))
		}
	}
	y.lines = slices.Replace(y.lines, from, to, comments...)
	return y.parse()
}

var (
	plainKey = regexp.MustCompile(`^[A-Za-z][\w-]*$`)
	keyword  = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null)$`)
)

// BlockYAML returns a JSON value as lines of YAML. Every string value keeps its quotes, so that none can be taken for anything else.
func BlockYAML(value json.RawMessage) []string {
	v, _ := hujson.Parse(value) // it is valid
	lines, _ := block(v)
	return lines
}

func block(v hujson.Value) (lines []string, scalar bool) {
	switch c := v.Value.(type) {
	case *hujson.Object:
		for _, m := range c.Members {
			key := m.Name.Value.(hujson.Literal).String()
			if !plainKey.MatchString(key) || keyword.MatchString(key) {
				key = Quote(key)
			}
			if inner, scalar := block(m.Value); scalar {
				lines = append(lines, key+": "+inner[0])
			} else {
				lines = append(append(lines, key+":"), indented(inner, "  ")...)
			}
		}
	case *hujson.Array:
		for _, item := range c.Elements {
			inner, _ := block(item)
			lines = append(append(lines, "- "+inner[0]), indented(inner[1:], "  ")...)
		}
	}
	if lines == nil {
		return []string{v.String()}, true
	}
	return lines, false
}

func indented(lines []string, indent string) []string {
	for i := range lines {
		lines[i] = indent + lines[i]
	}
	return lines
}
