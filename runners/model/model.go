// Package model defines what the agent loop asks of a language model. Implement
// [Model] to plug in your own. The built-in providers are chosen by name; see
// docs/reference/models.md.
package model

import (
	"context"
	"encoding/base64"
	"iter"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
)

// Model turns a conversation into the next reply. It serves many sessions at once.
type Model interface {
	// Generate makes one attempt; the loop owns retries and the idle timeout.
	// It calls emit, from one goroutine at a time, for each piece of the reply.
	// It returns soon after ctx ends. A failure that is not an [*Error] is final.
	// With an error, the reply may still say what usage there was.
	Generate(ctx context.Context, req Request, emit func(Delta)) (Reply, error)
}

// Func adapts a function to [Model].
type Func func(ctx context.Context, req Request, emit func(Delta)) (Reply, error)

// Generate calls f.
func (f Func) Generate(ctx context.Context, req Request, emit func(Delta)) (Reply, error) {
	return f(ctx, req, emit)
}

// Renderer is a [Model] with a wire format. The log keeps the digest of each
// body, so a released renderer never changes: a change is a new version.
type Renderer interface {
	Model
	// Version names the wire format and its revision.
	Version() events.Renderer
	// Render is a pure function of the request.
	Render(req Request) ([]byte, error)
}

// Request is a pure function of the session's log. Its slices are shared and must not be changed.
type Request struct {
	Model events.ModelRef
	// System, Dynamic and Memory lead the conversation, in this order, from the
	// most stable to the least: rules, the environment, and working memory.
	System, Dynamic, Memory events.Text
	Tools                   []events.ToolSpec
	Messages                []projections.Message
	// Content has the bytes of the messages' parts.
	Content Content
	// MaxTokens bounds the reply. Zero leaves it to the model.
	MaxTokens int
	// Reasoning is what is asked of the model's thinking.
	Reasoning events.Reasoning
	// PrefixAt is set if the request is one of a series that only grows. It is the first of them, numbered as
	// a message's Seq is. Thinking from before that belongs to another prefix, and is not sent.
	PrefixAt uint64
	// CacheKey is the same for the whole series.
	CacheKey string
	// Tokens is the expected size of the request, and Window is the model's context window, or 0 if it is not known.
	// Neither is sent.
	Tokens, Window int
	// Turn is the number of the reply being asked for, from 1.
	Turn int
	// Body is what Render returned, for a [Renderer]. These are the bytes to send.
	Body []byte
}

// Content has the bytes of images and PDFs, by [events.Part.Blob].
type Content map[events.Hash][]byte

// Parts yields those of all the messages, in order.
func (r Request) Parts() iter.Seq[events.Part] {
	return func(yield func(events.Part) bool) {
		for i := range r.Messages {
			for _, p := range r.Messages[i].Parts {
				if !yield(p) {
					return
				}
			}
		}
	}
}

// SizeAsText is the length of Body if each part were text of as many tokens, and not base64. Estimates of tokens start from it.
func (r Request) SizeAsText() int {
	encoded, asText := 0, 0
	for p := range r.Parts() {
		encoded += base64.StdEncoding.EncodedLen(p.Size)
		asText += projections.PartTokens(p) * projections.BytesPerToken
	}
	return max(len(r.Body)-encoded, 0) + asText
}

// Reply is a whole answer. The loop fills in what is missing: ids for calls,
// {} for empty arguments, [events.StopEnd], and an estimate of usage.
type Reply struct {
	Blocks events.Blocks
	Stop   events.Stop
	Usage  events.Usage
	// StopDetail is what the provider said of a refusal, or of a reason that is not known.
	StopDetail string
	// Window is the context window that the server has loaded the model with, if it tells.
	Window int
}

// Delta is a piece of a reply, shown live and never stored. An empty one only
// says that the model is still there.
type Delta struct {
	// Kind is [events.BlockText] or [events.BlockThinking].
	Kind events.BlockKind
	Text string
}

// Error is a failed attempt.
type Error struct {
	Code events.Code
	// Message is one line with the cause, in the provider's words, and the next step.
	Message string
	// Status is the HTTP status, if there was one.
	Status int
	// Retryable says that the same request may succeed later.
	Retryable bool
	// RetryAfter is the wait that the provider asked for, if any.
	RetryAfter time.Duration
	// Usage is what the provider counted before it failed.
	Usage events.Usage
	// Rejected is a feature without which the request may succeed, and MaxTokens a bound on the reply with which it may.
	Rejected  events.Feature
	MaxTokens int
	// Window is the context window that an overflow has shown, if Message does not state it.
	Window int
}

func (e *Error) Error() string { return e.Message }
