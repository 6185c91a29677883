// Package render turns a request into the bytes that a provider is sent.
//
// The log keeps only the digest of each body, so the output of a released
// version must never change, for any input. To change what is sent, add a
// version. For the same reason the package reads and writes JSON itself, and
// uses no clock, map order or Unicode table: a new Go must give the old bytes.
//
// It does no I/O, and imports only events, projections and model.
package render

import (
	"fmt"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/model"
)

// The released versions.
const (
	// AnthropicV1 is the Messages API.
	AnthropicV1 events.Renderer = "anthropic/1"
	// ChatV1 is Chat Completions as OpenAI serves it.
	ChatV1 events.Renderer = "openai-chat/1"
	// CompatibleV1 is Chat Completions as other servers have it.
	CompatibleV1 events.Renderer = "compatible-chat/1"
	// ResponsesV1 is the Responses API, with no state kept by the server.
	ResponsesV1 events.Renderer = "openai-responses/1"
	// ResponsesV2 leaves out reasoning that cannot have its id, which the API's schema requires.
	ResponsesV2 events.Renderer = "openai-responses/2"
	// PlainV1 is JSON Lines, for models that have no wire format.
	PlainV1 events.Renderer = "plain/1"

	// These are for requests that extend one another. They add reasoning and
	// caching, and leave out thinking from before [model.Request.PrefixAt].
	AnthropicV2  events.Renderer = "anthropic/2"
	ResponsesV3  events.Renderer = "openai-responses/3"
	ChatV2       events.Renderer = "openai-chat/2"
	CompatibleV2 events.Renderer = "compatible-chat/2"
	DeepSeekV1   events.Renderer = "deepseek-chat/1"
	OpenRouterV1 events.Renderer = "openrouter-chat/1"
)

// Body returns the request in the given version's format. The error for an
// unknown version matches [events.ErrNewerFormat].
func Body(version events.Renderer, req model.Request) ([]byte, error) {
	if err := checkContent(req); err != nil && version != PlainV1 {
		return nil, err
	}
	switch version {
	case AnthropicV1:
		return anthropic(req, 1), nil
	case AnthropicV2:
		return anthropic(req, 2), nil
	case ChatV2, CompatibleV2, DeepSeekV1, OpenRouterV1:
		return chat(req, dialectOf(version, req.Model)), nil
	case ChatV1:
		return chat(req, openAIDialect), nil
	case CompatibleV1:
		return chat(req, compatibleDialect(req.Model)), nil
	case ResponsesV1, ResponsesV2, ResponsesV3:
		return responses(req, version), nil
	case PlainV1:
		return plainBody(req), nil
	}
	return nil, fmt.Errorf("the request has renderer %.80q: %w", version, events.ErrNewerFormat)
}

// DefaultMaxTokens returns the bound on the reply that a version sends when the
// request has none, or 0 if it sends none.
func DefaultMaxTokens(version events.Renderer, ref events.ModelRef) int {
	if version == AnthropicV1 || version == AnthropicV2 {
		return anthropicMaxTokens(ref)
	}
	return 0
}

// framing is a guess at the syntax around one tool, message or block.
const framing = 128

// sizeOf estimates a body's length, so that its buffer seldom has to grow.
func sizeOf(req model.Request) int {
	n := framing + len(req.System) + len(req.Dynamic) + len(req.Memory)
	for _, t := range req.Tools {
		n += framing + len(t.Description) + len(t.Schema)
	}
	n = withEscapes(n)
	for i := range req.Messages {
		n += sizeOfMessage(&req.Messages[i])
	}
	return n
}

func sizeOfMessage(m *projections.Message) int {
	n := framing + len(m.Content)
	for _, b := range m.Blocks {
		n += framing + len(b.Text) + len(b.Arguments) + len(b.Opaque)
	}
	return withEscapes(n)
}

func withEscapes(n int) int { return n + n/8 }
