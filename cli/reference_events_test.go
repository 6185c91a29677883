package cli

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// eventSource is what the source of package events declares. Its maps are by Go name.
type eventSource struct {
	types     map[string]*ast.TypeSpec
	docs      map[string]string
	constants map[string]eventConstant
	// choices has the constants of each type, in the order of the source.
	choices map[string][]eventConstant
	// payloads has, for each struct of an event, the constant that its method Type returns.
	payloads map[string]string
	// values has the types that fields have referred to so far.
	values []string
}

// eventConstant is a string constant. group is the comment of its block.
type eventConstant struct{ name, value, doc, group string }

func eventsPage(t *testing.T, dir string) string {
	src := readEventSource(t, dir)
	p := newPage("Event types", "the types and comments of package events")
	p.block("This page has the `data` of each type of event. [The stored format](format.md) describes what is around it, and how it is stored.\n" +
		"Fields marked `?` are left out when they are empty or zero.")
	names := slices.SortedFunc(maps.Keys(src.payloads), func(a, b string) int { return strings.Compare(src.shown(a), src.shown(b)) })
	var index []string
	for _, name := range names {
		index = append(index, src.link(name))
	}
	p.block(strings.Join(index, ",\n"))

	p.block("## Types")
	for _, name := range names {
		src.describe(p, name)
	}
	// The settings have a page of their own, which leaves the parts of these to this one.
	src.values = append(src.values, "Agent", "Hook", "Profile", "ProviderHost", "Search")
	entries := map[string]string{}
	for i := 0; i < len(src.values); i++ {
		if name := src.values[i]; entries[name] == "" {
			var entry page
			src.describe(&entry, name)
			entries[name] = entry.String()
		}
	}
	p.block("## Values")
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		p.WriteString(entries[name])
	}
	return p.String()
}

func readEventSource(t *testing.T, dir string) *eventSource {
	src := &eventSource{
		types: map[string]*ast.TypeSpec{}, docs: map[string]string{}, constants: map[string]eventConstant{},
		choices: map[string][]eventConstant{}, payloads: map[string]string{},
	}
	names, _ := filepath.Glob(filepath.Join(dir, "*.go")) // the pattern is valid
	for _, name := range names {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		for _, decl := range file.Decls {
			switch decl := decl.(type) {
			case *ast.FuncDecl:
				src.readMethod(decl)
			case *ast.GenDecl:
				src.readDeclaration(decl)
			}
		}
	}
	for _, eventType := range src.choices["Type"] {
		if !slices.Contains(slices.Collect(maps.Values(src.payloads)), eventType.name) {
			t.Errorf("no method Type is just `return %s`, so the page would lack that event", eventType.name)
		}
	}
	return src
}

func (src *eventSource) readMethod(decl *ast.FuncDecl) {
	if decl.Recv == nil || decl.Name.Name != "Type" {
		return
	}
	if returned, ok := decl.Body.List[0].(*ast.ReturnStmt); ok {
		if constant, ok := returned.Results[0].(*ast.Ident); ok {
			src.payloads[types.ExprString(decl.Recv.List[0].Type)] = constant.Name
		}
	}
}

func (src *eventSource) readDeclaration(decl *ast.GenDecl) {
	for _, spec := range decl.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			src.types[spec.Name.Name], src.docs[spec.Name.Name] = spec, cmp.Or(spec.Doc.Text(), decl.Doc.Text())
		case *ast.ValueSpec:
			if decl.Tok != token.CONST || len(spec.Values) != 1 {
				continue
			}
			value, err := strconv.Unquote(types.ExprString(spec.Values[0]))
			if err != nil {
				continue
			}
			c := eventConstant{name: spec.Names[0].Name, value: value, doc: cmp.Or(spec.Doc.Text(), spec.Comment.Text()), group: decl.Doc.Text()}
			if !decl.Lparen.IsValid() {
				c.doc, c.group = c.group, ""
			}
			src.constants[c.name] = c
			if spec.Type != nil && value != "" {
				of := types.ExprString(spec.Type)
				src.choices[of] = append(src.choices[of], c)
			}
		}
	}
}

// shown returns the name that the page has for a type.
func (src *eventSource) shown(name string) string {
	return cmp.Or(src.constants[src.payloads[name]].value, name)
}

func (src *eventSource) link(name string) string {
	if src.payloads[name] == "" {
		src.values = append(src.values, name)
	}
	anchor := strings.ToLower(strings.ReplaceAll(src.shown(name), ".", ""))
	return fmt.Sprintf("[%s](#%s)", code(src.shown(name)), anchor)
}

// storedField is a field of a struct as JSON has it.
type storedField struct {
	*ast.Field
	goName, name string
	optional     bool
}

func (src *eventSource) fields(name string) (fields []storedField) {
	switch t := src.types[name].Type.(type) {
	case *ast.Ident:
		if src.types[t.Name] != nil {
			return src.fields(t.Name)
		}
	case *ast.StructType:
		for _, field := range t.Fields.List {
			if field.Tag == nil {
				continue
			}
			key, options, _ := strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), ",")
			if key != "-" {
				fields = append(fields, storedField{field, field.Names[0].Name, key, strings.Contains(options, "omit")})
			}
		}
	}
	return fields
}

func (src *eventSource) describe(p *page, name string) {
	fields := src.fields(name)
	p.block("### " + code(src.shown(name)))
	// In a type's comment, a word that starts a sentence is English, even if a field has that name.
	named := slices.DeleteFunc(slices.Clone(fields), func(field storedField) bool {
		return strings.Contains(strings.ReplaceAll(src.docs[name], "\n", " "), ". "+field.goName+" ")
	})
	p.block(src.prose(strings.Replace(src.docs[name], name, code(src.shown(name)), 1), named))

	var rows [][]string
	for i, field := range fields {
		key := code(field.name)
		if field.optional {
			key += "?"
		}
		meaning := src.prose(cmp.Or(field.Doc.Text(), field.Comment.Text()), fields)
		// One comment may also explain the fields after it.
		for _, other := range fields[:i] {
			if meaning == "" && slices.Contains(goName.FindAllString(other.Doc.Text(), -1), field.goName) {
				meaning = "See " + code(other.name) + "."
			}
		}
		rows = append(rows, []string{key, src.typeOf(field.Type), meaning})
	}
	p.table("Field | Type | Meaning", rows)
	src.listChoices(p, src.choices[name])
}

// listChoices adds a list for each block of constants.
func (src *eventSource) listChoices(p *page, choices []eventConstant) {
	var lines []string
	for i, c := range choices {
		line, doc := "- "+code(c.value), strings.ReplaceAll(src.prose(c.doc, nil), "\n", " ")
		switch {
		case strings.HasPrefix(c.doc, c.name):
			line = "- " + doc
		case doc != "":
			line += ": " + doc
		}
		lines = append(lines, line)
		if i == len(choices)-1 || choices[i+1].group != c.group {
			// The first sentence on a type's only block repeats the type's own comment.
			title := c.group
			if len(lines) == len(choices) {
				_, title, _ = strings.Cut(title, ". ")
			}
			p.block(src.prose(title, nil))
			p.block(strings.Join(lines, "\n"))
			lines = nil
		}
	}
}

// plainTypes are those whose JSON does not follow from their declaration.
var plainTypes = map[string]string{
	"Settings": "[settings](settings.md)", "JSON": "JSON", "Hash": "hash", "Instant": "time", "time.Duration": "nanoseconds",
	"Text": "string", "Names": "names with commas", "ModelRef": "`PROVIDER/NAME`", "string": "string", "bool": "boolean",
}

func (src *eventSource) typeOf(expr ast.Expr) string {
	name := types.ExprString(expr)
	if plain := plainTypes[name]; plain != "" {
		return plain
	}
	switch expr := expr.(type) {
	case *ast.StarExpr:
		return src.typeOf(expr.X)
	case *ast.ArrayType:
		return "list of " + src.typeOf(expr.Elt)
	}
	switch spec := src.types[name]; {
	case spec == nil && (strings.Contains(name, "int") || strings.HasPrefix(name, "float")):
		return "number"
	case spec == nil:
		return code(name)
	case len(src.fields(name)) > 0 || len(src.choices[name]) > 1:
		return src.link(name)
	default:
		return src.typeOf(spec.Type)
	}
}

// goName matches a doc link, and a word that may be a Go name. It keeps whole the quoted texts and the phrases that only look like one.
var goName = regexp.MustCompile("`[^`]*`|JSON Schema|" + `\[[A-Z][\w.]*\]|\b[A-Z]\w*`)

// prose turns the Go names in a comment into those of JSON. siblings are the fields that it may name.
func (src *eventSource) prose(comment string, siblings []storedField) string {
	return goName.ReplaceAllStringFunc(literal(strings.TrimSpace(comment)), func(word string) string {
		name := strings.Trim(word, "[]")
		isLink, fields := name != word, siblings
		if owner, member, ok := strings.Cut(name, "."); ok && src.types[owner] != nil {
			name, fields = member, src.fields(owner)
		}
		for _, field := range fields {
			if field.goName == name {
				return code(field.name)
			}
		}
		switch c, isConstant := src.constants[name]; {
		case isConstant && (isLink || siblings == nil):
			return code(c.value)
		case !isLink:
			return word
		case plainTypes[name] == "" && src.types[name] != nil && (src.payloads[name] != "" || len(src.fields(name)) > 0):
			return src.link(name)
		default:
			return code(strings.Trim(word, "[]"))
		}
	})
}
