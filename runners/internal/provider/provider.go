// Package provider holds the built-in model clients: Anthropic Messages, OpenAI
// Chat Completions with the servers that imitate it, and OpenAI Responses.
//
// A client makes one attempt, and returns a whole reply or a [model.Error] that
// is safe to log. Its caller owns retries and the idle timeout, and fills in
// missing call ids, empty arguments and absent usage.
//
// It imports only events, model, retryafter and its own sub-packages.
package provider

import (
	"net/http"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/internal/provider/render"
	"github.com/spool-runtime/spool/runners/model"
)

// New returns the client for a model, configured from the environment. It makes
// no request. Its errors match [events.ErrInvalid].
func New(ref events.ModelRef, getenv func(string) string) (model.Renderer, error) {
	build, err := builderOf(ref)
	if err != nil {
		return nil, err
	}
	c, err := build(getenv)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Check is [New] without the environment: it refuses only what no key or address could make usable.
func Check(ref events.ModelRef) error {
	_, err := builderOf(ref)
	return err
}

func builderOf(ref events.ModelRef) (build func(getenv func(string) string) (*client, error), err error) {
	switch ref.Provider() {
	case "anthropic":
		build = newAnthropic
	case "openai":
		build = newChat
	case "openai-responses":
		build = newResponses
	default:
		return nil, events.Invalidf("model %q has no known provider; write PROVIDER/NAME, where PROVIDER is anthropic, openai, openai-responses or recorded", ref)
	}
	if strings.TrimSpace(ref.Name()) == "" {
		return nil, events.Invalidf("model %q has no name; write %s/NAME", ref, ref.Provider())
	}
	return build, nil
}

// Render returns the body that a client of the given version sends for req. It
// is a pure function, so a past request can be rebuilt with no key.
func Render(version events.Renderer, req model.Request) ([]byte, error) {
	return render.Body(version, req)
}

// DefaultMaxTokens returns the bound on the reply that the given version sends
// when a request's MaxTokens is 0, or 0 if it sends none.
func DefaultMaxTokens(version events.Renderer, ref events.ModelRef) int {
	return render.DefaultMaxTokens(version, ref)
}

func newAnthropic(getenv func(string) string) (*client, error) {
	e, err := anthropicService.endpoint(getenv)
	if err != nil {
		return nil, err
	}
	if e.key == "" {
		return nil, events.Invalidf("%s is not set; set it to an Anthropic API key", e.keyVar)
	}
	e.url.Path = strings.TrimSuffix(e.url.Path, "/v1") + "/v1/messages"
	return &client{
		endpoint:   e,
		version:    render.AnthropicV1,
		header:     http.Header{"X-Api-Key": {e.key}, "Anthropic-Version": {"2023-06-01"}},
		newDecoder: newAnthropicDecoder,
	}, nil
}

func newChat(getenv func(string) string) (*client, error) {
	c, err := newOpenAI(getenv, "/chat/completions")
	if err != nil {
		return nil, err
	}
	c.version, c.newDecoder = render.CompatibleV1, newChatDecoder
	if c.within(openAIHost) || c.within("openai.azure.com") || c.within("cognitiveservices.azure.com") {
		c.version = render.ChatV1
	}
	return c, nil
}

func newResponses(getenv func(string) string) (*client, error) {
	c, err := newOpenAI(getenv, "/responses")
	if err != nil {
		return nil, err
	}
	c.version, c.newDecoder = render.ResponsesV2, newResponsesDecoder
	return c, nil
}

func newOpenAI(getenv func(string) string, path string) (*client, error) {
	e, err := openAIService.endpoint(getenv)
	if err != nil {
		return nil, err
	}
	e.url.Path += path
	c := &client{endpoint: e, header: http.Header{}}
	switch {
	case e.key != "":
		c.header.Set("Authorization", "Bearer "+e.key)
	case e.within(openAIHost):
		return nil, events.Invalidf("%s is not set; set it to an OpenAI API key, or set %s to a server that needs none", e.keyVar, e.urlVar)
	}
	return c, nil
}
