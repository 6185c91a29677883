package scripted

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// responsesExchange has the members of a Responses request that Spool may send.
// Source, unless a rule names another: ResponseCreateParams in OpenAI's SDK, 7.82.
type responsesExchange struct {
	Model           string
	Stream, Store   bool
	Include         []string
	MaxOutputTokens *int   `json:"max_output_tokens"`
	PromptCacheKey  string `json:"prompt_cache_key"`
	Reasoning       struct{ Effort, Summary string }
	Tools           []struct {
		Type, Name, Description string
		Parameters              schema
		Strict                  *bool
	}
	Input []responsesItem

	// id is the start of the ids of the reply's items.
	id string
}

type responsesItem struct {
	Type, ID, Role, Status, Phase string
	Name, Arguments               string
	CallID                        string `json:"call_id"`
	Content, Output               content
	Summary                       []struct{ Type, Text string }
	EncryptedContent              string `json:"encrypted_content"`
}

// read adds the item's files to the request, and returns its text.
func (it responsesItem) read(req *Request) (string, error) {
	switch {
	case it.Type == "function_call_output":
		return it.Output.read(req, "tool", "input_text", "input_image", "input_file")
	case fromModel(it):
		return it.Content.read(req, "assistant", "output_text")
	default:
		return it.Content.read(req, it.Role, "input_text", "input_image", "input_file")
	}
}

const (
	// These are from the API's errors "string too long" and "integer below minimum value".
	maxResponsesID  = 64
	minOutputTokens = 16
	// reasoned ends the id of an item that came after reasoning.
	reasoned = "_r"
)

func (r *responsesExchange) read(req *Request) error {
	if err := decode(req.Body, r); err != nil {
		return err
	}
	req.Model, r.id = r.Model, digest(string(req.Body))
	for _, tool := range r.Tools {
		if tool.Strict == nil {
			return fmt.Errorf("tool %q is strict by default, so all of its properties must be required", tool.Name)
		}
		if err := tool.Parameters.check(tool.Name); err != nil {
			return err
		}
		req.Tools = append(req.Tools, tool.Name)
	}
	for i, item := range r.Input {
		text, err := item.read(req)
		if err := cmp.Or(r.checkItem(i, item), err); err != nil {
			return fmt.Errorf("input[%d]: %w", i, err)
		}
		switch {
		case item.Type == "function_call_output":
			req.Messages = append(req.Messages, Message{Role: "tool", Content: text, CallID: item.CallID})
		case !fromModel(item):
			req.Messages = append(req.Messages, Message{Role: item.Role, Content: text})
		default:
			if i == 0 || !fromModel(r.Input[i-1]) {
				req.Messages = append(req.Messages, Message{Role: "assistant"})
			}
			reply := &req.Messages[len(req.Messages)-1]
			reply.Content += text
			if item.Type == "function_call" {
				reply.Calls = append(reply.Calls, callRef{item.CallID})
			}
		}
	}
	return r.checkParameters()
}

func fromModel(item responsesItem) bool {
	return item.Type == "reasoning" || item.Type == "function_call" || item.Role == "assistant"
}

// checkItem words its errors as the API does.
func (r *responsesExchange) checkItem(i int, item responsesItem) error {
	followsModel := i > 0 && fromModel(r.Input[i-1])
	precedesItem := i+1 < len(r.Input) && r.Input[i+1].ID != ""
	switch {
	case len(item.CallID) > maxResponsesID:
		return errors.New("invalid 'call_id': string too long")
	case strings.HasSuffix(item.ID, reasoned) && !followsModel:
		return fmt.Errorf("item %q was provided without its required 'reasoning' item", item.ID)
	case item.Type != "reasoning":
		return checkChoice("type", item.Type, "message", "function_call", "function_call_output")
	case item.ID == "" || item.Summary == nil:
		return errors.New("missing required parameter: 'id' or 'summary'")
	case item.EncryptedContent != digest(r.Model, item.ID):
		return fmt.Errorf("the encrypted content for item %s could not be verified", item.ID)
	case !precedesItem:
		return fmt.Errorf("item %q of type 'reasoning' was provided without its required following item", item.ID)
	}
	return nil
}

func (r *responsesExchange) checkParameters() error {
	asksForReasoning := len(r.Include) > 0 || r.Reasoning.Effort+r.Reasoning.Summary != ""
	switch {
	case r.Model == "":
		return errors.New("missing required parameter: 'model'")
	case len(r.PromptCacheKey) > maxResponsesID:
		return errors.New("invalid 'prompt_cache_key': string too long")
	case asksForReasoning && strings.HasPrefix(r.Model, "gpt-4"):
		return errors.New("unsupported parameter: 'reasoning' is not supported with this model")
	case r.MaxOutputTokens != nil && *r.MaxOutputTokens < minOutputTokens:
		return errors.New("invalid 'max_output_tokens': integer below minimum value")
	}
	return cmp.Or(checkChoice("reasoning.effort", r.Reasoning.Effort, "low", "medium", "high", "xhigh", "max"),
		checkChoice("reasoning.summary", r.Reasoning.Summary, "auto", "concise", "detailed"))
}

func (r *responsesExchange) write(s *stream, reply Reply) {
	output, suffix := []object{}, ""
	add := func(prefix string, item object) {
		item["id"] = cmp.Or(item["id"], any(fmt.Sprintf("%s_%s_%d%s", prefix, r.id, len(output), suffix)))
		s.sendNamed("response.output_item.done", object{"output_index": len(output), "item": item})
		output = append(output, item)
	}
	if reply.Thinking != "" {
		item := object{"type": "reasoning", "id": "rs_" + r.id, "summary": []object{}}
		if r.Reasoning.Summary != "" {
			item["summary"] = []object{{"type": "summary_text", "text": reply.Thinking}}
		}
		if slices.Contains(r.Include, "reasoning.encrypted_content") {
			item["encrypted_content"] = digest(r.Model, "rs_"+r.id)
		}
		add("rs", item)
		suffix = reasoned
	}
	if reply.Text != "" {
		delta := func(word string) {
			s.sendNamed("response.output_text.delta", object{"output_index": len(output), "delta": word})
		}
		if !s.words(reply, delta) {
			return
		}
		add("msg", object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": reply.Text}}})
	}
	for _, call := range reply.Calls {
		add("fc", object{"type": "function_call", "call_id": call.ID, "name": call.Tool, "arguments": call.Arguments})
	}
	if reply.Break {
		return
	}
	status, response := "completed", object{"output": output, "usage": object{"input_tokens": reply.InputTokens, "output_tokens": reply.OutputTokens}}
	if reply.Finish != "" {
		status = "incomplete"
		response["incomplete_details"] = object{"reason": strings.Replace(reply.Finish, "length", "max_output_tokens", 1)}
	}
	response["status"] = status
	s.sendNamed("response."+status, object{"response": response})
}
