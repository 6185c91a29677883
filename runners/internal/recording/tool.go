package recording

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/internal/plainjson"
)

const anyObject events.JSON = `{"type":"object"}`

// toolDefinition is a tool in the form of Responses, Anthropic Messages or, with
// its fields under Function, Chat Completions.
type toolDefinition struct {
	Function    *toolDefinition `json:"function"`
	Name        string          `json:"name"`
	Description stringOrJSON    `json:"description"`
	Parameters  stringOrJSON    `json:"parameters"`
	InputSchema stringOrJSON    `json:"input_schema"`
}

// define adds a list of tool definitions. One with no name is a provider's own
// tool, which has nothing to define.
func (b *builder) define(list json.RawMessage) {
	for _, def := range optional[[]toolDefinition](list) {
		if def.Function != nil {
			def = *def.Function
		}
		if def.Name == "" {
			continue
		}
		schema := events.JSON(cmp.Or(def.Parameters, def.InputSchema))
		if !strings.HasPrefix(string(schema), "{") || !json.Valid([]byte(schema)) {
			schema = anyObject
		}
		b.checkSize("a tool definition", max(len(def.Description), len(schema)))
		b.tools = append(b.tools, events.ToolSpec{Name: def.Name, Description: events.Text(def.Description), Schema: schema})
	}
}

// toolsOf returns each tool that is defined or called, once.
func toolsOf(defined []events.ToolSpec, turns []Turn) []events.ToolSpec {
	var tools []events.ToolSpec
	seen := map[string]bool{}
	add := func(spec events.ToolSpec) {
		if !seen[spec.Name] {
			seen[spec.Name] = true
			spec.Effect = events.EffectRead
			tools = append(tools, spec)
		}
	}
	for _, spec := range defined {
		add(spec)
	}
	for _, turn := range turns {
		for _, call := range turn.Reply.Blocks.Calls() {
			add(events.ToolSpec{Name: call.Tool, Schema: anyObject})
		}
	}
	return tools
}

// oneArgument returns the arguments of a call whose only input is a text.
func oneArgument(name string, text stringOrJSON) stringOrJSON {
	return stringOrJSON(plainjson.Of(map[string]stringOrJSON{name: text}))
}
