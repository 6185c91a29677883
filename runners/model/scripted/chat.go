package scripted

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// chatExchange has the members of a Chat Completions request that Spool may send.
// Source, unless a rule names another: ChatCompletionCreateParams in OpenAI's SDK, 7.82.
type chatExchange struct {
	Model         string
	Stream        bool
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	MaxTokens           int    `json:"max_tokens"`
	MaxCompletionTokens int    `json:"max_completion_tokens"`
	ReasoningEffort     string `json:"reasoning_effort"`
	PromptCacheKey      string `json:"prompt_cache_key"`
	// Reasoning and CacheControl are OpenRouter's. Source: its provider for the AI SDK.
	Reasoning    struct{ Effort string }
	CacheControl *struct{ Type string } `json:"cache_control"`
	Tools        []struct {
		Type     string
		Function struct {
			Name, Description string
			Parameters        schema
		}
	}
	Messages []chatMessage

	binding binding
}

type chatMessage struct {
	Role             string
	Content          content
	CallID           string                                   `json:"tool_call_id"`
	Calls            []chatCall                               `json:"tool_calls"`
	ReasoningContent *string                                  `json:"reasoning_content"`
	ReasoningDetails []struct{ Type, Text, Signature string } `json:"reasoning_details"`
}

type chatCall struct {
	ID, Type     string
	Function     struct{ Name, Arguments string }
	ExtraContent struct {
		Google struct {
			ThoughtSignature string `json:"thought_signature"`
		}
	} `json:"extra_content"`
}

const (
	// maxChatTools is from OpenAI's error "array too long. Expected an array with maximum length 128".
	maxChatTools = 128
	// skipSignature stands in for Gemini's signature on a call that another model made. Source: the AI SDK's provider for Google.
	skipSignature = "skip_thought_signature_validator"
)

var (
	// responsesOnly matches the models that take tools only through Responses. Source: OpenAI's guide to reasoning models.
	responsesOnly = regexp.MustCompile(`^gpt-(5\.6|6)`)
	// mistralID is from Mistral's error "must be a-z, A-Z, 0-9, with a length of 9".
	mistralID = regexp.MustCompile(`^[a-zA-Z0-9]{9}$`)
)

// routesClaude reports whether the model is Claude under its name at OpenRouter.
func (c *chatExchange) routesClaude() bool { return strings.HasPrefix(c.Model, "anthropic/claude") }

func (c *chatExchange) isGemini() bool { return strings.HasPrefix(c.Model, "gemini-") }

func (c *chatExchange) read(req *Request) error {
	if err := decode(req.Body, c); err != nil {
		return err
	}
	req.Model, c.binding = c.Model, newBinding()
	c.binding.extend(c.Tools)
	for _, tool := range c.Tools {
		if err := tool.Function.Parameters.check(tool.Function.Name); err != nil {
			return err
		}
		req.Tools = append(req.Tools, tool.Function.Name)
	}
	for i, m := range c.Messages {
		text, err := m.Content.read(req, m.Role, "text", "image_url", "file")
		if err := cmp.Or(c.checkMessage(i, m), c.checkThinking(m), err); err != nil {
			return fmt.Errorf("messages.%d: %w", i, err)
		}
		message := Message{Role: m.Role, Content: text, CallID: m.CallID}
		for _, call := range m.Calls {
			message.Calls = append(message.Calls, callRef{call.ID})
		}
		req.Messages = append(req.Messages, message)
	}
	return c.checkParameters()
}

func (c *chatExchange) checkParameters() error {
	switch {
	case c.Model == "":
		return errors.New("you must provide a model parameter")
	case c.Tools != nil && len(c.Tools) == 0, len(c.Tools) > maxChatTools:
		return fmt.Errorf("invalid 'tools': expected an array of 1 to %d", maxChatTools)
	case len(c.Tools) > 0 && responsesOnly.MatchString(c.Model):
		return fmt.Errorf("function tools with reasoning_effort are not supported for %s in /v1/chat/completions: use /v1/responses", c.Model)
	case c.MaxTokens > 0 && strings.HasPrefix(c.Model, "gpt-5"):
		return errors.New("unsupported parameter: 'max_tokens' is not supported with this model: use 'max_completion_tokens'")
	case c.isGemini() && (c.PromptCacheKey != "" || c.CacheControl != nil): // Source: Gemini's error "Unknown name".
		return errors.New("invalid JSON payload received: unknown name")
	}
	return cmp.Or(checkOutputLimit(c.Model, max(c.MaxTokens, c.MaxCompletionTokens)),
		checkChoice("reasoning_effort", c.ReasoningEffort, "low", "medium", "high", "xhigh", "max"),
		checkChoice("reasoning.effort", c.Reasoning.Effort, "low", "medium", "high", "xhigh"))
}

func (c *chatExchange) checkMessage(i int, m chatMessage) error {
	switch {
	case !slices.Contains([]string{"system", "user", "assistant", "tool"}, m.Role):
		return fmt.Errorf("the role %q is not supported", m.Role)
	case m.Role != "user" && slices.ContainsFunc(m.Content.Parts, func(p contentPart) bool { return p.Type != "text" }):
		return fmt.Errorf("image URLs and files are only allowed for messages with role 'user', but this message has role '%s'", m.Role)
	case m.Calls != nil && len(m.Calls) == 0:
		return errors.New("invalid 'tool_calls': empty array")
	case m.Role == "system" && i > 0 && strings.Contains(c.Model, "qwen"): // Source: the chat template of Qwen 3.5.
		return errors.New("system message must be at the beginning")
	}
	for _, call := range m.Calls {
		if call.ID == "" || !json.Valid([]byte(call.Function.Arguments)) { // Source: llama.cpp and vLLM, which parse them.
			return errors.New("a call needs an id, and arguments that are JSON")
		}
		if strings.Contains(c.Model, "stral") && !mistralID.MatchString(call.ID) {
			return fmt.Errorf("tool call id was %s but must match %s", call.ID, mistralID)
		}
	}
	return nil
}

func (c *chatExchange) checkThinking(m chatMessage) error {
	switch {
	case c.routesClaude():
		for _, detail := range m.ReasoningDetails {
			if err := c.binding.check(detail.Text, detail.Signature); err != nil {
				return err
			}
		}
		m.ReasoningDetails = nil
		c.binding.extend(m)
	case m.Role != "assistant":
	case strings.HasPrefix(c.Model, "deepseek-v4") && m.ReasoningContent == nil: // Source: the AI SDK's provider for DeepSeek.
		return errors.New("the `reasoning_content` in the thinking mode must be passed back to the API")
	case c.isGemini() && len(m.Calls) > 0:
		first := m.Calls[0]
		if signature := first.ExtraContent.Google.ThoughtSignature; signature != skipSignature && signature != digest(c.Model, first.Function.Name) {
			return errors.New("function call is missing a thought_signature in functionCall parts")
		}
	}
	return nil
}

func (c *chatExchange) write(s *stream, reply Reply) {
	send := func(delta object) { s.send(object{"choices": []object{{"delta": delta}}}) }
	switch {
	case reply.Thinking == "" || c.isGemini():
	case c.routesClaude():
		detail := object{"type": "reasoning.text", "text": reply.Thinking, "signature": c.binding.sign(reply.Thinking)}
		send(object{"reasoning": reply.Thinking, "reasoning_details": []object{detail}})
	default:
		send(object{"reasoning_content": reply.Thinking})
	}
	if !s.words(reply, func(word string) { send(object{"content": word}) }) {
		return
	}
	for i, call := range reply.Calls {
		piece := object{"index": i, "id": call.ID, "type": "function", "function": object{"name": call.Tool, "arguments": call.Arguments}}
		if i == 0 && c.isGemini() {
			piece["extra_content"] = object{"google": object{"thought_signature": digest(c.Model, call.Tool)}}
		}
		send(object{"tool_calls": []object{piece}})
	}
	if reply.Break {
		return
	}
	last := object{"choices": []object{{"delta": object{}, "finish_reason": cmp.Or(reply.Finish, "stop")}}}
	if reply.InputTokens+reply.OutputTokens > 0 {
		last["usage"] = object{"prompt_tokens": reply.InputTokens, "completion_tokens": reply.OutputTokens}
	}
	s.send(last)
	fmt.Fprint(s.w, "data: [DONE]\n\n")
}
