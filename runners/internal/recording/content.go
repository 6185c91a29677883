package recording

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// content is what a message or result holds: a string, or a list of parts in
// OpenAI's or Anthropic's form. Any other value is kept as its JSON text.
type content []part

// part is one element of content.
type part struct {
	Type     string       `json:"type"`
	Text     stringOrJSON `json:"text"`
	Refusal  stringOrJSON `json:"refusal"`
	Thinking stringOrJSON `json:"thinking"`

	// A tool_use part.
	ID    stringOrJSON `json:"id"`
	Name  stringOrJSON `json:"name"`
	Input stringOrJSON `json:"input"`

	// A tool_result part.
	ToolUseID stringOrJSON    `json:"tool_use_id"`
	Content   json.RawMessage `json:"content"`
	IsError   bool            `json:"is_error"`

	// raw is the whole part, if it has no Text.
	raw json.RawMessage
}

type partKind int

const (
	partUnknown partKind = iota
	partText
	partThinking
	partImage
	partFile
	partCall
	partResult
)

func (p part) kind() partKind {
	switch p.Type {
	case "text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal":
		return partText
	case "thinking", "redacted_thinking":
		return partThinking
	case "image", "image_url", "input_image", "output_image", "computer_screenshot":
		return partImage
	case "document", "file", "input_file", "audio", "input_audio", "output_audio":
		return partFile
	case "tool_use":
		return partCall
	case "tool_result":
		return partResult
	}
	return partUnknown
}

func plain(text stringOrJSON) content { return content{{Type: "text", Text: text}} }

func (c *content) UnmarshalJSON(raw []byte) error {
	var elements []json.RawMessage
	switch raw[0] {
	case 'n':
		return nil
	case '[':
		elements = optional[[]json.RawMessage](raw)
	case '{':
		elements = []json.RawMessage{slices.Clone(raw)}
	default:
		*c = plain(optional[stringOrJSON](raw))
		return nil
	}
	parts := make(content, len(elements))
	for i, element := range elements {
		parts[i] = optional[part](element)
		if parts[i].Text == "" {
			parts[i].raw = element
		}
	}
	// A tool may return a list or an object of its own, which has no parts.
	if len(parts) > 0 && !slices.ContainsFunc(parts, part.isRecognized) {
		parts = plain(stringOrJSON(raw))
	}
	*c = parts
	return nil
}

// isRecognized tells a part from a tool's own data that happens to have a type,
// such as {"type": "file", "name": "a.go"} in a listing.
func (p part) isRecognized() bool {
	switch p.kind() {
	case partUnknown:
		return false
	case partText:
		return p.Type != "text" || p.Text != "" || p.hasKey("text")
	case partImage, partFile:
		return p.hasKey(p.Type, "source", "data", "image_url", "image_urls", "file_id", "file_data", "file_url")
	}
	return true
}

func (p part) hasKey(keys ...string) bool {
	o := optional[outline](p.raw)
	return slices.ContainsFunc(keys, func(key string) bool { return o[key].first != 0 })
}

// The stand-ins for what is not text.
const (
	imagePlaceholder = "[image]"
	filePlaceholder  = "[file]"
)

func (p part) text(b *builder) string {
	switch p.kind() {
	case partText:
		return string(cmp.Or(p.Text, p.Refusal))
	case partImage:
		b.repairs[attachment]++
		return imagePlaceholder
	case partFile:
		b.repairs[attachment]++
		return filePlaceholder
	}
	return string(cmp.Or(p.Text, p.Thinking, optional[stringOrJSON](p.raw)))
}

// text joins the parts, one on each line.
func (c content) text(b *builder) events.Text {
	var texts []string
	for _, p := range c {
		if text := p.text(b); text != "" {
			texts = append(texts, text)
		}
	}
	return events.Text(strings.Join(texts, "\n"))
}

// readAsReply adds the parts to the current reply.
func (c content) readAsReply(b *builder) {
	for _, p := range c {
		switch p.kind() {
		case partThinking:
			b.think(events.Text(p.Thinking))
		case partCall:
			b.call(p.ID, p.Name, p.Input)
		default:
			b.say(events.Text(p.text(b)))
		}
	}
}

// readAsUser reads a user message, which in Anthropic's form also carries results.
func (c content) readAsUser(b *builder) {
	var said content
	for _, p := range c {
		if p.kind() == partResult {
			b.result(p.ToolUseID, optional[content](p.Content).text(b), outcomeOf(p.IsError))
		} else {
			said = append(said, p)
		}
	}
	b.input(said.text(b))
}

func outcomeOf(failed bool) events.Outcome {
	if failed {
		return events.OutcomeError
	}
	return events.OutcomeOK
}
