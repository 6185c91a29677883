package scripted

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// anthropicExchange has the members of a Messages request that Spool may send.
// Source, unless a rule names another: MessageCreateParams in Anthropic's SDK, 1.25.
type anthropicExchange struct {
	Model     string
	Stream    bool
	MaxTokens int `json:"max_tokens"`
	Thinking  struct {
		Type, Display string
		Budget        int `json:"budget_tokens"`
	}
	OutputConfig struct{ Effort string } `json:"output_config"`
	Tools        []struct {
		Name, Description string
		Schema            schema `json:"input_schema"`
	}
	System   []anthropicBlock
	Messages []struct {
		Role    string
		Content []anthropicBlock
	}

	binding     binding
	breakpoints int
	callIDs     map[string]bool
}

type anthropicBlock struct {
	Type, Text, Thinking, Signature string
	ID, Name                        string
	Content                         content
	Source                          *base64Source
	Input                           object
	ToolUseID                       string                 `json:"tool_use_id"`
	IsError                         bool                   `json:"is_error"`
	CacheControl                    *struct{ Type string } `json:"cache_control"`
}

// maxBreakpoints is from Anthropic's docs, "Prompt caching".
const maxBreakpoints = 4

func (a *anthropicExchange) read(req *Request) error {
	if err := decode(req.Body, a); err != nil {
		return err
	}
	if req.HTTP.Header.Get("Anthropic-Version") == "" {
		return errors.New("anthropic-version: header is required")
	}
	req.Model, a.binding, a.callIDs = a.Model, newBinding(), map[string]bool{}
	a.binding.extend(a.Tools)
	for _, tool := range a.Tools {
		if err := tool.Schema.check(tool.Name); err != nil {
			return err
		}
		req.Tools = append(req.Tools, tool.Name)
	}
	if err := a.readMessage(req, "system", a.System); err != nil {
		return fmt.Errorf("system.%w", err)
	}
	for i, m := range a.Messages {
		if len(m.Content) == 0 || m.Role != "user" && m.Role != "assistant" {
			return fmt.Errorf("messages.%d: a message needs content, and the role user or assistant", i)
		}
		if err := a.readMessage(req, m.Role, m.Content); err != nil {
			return fmt.Errorf("messages.%d.content.%w", i, err)
		}
	}
	switch n := len(a.Messages); {
	case n == 0 || a.Messages[n-1].Role != "user": // Source: Anthropic's migration guides, on prefill.
		return errors.New("the conversation must end with a user message")
	case a.breakpoints > maxBreakpoints:
		return fmt.Errorf("a maximum of %d blocks with cache_control may be provided", maxBreakpoints)
	}
	return cmp.Or(a.checkParameters(), checkAnthropicFiles(req))
}

func (a *anthropicExchange) checkParameters() error {
	// Source for these two: Anthropic's docs, "Effort" and "Extended thinking".
	takesBudgetOnly := strings.Contains(a.Model, "claude-haiku-4") || strings.Contains(a.Model, "claude-sonnet-4-5")
	switch thinking := a.Thinking; {
	case takesBudgetOnly && a.OutputConfig.Effort != "":
		return errors.New("this model does not support the effort parameter")
	case takesBudgetOnly && thinking.Type == "adaptive", currentClaude.MatchString(a.Model) && thinking.Type == "enabled":
		return fmt.Errorf("thinking.type: %s is not supported for this model", thinking.Type)
	case a.Model == "" || a.MaxTokens < 1:
		return errors.New("model and max_tokens are required")
	case thinking.Type == "enabled" && (thinking.Budget < 1024 || thinking.Budget >= a.MaxTokens):
		return errors.New("thinking.budget_tokens must be at least 1024, and less than max_tokens")
	}
	return cmp.Or(checkOutputLimit(a.Model, a.MaxTokens),
		checkChoice("thinking.type", a.Thinking.Type, "adaptive", "enabled"),
		checkChoice("thinking.display", a.Thinking.Display, "summarized", "omitted"),
		checkChoice("output_config.effort", a.OutputConfig.Effort, "low", "medium", "high", "xhigh", "max"))
}

func (a *anthropicExchange) readMessage(req *Request, role string, blocks []anthropicBlock) error {
	reply := Message{Role: role}
	for i, block := range blocks {
		if err := a.checkBlock(role, block, i == len(blocks)-1); err != nil {
			return fmt.Errorf("%d: %w", i, err)
		}
		switch {
		case block.Type == "tool_use":
			reply.Calls = append(reply.Calls, callRef{block.ID})
		case block.Type == "tool_result":
			text, err := block.Content.read(req, "tool", "text", "image", "document")
			if err != nil {
				return fmt.Errorf("%d: %w", i, err)
			}
			req.Messages = append(req.Messages, Message{Role: "tool", Content: text, CallID: block.ToolUseID})
		case block.Type == "image", block.Type == "document":
			if err := (contentPart{Type: block.Type, Source: block.Source}).addFile(req, role); err != nil {
				return fmt.Errorf("%d: %w", i, err)
			}
		case role == "assistant":
			reply.Content += block.Text
		default:
			req.Messages = append(req.Messages, Message{Role: role, Content: block.Text})
		}
	}
	if role == "assistant" {
		req.Messages = append(req.Messages, reply)
	}
	return nil
}

// checkBlock words its errors as the API does.
func (a *anthropicExchange) checkBlock(role string, block anthropicBlock, last bool) error {
	switch block.Type {
	case "thinking":
		if last || role != "assistant" || block.CacheControl != nil {
			return errors.New("the final block in an assistant message cannot be `thinking`, and `thinking` takes no cache_control")
		}
		return a.binding.check(block.Thinking, block.Signature)
	case "text":
		if strings.TrimSpace(block.Text) == "" {
			return errors.New("text content blocks must contain non-whitespace text")
		}
	case "tool_use":
		if !word.MatchString(block.ID) || a.callIDs[block.ID] || block.Input == nil {
			return fmt.Errorf("`tool_use` ids must be unique and match %s, and input must be an object", word)
		}
		a.callIDs[block.ID] = true
	case "tool_result":
		if block.IsError && block.Content.Text == "" && len(block.Content.Parts) == 0 {
			return errors.New("content cannot be empty if `is_error` is true")
		}
		if block.IsError && slices.ContainsFunc(block.Content.Parts, func(p contentPart) bool { return p.Type != "text" }) {
			return errors.New("all content must be type `text` if `is_error` is true")
		}
	case "image", "document":
		if role != "user" {
			return fmt.Errorf("`%s` blocks are permitted only in user turns", block.Type)
		}
	default:
		return fmt.Errorf("the type %q does not match any of the expected tags", block.Type)
	}
	if block.CacheControl != nil {
		a.breakpoints++
	}
	block.CacheControl = nil
	a.binding.extend(role, block)
	return nil
}

func (a *anthropicExchange) write(s *stream, reply Reply) {
	s.sendNamed("message_start", object{"message": object{"usage": object{"input_tokens": reply.InputTokens}}})
	index := -1
	start := func(block object) {
		index++
		s.sendNamed("content_block_start", object{"index": index, "content_block": block})
	}
	delta := func(kind, member, value string) {
		s.sendNamed("content_block_delta", object{"index": index, "delta": object{"type": kind, member: value}})
	}
	stop := func() { s.sendNamed("content_block_stop", object{"index": index}) }

	if thinking := reply.Thinking; thinking != "" {
		if currentClaude.MatchString(a.Model) && a.Thinking.Display != "summarized" {
			thinking = "" // these models show none by default
		}
		start(object{"type": "thinking", "thinking": ""})
		delta("thinking_delta", "thinking", thinking)
		delta("signature_delta", "signature", a.binding.sign(thinking))
		stop()
	}
	if reply.Text != "" {
		start(object{"type": "text", "text": ""})
		if !s.words(reply, func(word string) { delta("text_delta", "text", word) }) {
			return
		}
		stop()
	}
	reason := "end_turn"
	for _, call := range reply.Calls {
		start(object{"type": "tool_use", "id": call.ID, "name": call.Tool, "input": object{}})
		delta("input_json_delta", "partial_json", call.Arguments)
		stop()
		reason = "tool_use"
	}
	if reply.Break {
		return
	}
	reason = cmp.Or(map[string]string{"length": "max_tokens", "content_filter": "refusal"}[reply.Finish], reply.Finish, reason)
	s.sendNamed("message_delta", object{"delta": object{"stop_reason": reason}, "usage": object{"output_tokens": reply.OutputTokens}})
	s.sendNamed("message_stop", object{})
}
