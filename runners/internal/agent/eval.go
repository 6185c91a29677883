package agent

import (
	"context"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/model"
)

// Try asks a model for the reply to a state, with the usual retries, and records
// nothing. The usage covers the failed attempts too.
func (k *Kit) Try(ctx context.Context, llm model.Model, s *projections.State) (events.AssistantMessage, events.Usage, error) {
	intent := events.ModelRequested{Model: s.Settings.Model, Renderer: rendererOf(llm), MaxTokens: maxTokens(s, rendererOf(llm), false)}
	out, err := k.render(s, intent, rendering{})
	var usage events.Usage
	for failures := 0; err == nil; failures++ {
		switch result := k.attempt(ctx, llm, out, s.Settings, failures, func(model.Delta) {}).(type) {
		case events.AssistantMessage:
			return result, usage.Plus(result.Usage), nil
		case events.ModelFailed:
			usage = usage.Plus(result.Usage)
			if result.RetryIn == 0 && ctx.Err() == nil {
				return events.AssistantMessage{}, usage, &result.Error
			}
			sleep(ctx, time.Now().Add(result.RetryIn))
		}
		err = ctx.Err()
	}
	return events.AssistantMessage{}, usage, err
}
