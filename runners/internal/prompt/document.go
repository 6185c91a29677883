package prompt

import (
	"errors"

	"github.com/spool-runtime/spool/runners/internal/prompt/frontmatter"
)

// document is a persona, a skill or an agent definition, as it is on disk.
type document struct {
	file   location
	fields []frontmatter.Field
	body   string
}

func readDocument(file location) (document, error) {
	text, err := readText(file)
	if err != nil {
		return document{}, err
	}
	parts, err := frontmatter.Parse(text)
	return document{file: file, fields: parts.Fields, body: trimBlankLines(parts.Body)}, inFile(file, err)
}

// inFile gives an error of the parser its file.
func inFile(file location, err error) error {
	if fault, ok := errors.AsType[*frontmatter.Error](err); ok {
		return file.errorAt(fault.Line, fault.Message)
	}
	return err
}

// items returns those of a list, each under the list's key. Any other value is a list of one, or of none if it is empty.
func items(field frontmatter.Field) []frontmatter.Field {
	all := field.Items
	if field.Kind != frontmatter.List {
		all = []frontmatter.Field{field}
	}
	var found []frontmatter.Field
	for _, item := range all {
		if item.Key = field.Key; item.Kind != frontmatter.Null {
			found = append(found, item)
		}
	}
	return found
}

// text returns a field's scalar, which is empty if the key has no value.
func (d document) text(field frontmatter.Field) (string, error) {
	if field.Kind != frontmatter.Scalar && field.Kind != frontmatter.Null {
		return "", d.file.errorAt(field.Line, field.Key+" needs one plain value, not a list, a mapping or an alias: put it in quotes")
	}
	return field.Text, nil
}

// field returns the top-level field with a key, which is empty if there is none.
func (d document) field(key string) frontmatter.Field {
	for _, field := range d.fields {
		if field.Key == key {
			return field
		}
	}
	return frontmatter.Field{}
}

// ignored words the warning about a field that has no effect.
func (d document) ignored(line int, fault, step string) error {
	return d.file.errorAt(line, fault+", so it is ignored: "+step)
}
