package agentexport

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spool-runtime/spool/runners/internal/agentexport/merge"
)

// These give values in JSON, or nil for one that is empty, which leaves its key out.

func jsonString(s string) json.RawMessage {
	if s == "" {
		return nil
	}
	return json.RawMessage(merge.Quote(s))
}

func number[N int | int64](n N) json.RawMessage {
	if n <= 0 {
		return nil
	}
	return strconv.AppendInt(nil, int64(n), 10)
}

func list(items []string) json.RawMessage {
	if len(items) == 0 {
		return nil
	}
	return fullList(items)
}

// fullList is [] if there are no items.
func fullList(items []string) json.RawMessage {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = merge.Quote(item)
	}
	return json.RawMessage("[" + strings.Join(quoted, ",") + "]")
}

func pairs(values map[string]string) json.RawMessage {
	var o merge.Object
	for _, key := range slices.Sorted(maps.Keys(values)) {
		o = append(o, merge.Field{Key: key, Value: json.RawMessage(merge.Quote(values[key]))})
	}
	return o.JSON()
}

func field(key string, value json.RawMessage) merge.Field { return merge.Field{Key: key, Value: value} }

func object(fields ...merge.Field) json.RawMessage { return merge.Object(fields).JSON() }

func paragraphs(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}

// frontMatter escapes three hyphens, which some readers take for the end even inside a string.
func frontMatter(fields merge.Object) []string {
	value := fields.JSON()
	if value == nil {
		return nil
	}
	lines := merge.BlockYAML(value)
	for i, line := range lines {
		lines[i] = strings.ReplaceAll(line, "---", `-\u002d\u002d`)
	}
	return lines
}

// document adds a Markdown file. It always has fences, so that none in the body can open a front matter.
func (p *plan) document(path string, fields merge.Object, body string) {
	lines := slices.Concat([]string{"---"}, frontMatter(fields), []string{"---"})
	if body != "" {
		lines = append(lines, body)
	}
	p.files = append(p.files, file{path: path, data: []byte(strings.Join(lines, "\n") + "\n")})
}
