package recording

import (
	"encoding/json"
	"slices"
)

// envelope is an object around a list of messages, items or events: the body of
// an API request or response, or a row of a data set.
type envelope struct {
	Model        stringOrJSON    `json:"model"`
	System       content         `json:"system"`
	Instructions content         `json:"instructions"`
	Tools        json.RawMessage `json:"tools"`
	Functions    json.RawMessage `json:"functions"`
	Metadata     json.RawMessage `json:"metadata"`
	Usage        json.RawMessage `json:"usage"`

	Messages json.RawMessage `json:"messages"`
	Input    json.RawMessage `json:"input"`
	Output   json.RawMessage `json:"output"`
	History  json.RawMessage `json:"history"`
	Events   json.RawMessage `json:"events"`
}

func readEnvelope(b *builder, v value) error {
	e, err := decode[envelope](v)
	if err != nil {
		return err
	}
	e.readSettings(b)
	var items []value
	switch {
	case isList(e.Messages):
		items = listOf("messages", e.Messages)
	case isList(e.History):
		items = listOf("history", e.History)
	case isList(e.Events):
		items = listOf("events", e.Events)
	default:
		items = slices.Concat(e.inputItems(b), listOf("output", e.Output))
	}
	if len(items) == 0 {
		return errNoReply
	}
	if err := readList(b, items); err != nil {
		return err
	}
	countTotal(b, e.Usage)
	return nil
}

func (e envelope) readSettings(b *builder) {
	b.nameModel(e.Model)
	b.system(e.System.text(b))
	b.system(e.Instructions.text(b))
	// Data sets often store the list of tools as a string of JSON.
	b.define(json.RawMessage(optional[stringOrJSON](e.Tools)))
	b.define(e.Functions)
}

// inputItems returns the items of the input. An input that is a string is the
// prompt, and is read at once.
func (e envelope) inputItems(b *builder) []value {
	if !isList(e.Input) {
		optional[content](e.Input).readAsUser(b)
	}
	return listOf("input", e.Input)
}

// listOf returns the elements of the list under a key, and none if it is not a list.
func listOf(key string, raw json.RawMessage) []value {
	return numbered(key+" item", optional[[]json.RawMessage](raw))
}
