package recording

import (
	"cmp"
	"encoding/json"

	"github.com/spool-runtime/spool/events"
)

// sdkEvent is an event of the OpenHands SDK.
type sdkEvent struct {
	Kind   string `json:"kind"`
	Source string `json:"source"`

	SystemPrompt   content         `json:"system_prompt"`
	DynamicContext content         `json:"dynamic_context"`
	Tools          json.RawMessage `json:"tools"`
	Message        chatMessage     `json:"llm_message"`

	// Each call of a reply is an event. They share ResponseID, and the first has the words.
	ResponseID     stringOrJSON `json:"llm_response_id"`
	Thought        content      `json:"thought"`
	Reasoning      content      `json:"reasoning_content"`
	ThinkingBlocks content      `json:"thinking_blocks"`
	ToolName       stringOrJSON `json:"tool_name"`
	ToolCallID     stringOrJSON `json:"tool_call_id"`
	ToolCall       toolCall     `json:"tool_call"`
	Action         stringOrJSON `json:"action"`

	Observation json.RawMessage `json:"observation"`
	Error       stringOrJSON    `json:"error"`
	Rejection   stringOrJSON    `json:"rejection_reason"`
}

func (e sdkEvent) read(b *builder) {
	switch e.Kind {
	case "SystemPromptEvent":
		b.system(e.SystemPrompt.text(b))
		b.system(e.DynamicContext.text(b))
		b.define(e.Tools)
	case "MessageEvent":
		if e.Source == "agent" {
			e.Message.Role = "assistant"
		}
		e.Message.Role = cmp.Or(e.Message.Role, "user")
		e.Message.read(b)
	case "ActionEvent":
		b.replyPiece(string(e.ResponseID))
		chatMessage{Content: e.Thought, ReasoningContent: e.Reasoning, ThinkingBlocks: e.ThinkingBlocks}.readAsReply(b)
		f := cmp.Or(e.ToolCall.Function, e.ToolCall.function, function{Arguments: e.Action})
		b.call(cmp.Or(e.ToolCallID, e.ToolCall.ID), cmp.Or(f.Name, e.ToolName), f.Arguments)
	case "ObservationEvent":
		observation := optional[struct {
			Content content `json:"content"`
			IsError bool    `json:"is_error"`
		}](e.Observation)
		// In early versions each tool has fields of its own.
		if observation.Content == nil {
			observation.Content = plain(optional[stringOrJSON](e.Observation))
		}
		b.result(e.ToolCallID, observation.Content.text(b), outcomeOf(observation.IsError))
	case "AgentErrorEvent":
		b.result(e.ToolCallID, events.Text(e.Error), events.OutcomeError)
	case "UserRejectObservation":
		b.result(e.ToolCallID, events.Text(e.Rejection), events.OutcomeRefused)
	case "ConversationStateUpdateEvent", "PauseEvent", "TokenEvent":
	default:
		b.repairs[foreignItem]++
	}
}
