package inference

import (
	"cmp"
	"slices"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/provider"
	"github.com/spool-runtime/spool/runners/internal/provider/catalog"
	"github.com/spool-runtime/spool/runners/model"
)

const (
	// MinReply is the least that max_tokens is lowered to, and the step in which it is.
	MinReply = 256
	// assumedReply stands for a bound on the reply that only the provider knows.
	assumedReply = 8192
	// assumedThinking is the room for thinking before a short reply.
	assumedThinking = 12288
)

// IntentFor adds to an intent all that follows from the state and the model.
func IntentFor(s *projections.State, llm model.Model, intent events.ModelRequested) events.ModelRequested {
	intent.Model, intent.Renderer = s.Settings.Model, rendererOf(llm)
	intent.Withheld = withheldFrom(s, s.Messages)
	reasoning := events.Reasoning{Effort: s.Settings.Effort}
	if client, builtIn := llm.(*provider.Client); builtIn {
		intent.Server, reasoning = client.Server(), client.Reasoning(intent.Model, s.Settings.Effort, intent.MaxTokens)
		planPrefix(s, &intent, client.MaxTools())
	}
	rejected := s.StatusOf(intent.Model).Rejected
	if slices.Contains(rejected, events.FeatureVisibleThinking) {
		reasoning.Visible = false
	}
	if slices.Contains(rejected, events.FeatureEffort) {
		reasoning.Effort, reasoning.Budget = "", 0
	}
	if reasoning != (events.Reasoning{}) {
		intent.Reasoning = &reasoning
	}
	return intent
}

// MaxTokens returns the bound on the reply: the user's or the model's, within the room that the context leaves.
// stuck says that the provider refused the request and no compaction can shrink it.
func MaxTokens(s *projections.State, llm model.Model, stuck bool) int {
	known, status := s.Settings.Known(), s.StatusOf(s.Settings.Model)
	bound := 0
	if client, builtIn := llm.(*provider.Client); s.Settings.MaxTokens > 0 {
		bound = guard.Lower(s.Settings.MaxTokens, known.MaxOutput)
	} else if builtIn {
		bound = client.ReplyLimit(s.Settings.Model, known)
	}
	bound = guard.Lower(guard.Lower(bound, status.ReplyCap), status.MaxTokens)
	if s.Request.Overflows > 0 {
		bound = guard.Lower(bound, s.Request.Intent.MaxTokens)
	}
	// A --context-window below the model's own is about when to compact, and leaves the model its room.
	if window := guard.Lower(max(s.Window(), known.Window), status.Window); window > 0 && bound > 0 {
		used := min(s.Context.Tokens, projections.Threshold(window))
		// The margin is for the part of the context that is only an estimate.
		room := window - used - used/20
		bound = min(bound, max(room-room%MinReply, MinReply))
	}
	if stuck {
		bound = guard.Lower(bound, max(cmp.Or(bound, assumedReply)/2, MinReply))
	}
	return bound
}

// WithThinking raises the bound of a short reply for a model that thinks, since its thinking counts towards the bound.
func WithThinking(ref events.ModelRef, bound int) int {
	if entry, _ := catalog.Find(ref); entry.Thinking == catalog.Adaptive {
		return guard.Lower(bound+assumedThinking, entry.MaxOutput)
	}
	return bound
}
