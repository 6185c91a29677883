package prompt

import (
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/text"
	"github.com/spool-runtime/spool/events/text/tree"
)

// document is a persona, a skill or an agent definition, as it is on disk.
type document struct {
	file   location
	fields []tree.Node
	body   string
}

func readDocument(file location) (document, error) {
	content, err := readText(file)
	if err != nil {
		return document{}, err
	}
	parts, err := tree.ParseFrontMatter(content)
	if err != nil {
		return document{}, events.Invalidf("%s", text.InFile(file.String(), err))
	}
	return document{file: file, fields: parts.Fields, body: trimBlankLines(parts.Body)}, nil
}

// text returns a field's scalar, which is empty if the key has no value.
func (d document) text(field tree.Node) (string, error) {
	if field.Kind != tree.Scalar && field.Kind != tree.Null {
		return "", d.file.errorAt(field.Line, field.Key+" needs one plain value, not a list, a mapping or an alias: put it in quotes")
	}
	return field.Text, nil
}

// field returns the top-level field with a key, which is empty if there is none.
func (d document) field(key string) tree.Node {
	for _, field := range d.fields {
		if field.Key == key {
			return field
		}
	}
	return tree.Node{}
}

// ignored words the warning about a field that has no effect.
func (d document) ignored(line int, fault, step string) error {
	return d.file.errorAt(line, fault+", so it is ignored: "+step)
}
