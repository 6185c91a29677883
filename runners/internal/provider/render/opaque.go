package render

import (
	"encoding/json"

	"github.com/spool-runtime/spool/events"
)

// Opaque is the stored form of [events.Block.Opaque]. Clients write it and
// renderers read it, so its member names are part of the log's format.
type Opaque struct {
	// Signature and Redacted belong to Anthropic's two kinds of thinking block.
	Signature string `json:"signature,omitempty"`
	Redacted  string `json:"redacted,omitempty"`

	// Field is the member of a Chat message in which the thinking arrived.
	Field ReasoningField `json:"field,omitempty"`
	// ReasoningDetails is OpenRouter's signed reasoning, and ExtraContent is
	// Gemini's signature on a call or a message.
	ReasoningDetails json.RawMessage `json:"reasoning_details,omitempty"`
	ExtraContent     json.RawMessage `json:"extra_content,omitempty"`

	// ID, Phase, Summary and EncryptedContent come from a Responses item.
	ID               string          `json:"id,omitempty"`
	Phase            string          `json:"phase,omitempty"`
	Summary          json.RawMessage `json:"summary,omitempty"`
	EncryptedContent string          `json:"encrypted_content,omitempty"`
}

// ReasoningField is a name under which Chat servers send plain thinking.
type ReasoningField string

// The names in use.
const (
	FieldReasoningContent ReasoningField = "reasoning_content"
	FieldReasoning        ReasoningField = "reasoning"
)

// opaque is an [Opaque] as a renderer needs it: each member is still JSON, and
// is empty if it is absent.
type opaque struct {
	signature, redacted                   events.JSON
	field, reasoningDetails, extraContent events.JSON
	id, phase, summary, encryptedContent  events.JSON
}

// readOpaque takes anything but a JSON object for an empty one.
func readOpaque(stored events.JSON) opaque {
	var o opaque
	ok := eachMember(stored, func(name string, value events.JSON) {
		switch name {
		case "signature":
			o.signature = value
		case "redacted":
			o.redacted = value
		case "field":
			o.field = value
		case "reasoning_details":
			o.reasoningDetails = value
		case "extra_content":
			o.extraContent = value
		case "id":
			o.id = value
		case "phase":
			o.phase = value
		case "summary":
			o.summary = value
		case "encrypted_content":
			o.encryptedContent = value
		}
	})
	if !ok {
		return opaque{}
	}
	return o
}

// unbound returns the part of a stored [Opaque] that holds in any conversation. That covers
// thinking in plain text, which DeepSeek and Kimi need back beside calls.
func unbound(stored events.JSON) events.JSON {
	switch o := readOpaque(stored); {
	case o.field != "":
		return `{"field":` + o.field + "}"
	case o.phase != "":
		return `{"phase":` + o.phase + "}"
	default:
		return ""
	}
}
