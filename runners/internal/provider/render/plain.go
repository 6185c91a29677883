package render

import (
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/model"
)

// PlainHead returns the first line of a [PlainV1] body, with its newline: all
// of the request but its messages.
func PlainHead(req model.Request) []byte {
	req.Messages = nil
	return newWriter(sizeOf(req)).plainHead(req).buf
}

// PlainLine returns a message's line in a [PlainV1] body, with its newline. It
// depends on no other message, so a body's digest can grow with the transcript.
func PlainLine(m projections.Message) []byte {
	return newWriter(sizeOfMessage(&m)).plainLine(&m).buf
}

// plainBody repairs nothing, since a model with no wire format is given the
// transcript as it is.
func plainBody(req model.Request) []byte {
	w := newWriter(sizeOf(req)).plainHead(req)
	for i := range req.Messages {
		w.plainLine(&req.Messages[i])
	}
	return w.buf
}

func (w *writer) plainHead(req model.Request) *writer {
	w.put(`{"model":`).quote(string(req.Model))
	if req.MaxTokens > 0 {
		w.put(`,"max_tokens":`).number(req.MaxTokens)
	}
	w.plainText("system", req.System).plainText("dynamic", req.Dynamic).plainText("memory", req.Memory)
	if len(req.Tools) > 0 {
		w.put(`,"tools":[`)
		for _, t := range req.Tools {
			w.item(`{"name":`).quote(t.Name).plainText("description", t.Description).plainJSON("schema", t.Schema).put("}")
		}
		w.put("]")
	}
	return w.put("}\n")
}

func (w *writer) plainLine(m *projections.Message) *writer {
	w.put(`{"role":`).quote(string(m.Role)).plainText("content", m.Content)
	if len(m.Parts) > 0 {
		w.put(`,"parts":[`)
		for _, p := range m.Parts {
			w.item(`{"media_type":`).quote(string(p.MediaType)).plainText("name", p.Name).put(`,"blob":`).quote(p.Blob.String()).put("}")
		}
		w.put("]")
	}
	if len(m.Blocks) > 0 {
		w.put(`,"blocks":[`)
		for _, b := range m.Blocks {
			w.item(`{"kind":`).quote(string(b.Kind)).plainText("text", b.Text)
			w.plainText("id", events.Text(b.ID)).plainText("tool", events.Text(b.Tool))
			w.plainJSON("arguments", b.Arguments).plainJSON("opaque", b.Opaque).put("}")
		}
		w.put("]")
	}
	return w.plainText("call_id", events.Text(m.CallID)).plainText("outcome", events.Text(m.Outcome)).put("}\n")
}

// plainText appends a string to the open object, unless it is empty.
func (w *writer) plainText(name string, t events.Text) *writer {
	if t == "" {
		return w
	}
	return w.put(`,"`).put(name).put(`":`).text(t)
}

// oneLine is safe on valid JSON, which has line breaks only between tokens.
var oneLine = strings.NewReplacer("\n", " ", "\r", " ")

// plainJSON appends an object as itself, and anything else as a string.
func (w *writer) plainJSON(name string, v events.JSON) *writer {
	if !eachMember(v, nil) {
		return w.plainText(name, events.Text(v))
	}
	return w.member(name, events.JSON(oneLine.Replace(string(v))))
}
