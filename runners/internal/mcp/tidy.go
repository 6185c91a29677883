package mcp

import (
	"slices"
)

// schemaNormalizer brings the parts of a schema to JSON Schema 2020-12, without the forms that some providers reject.
type schemaNormalizer struct {
	root    object
	tooDeep bool
}

// schema returns value as an object, changed in place if it was one.
func (t *schemaNormalizer) schema(value any, depth int) object {
	s, _ := value.(object)
	if depth > maxSchemaDepth {
		t.tooDeep = true
		return s
	}
	if len(s) == 0 { // true, false or {}
		return object{"description": "Any JSON value."}
	}
	delete(s, "$schema")
	delete(s, "$id")
	if resolve(t.root, s["$ref"]) == nil {
		delete(s, "$ref")
	}
	tidyType(s)
	tidyRequired(s)
	tidyBound(s, "exclusiveMinimum", "minimum")
	tidyBound(s, "exclusiveMaximum", "maximum")
	if tuple, ok := s["items"].([]any); ok { // draft 7
		s["items"] = object{"anyOf": tuple}
	}
	if s["items"] != nil || s["type"] == "array" {
		s["items"] = t.schema(s["items"], depth+1)
	}
	if s["type"] == "object" && s["properties"] == nil {
		s["properties"] = object{}
	}
	if more, _ := s["additionalProperties"].(object); len(more) > 0 {
		t.schema(more, depth+1)
	}
	for _, keyword := range []string{"properties", "patternProperties", "$defs", "definitions"} {
		members, _ := s[keyword].(object)
		for name, member := range members {
			members[name] = t.schema(member, depth+1)
		}
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf", "prefixItems"} {
		parts, _ := s[keyword].([]any)
		if len(parts) == 0 {
			delete(s, keyword)
		}
		for i, part := range parts {
			parts[i] = t.schema(part, depth+1)
		}
	}
	return s
}

// tidyType leaves one known type or none. A list becomes a union.
func tidyType(s object) {
	types, ok := s["type"].([]any)
	if !ok {
		types = []any{s["type"]}
	}
	types = slices.DeleteFunc(types, func(name any) bool { return !slices.Contains(jsonTypes, name) })
	delete(s, "type")
	switch {
	case len(types) == 1:
		s["type"] = types[0]
	case len(types) > 1 && s["anyOf"] == nil:
		for i, name := range types {
			types[i] = object{"type": name}
		}
		s["anyOf"] = types
	}
}

// tidyRequired leaves a list of distinct names or nothing. Draft 3 had a boolean there.
func tidyRequired(s object) {
	listed, _ := s["required"].([]any)
	var names []any
	for _, name := range listed {
		if _, ok := name.(string); ok && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	s["required"] = names
	if names == nil {
		delete(s, "required")
	}
}

// tidyBound turns draft 4's boolean into the number that it qualifies.
func tidyBound(s object, exclusive, inclusive string) {
	if on, ok := s[exclusive].(bool); ok {
		delete(s, exclusive)
		if on && s[inclusive] != nil {
			s[exclusive] = s[inclusive]
			delete(s, inclusive)
		}
	}
}
