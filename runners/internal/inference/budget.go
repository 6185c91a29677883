package inference

import (
	"cmp"
	"context"
	"errors"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/runners/internal/budget"
	"github.com/spool-runtime/spool/runners/model"
)

const (
	// denseToken is the bytes in a token of a request, taken low so that a quote errs on the high side.
	denseToken = 3
	// replyShrink is the factor by which a reply's bound is lowered when the budget cannot cover it.
	replyShrink = 4
)

// reserve covers the request with the namespace's budget.
func (t *Attempt) reserve(ctx context.Context) (budget.Reservation, error) {
	if t.models.Budget == nil || t.request.Model.IsRecording() {
		return budget.Reservation{}, nil
	}
	return t.models.Budget.Reserve(ctx, func() budget.Quote {
		// The session's profile is a client's word, so it counts only where the runner knows no better.
		if own := t.models.Profile(t.request.Model); own.Priced || !t.profile.Priced {
			own.Window, own.MaxOutput = cmp.Or(own.Window, t.profile.Window), cmp.Or(own.MaxOutput, t.profile.MaxOutput)
			t.profile = own
		}
		return t.quote()
	})
}

func (t *Attempt) longestReply() int {
	return cmp.Or(t.request.MaxTokens, t.profile.MaxOutput, assumedReply)
}

// quote prices a request with no cache hit and the longest reply.
func (t *Attempt) quote() budget.Quote {
	most := events.Usage{InputTokens: int64(guard.Lower(t.size/denseToken+1, t.profile.Window)), OutputTokens: int64(t.longestReply())}
	if prices := t.profile.PricesAt(most.InputTokens); prices.CacheWrite > prices.Input {
		most.CacheWriteTokens = most.InputTokens
	}
	return budget.Quote{Model: t.request.Model, Priced: t.profile.Priced, USD: t.profile.Cost(most)}
}

// unreserved returns the event for a request that the budget did not cover, or nil if ctx has ended.
func (t *Attempt) unreserved(ctx context.Context, err error) events.Payload {
	refusal, refused := errors.AsType[*events.Failure](err)
	switch {
	case refused && t.profile.Priced && t.settings.MaxTokens == 0 && t.longestReply() > assumedReply:
		// A model's own limit costs dollars, which a small budget may lack though it covers many ordinary replies.
		return events.ModelFailed{Error: *refusal, Unsent: true, MaxTokens: max(t.longestReply()/replyShrink, assumedReply)}
	case refused:
		return events.ModelFailed{Error: *refusal, Unsent: true}
	case ctx.Err() != nil:
		return nil
	default:
		return t.retry.failed(model.Error{Code: events.CodeUnavailable, Retryable: true, Message: err.Error()}, 0)
	}
}
