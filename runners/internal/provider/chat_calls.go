package provider

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// chatCall is a piece of a call. Any of its members may be absent or empty.
type chatCall struct {
	Index    *int   `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string    `json:"name"`
		Arguments arguments `json:"arguments"`
	} `json:"function"`
	ExtraContent json.RawMessage `json:"extra_content"`
}

// chatCalls puts pieces together. The index is meant to say which call a piece
// belongs to, but servers leave it out or give every call the same one.
type chatCalls struct {
	*draft
	all []*openCall
}

type openCall struct {
	*part
	index *int
	// Some servers send all the arguments so far in each piece. While every piece has started with
	// the one before, body is the latest, and repeated has the lengths of the others.
	repeated []int
	// deltas says that a piece has shown the server to send only what is new.
	deltas bool
}

// extend adds a piece of the arguments.
func (c *openCall) extend(piece string) {
	switch {
	case piece == "":
	case len(c.body) > 0 && piece == string(c.body) && json.Valid(c.body): // the whole, once more
	case !c.deltas && len(piece) >= len(c.body) && piece[:len(c.body)] == string(c.body):
		c.repeated = append(c.repeated, len(c.body))
		c.body = append(c.body, piece[len(c.body):]...)
	default:
		c.asDeltas()
		c.body = append(c.body, piece...)
	}
}

// asDeltas puts the pieces so far one after the other. Nested objects can start alike: {"a": and then {"a":1}}.
func (c *openCall) asDeltas() {
	var joined []byte
	for _, n := range c.repeated {
		if len(joined) <= events.MaxTextSize { // the reply is then refused
			joined = append(joined, c.body[:n]...)
		}
	}
	if joined != nil {
		c.body = append(joined, c.body...)
	}
	c.repeated, c.deltas = nil, true
}

// finish chooses the reading of the pieces that gives JSON.
func (c *openCall) finish() {
	latest := c.body
	if json.Valid(latest) {
		return
	}
	c.asDeltas()
	if !json.Valid(c.body) {
		c.body = latest
	}
}

func (c *chatCalls) merge(piece chatCall) {
	call := c.find(piece)
	if call == nil {
		call = &openCall{part: c.add(events.BlockCall), index: piece.Index}
		c.all = append(c.all, call)
	}
	c.fill(&call.id, piece.ID)
	c.fill(&call.tool, piece.Function.Name)
	before := len(call.body)
	call.extend(string(piece.Function.Arguments))
	c.size += len(call.body) - before
	if present(piece.ExtraContent) {
		c.size += len(piece.ExtraContent) - len(call.opaque.ExtraContent)
		call.opaque.ExtraContent = piece.ExtraContent
	}
}

// find returns the call that a piece continues, or nil if it starts one.
func (c *chatCalls) find(piece chatCall) *openCall {
	var newest *openCall
	for _, call := range slices.Backward(c.all) {
		if piece.Index != nil && call.index != nil && *piece.Index != *call.index {
			continue
		}
		if piece.ID != "" && piece.ID == call.id {
			return call
		}
		if newest == nil {
			newest = call
		}
	}
	if newest == nil || startsAfter(piece, newest) {
		return nil
	}
	return newest
}

// startsAfter reports whether a piece that does not have a call's id starts another call.
func startsAfter(piece chatCall, call *openCall) bool {
	name := piece.Function.Name
	switch {
	case name == "":
		// Some servers put a new id on every piece, so an id alone starts a
		// call only once the one before it is complete.
		return piece.ID != "" && call.id != "" && piece.Function.Arguments != "" && json.Valid(call.body)
	case piece.ID != "" && call.id != "", call.tool != "" && name != call.tool:
		return true
	}
	// Others repeat the name on every piece, or the whole call under its index.
	arguments := string(piece.Function.Arguments)
	again := piece.Index != nil && arguments == string(call.body)
	return strings.HasPrefix(arguments, "{") && json.Valid(call.body) && !again
}
