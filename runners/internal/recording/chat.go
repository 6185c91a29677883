package recording

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// chatMessage is a message of OpenAI's Chat Completions API, with the fields
// that compatible servers add. Several other formats embed it.
type chatMessage struct {
	Role    string       `json:"role"`
	Content content      `json:"content"`
	Refusal stringOrJSON `json:"refusal"`

	ReasoningContent content `json:"reasoning_content"`
	Reasoning        content `json:"reasoning"`
	ThinkingBlocks   content `json:"thinking_blocks"`

	ToolCalls []toolCall `json:"tool_calls"`
	// FunctionCall is the single call of the API's first version, which has no id.
	FunctionCall *function    `json:"function_call"`
	ToolCallID   stringOrJSON `json:"tool_call_id"`
	IsError      bool         `json:"is_error"`

	Model stringOrJSON    `json:"model"`
	Usage json.RawMessage `json:"usage"`
}

// toolCall is a call. Some writers put the function's fields beside the id.
type toolCall struct {
	ID stringOrJSON `json:"id"`
	function
	Function function `json:"function"`
	Custom   *struct {
		Name  stringOrJSON `json:"name"`
		Input stringOrJSON `json:"input"`
	} `json:"custom"`
}

type function struct {
	Name      stringOrJSON `json:"name"`
	Arguments stringOrJSON `json:"arguments"`
}

func (c toolCall) read(b *builder) {
	if c.Custom != nil {
		b.repairs[freeFormInput]++
		b.call(c.ID, c.Custom.Name, oneArgument("input", c.Custom.Input))
		return
	}
	f := cmp.Or(c.Function, c.function)
	b.call(c.ID, f.Name, f.Arguments)
}

func (m chatMessage) role() string { return strings.ToLower(strings.TrimSpace(m.Role)) }

func (m chatMessage) read(b *builder) {
	switch m.role() {
	case "system", "developer":
		b.system(m.Content.text(b))
	case "user":
		m.Content.readAsUser(b)
	case "assistant":
		b.reply()
		m.readAsReply(b)
	case "tool", "function":
		b.result(m.ToolCallID, m.Content.text(b), outcomeOf(m.IsError))
	default:
		if text := m.Content.text(b); isBlank(text) {
			b.repairs[foreignItem]++
		} else {
			b.otherRole(text)
		}
	}
}

// readAsReply adds the message to the current reply.
func (m chatMessage) readAsReply(b *builder) {
	b.nameModel(m.Model)
	b.count(usageOf(m.Usage))
	// Gateways write the same thinking under more than one of these names.
	if slices.ContainsFunc(m.ThinkingBlocks, func(p part) bool { return p.Thinking != "" }) {
		m.ThinkingBlocks.readAsReply(b)
	} else {
		b.think(cmp.Or(m.ReasoningContent.text(b), m.Reasoning.text(b)))
	}
	m.Content.readAsReply(b)
	b.say(events.Text(m.Refusal))
	for _, call := range m.ToolCalls {
		call.read(b)
	}
	if f := m.FunctionCall; f != nil && len(m.ToolCalls) == 0 {
		b.call("", f.Name, f.Arguments)
	}
}

// completion is the body of a Chat Completions response.
type completion struct {
	ID      stringOrJSON    `json:"id"`
	Model   stringOrJSON    `json:"model"`
	Usage   json.RawMessage `json:"usage"`
	Choices []struct {
		Message chatMessage `json:"message"`
	} `json:"choices"`
}

// readAsReply adds the first choice, which must exist, to the current reply.
func (c completion) readAsReply(b *builder) {
	b.nameModel(c.Model)
	b.count(usageOf(c.Usage))
	c.Choices[0].Message.readAsReply(b)
}
