package agent

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/runners/internal/budget"
	"github.com/spool-runtime/spool/runners/internal/provider"
	"github.com/spool-runtime/spool/runners/model"
)

// denseToken is the bytes in a token of a request, taken low so that a quote errs on the high side.
const denseToken = 3

// attempt sends a request once, under the namespace's budget. It returns the
// reply or the failure, or nil if ctx ended before anything was counted.
func (k *Kit) attempt(ctx context.Context, llm model.Model, out rendering, settings events.Settings, failures int, show func(model.Delta)) events.Payload {
	if k.Budget == nil || out.request.Model.Provider() == events.RecordedProvider {
		return send(ctx, llm, out, settings, failures, show)
	}
	profile := settings.Known()
	reservation, err := k.Budget.Reserve(ctx, func() budget.Quote {
		if !profile.Priced {
			profile = k.Profile(out.request.Model)
		}
		return quote(profile, llm, out)
	})
	switch refusal, refused := errors.AsType[*events.Failure](err); {
	case refused:
		return events.ModelFailed{Error: *refusal}
	case err != nil && ctx.Err() != nil:
		return nil
	case err != nil:
		return failed(&model.Error{Code: events.CodeUnavailable, Retryable: true, Message: err.Error()}, failures+1, settings.MaxAttempts)
	}
	var streamed atomic.Int64
	result := send(ctx, llm, out, settings, failures, func(d model.Delta) {
		streamed.Add(int64(len(d.Text)))
		show(d)
	})
	reservation.Settle(profile.Cost(billed(result, events.Usage{InputTokens: tokens(out.size), OutputTokens: tokens(int(streamed.Load()))})))
	return result
}

// quote prices a request with no cache hit and the longest reply.
func quote(profile events.Profile, llm model.Model, out rendering) budget.Quote {
	req := out.request
	most := events.Usage{
		InputTokens:  int64(guard.Lower(out.size/denseToken+1, profile.Window)),
		OutputTokens: int64(cmp.Or(req.MaxTokens, provider.DefaultMaxTokens(rendererOf(llm), req.Model), assumedReply)),
	}
	if profile.CacheWrite > profile.Input {
		most.CacheWriteTokens = most.InputTokens
	}
	return budget.Quote{Model: req.Model, Priced: profile.Priced, USD: profile.Cost(most)}
}

// billed returns what an attempt is taken to have used. A provider charges for a reply
// that is cut short though it gives no count, so that one costs what was seen of it.
func billed(result events.Payload, seen events.Usage) events.Usage {
	switch result := result.(type) {
	case events.AssistantMessage:
		return result.Usage
	case events.ModelFailed:
		code := result.Error.Code
		if !result.Usage.IsZero() || seen.OutputTokens == 0 && code != events.CodeBrokenStream && code != events.CodeIdleTimeout {
			return result.Usage
		}
	}
	return seen
}
