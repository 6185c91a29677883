package inference

import (
	"context"
	"slices"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/model"
)

// Try asks a model for the reply to a state, with the usual retries and no fallback, and
// records nothing. The spend covers the failed attempts too. The reply may not be whole.
func (m *Models) Try(ctx context.Context, store *stream.Store, llm model.Model, from *projections.State) (events.AssistantMessage, events.Spend, error) {
	// The attempts are folded into a copy, so that each follows from the last as in a run.
	s := from.Draft()
	s.Settings, s.Pool = s.Settings.Upgraded(), s.Session.OwnPool()
	s.Settings.FallbackModels, s.Request, s.Models = nil, projections.Request{}, nil
	s.Messages, s.Queued = slices.Clip(s.Messages), nil
	s.Usage, s.Cost, s.Unpriced = events.Usage{}, 0, false
	spent := func() events.Spend { return events.Spend{Usage: s.Usage, Cost: s.Cost, Unpriced: s.Unpriced} }
	for ctx.Err() == nil {
		intent := IntentFor(s, llm, events.ModelRequested{MaxTokens: MaxTokens(s, llm, false)})
		content, err := LoadContent(ctx, store, PartsOf(s, intent), nil)
		if err != nil {
			return events.AssistantMessage{}, spent(), err
		}
		out, err := m.Render(s, llm, intent, content, Rendering{})
		if err != nil {
			return events.AssistantMessage{}, spent(), err
		}
		s.Record(events.Event{Time: time.Now(), Data: intent})
		switch result := m.Attempt(s, out).Run(ctx).(type) {
		case events.AssistantMessage:
			s.Record(events.Event{Time: time.Now(), Data: result})
			return result, spent(), nil
		case events.ModelFailed:
			s.Record(events.Event{Time: time.Now(), Data: result})
			if s.Request.Fatal != nil || result.Error.Code == events.CodeContextOverflow {
				return events.AssistantMessage{}, spent(), &result.Error
			}
			SleepUntil(ctx, time.Now().Add(result.RetryIn))
		}
	}
	return events.AssistantMessage{}, spent(), ctx.Err()
}

// SleepUntil is the pause before a retry.
func SleepUntil(ctx context.Context, until time.Time) {
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(until)):
	}
}
