package mcp

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/spool-runtime/spool/events"
)

const (
	maxSchemaSize  = 64 << 10
	maxSchemaDepth = 32
)

// object is a schema as the SDK decodes it.
type object = map[string]any

var (
	validArgument = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)
	jsonTypes     = []any{"string", "number", "integer", "boolean", "array", "object", "null"}
)

// portable rewrites an input schema into one that model providers accept, since a
// single bad one fails every request. It may allow more than the server does, which checks for itself.
func portable(input any) (events.JSON, error) {
	text, _ := json.Marshal(input) // it came from JSON
	if len(text) > maxSchemaSize {
		return "", fmt.Errorf("its schema is over %d KiB", maxSchemaSize>>10)
	}
	var root object // a copy, as the SDK may cache its own
	if json.Unmarshal(text, &root) != nil || root["type"] != nil && root["type"] != "object" {
		return "", errors.New("its schema does not describe an object")
	}
	if root == nil {
		root = object{}
	}
	flatten(root)
	for _, name := range slices.Sorted(maps.Keys(root["properties"].(object))) {
		if !validArgument.MatchString(name) {
			return "", fmt.Errorf("the name of its argument %.64q is not 1 to 64 letters, digits, '_', '.' or '-'", name)
		}
	}
	t := schemaNormalizer{root: root}
	t.schema(root, 0)
	if t.tooDeep {
		return "", fmt.Errorf("its schema is nested over %d deep", maxSchemaDepth)
	}
	text, _ = json.Marshal(root)
	if err := json.Unmarshal(text, new(jsonschema.Schema)); err != nil {
		return "", fmt.Errorf("its schema is not valid: %w", err)
	}
	return events.JSON(text), nil
}

// flatten makes the root a plain object, with the properties of all that it refers to or combines.
func flatten(root object) {
	properties, _ := root["properties"].(object)
	if properties == nil {
		properties = object{}
	}
	required, _ := root["required"].([]any)
	merge := func(value any, binding bool) {
		part, _ := value.(object)
		if target := resolve(root, part["$ref"]); target != nil {
			part = target
		}
		more, _ := part["properties"].(object)
		for name, property := range more {
			if properties[name] == nil {
				properties[name] = property
			} else if fmt.Sprint(properties[name]) != fmt.Sprint(property) && !binding {
				properties[name] = object{"anyOf": append(choices(properties[name]), property)}
			}
		}
		if names, _ := part["required"].([]any); binding {
			required = append(required, names...)
		}
	}
	merge(object{"$ref": root["$ref"]}, true)
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		parts, _ := root[keyword].([]any)
		for _, part := range parts {
			merge(part, keyword == "allOf")
		}
	}
	for _, keyword := range []string{"$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const"} {
		delete(root, keyword)
	}
	root["type"], root["properties"], root["required"] = "object", properties, required
}

// choices returns the schemas of which schema is the union.
func choices(schema any) []any {
	if s, _ := schema.(object); len(s) == 1 {
		if list, ok := s["anyOf"].([]any); ok {
			return slices.Clip(list)
		}
	}
	return []any{schema}
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// resolve returns what a reference within the schema leads to, or nil.
func resolve(root object, reference any) object {
	pointer, _ := reference.(string)
	steps := strings.Split(pointer, "/")
	if steps[0] != "#" {
		return nil
	}
	for _, step := range steps[1:] {
		root, _ = root[pointerEscapes.Replace(step)].(object)
	}
	return root
}
