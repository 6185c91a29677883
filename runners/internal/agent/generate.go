package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/compaction"
	"github.com/spool-runtime/spool/runners/model"
)

const (
	firstBackoff = 500 * time.Millisecond
	maxBackoff   = 30 * time.Second
	// maxRetryAfter is the longest wait that a provider can ask of a run.
	maxRetryAfter = 15 * time.Minute
	// maxCalls bounds the calls of one reply.
	maxCalls = 1024
)

var errIdle = errors.New("the model went silent")

func (a *Agent) generate(s *projections.State) func(context.Context) []events.Payload {
	llm, out := a.model, a.rendered
	session, request, settings := s.Session, s.Request, s.Settings
	if p, ok := llm.(*playback); ok {
		llm = p.at(s.ModelTurns)
	}
	offsets := map[events.BlockKind]int{}
	streams := map[events.BlockKind]*guard.Stream{events.BlockText: a.guard.Redactor.Stream(), events.BlockThinking: a.guard.Redactor.Stream()}
	show := func(d model.Delta) {
		kind := cmp.Or(d.Kind, events.BlockText)
		if _, known := streams[kind]; !known {
			return
		}
		if d.Text = streams[kind].Next(d.Text); d.Text == "" {
			return
		}
		a.store.PublishPiece(session, stream.Piece{Request: request.Seq, Kind: kind, Offset: offsets[kind], Text: d.Text})
		offsets[kind] += len(d.Text)
	}
	verifies := request.Intent.Verify != nil
	if verifies {
		settings.MaxAttempts, show = 0, func(model.Delta) {}
	}
	return func(ctx context.Context) []events.Payload {
		a.sent = out
		result := a.kit.attempt(ctx, llm, out, settings, request.Failures, show)
		if reply, ok := result.(events.AssistantMessage); ok && verifies {
			result = events.CompactionVerified{Missed: compaction.Missed(reply.Blocks.Text()), Usage: reply.Usage}
		}
		if result == nil {
			return nil
		}
		return []events.Payload{result}
	}
}

// send sends a request once. It returns the reply or the failure, or nil if ctx ended before anything was spent.
func send(ctx context.Context, llm model.Model, out rendering, settings events.Settings, failures int, show func(model.Delta)) events.Payload {
	open, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	idle := time.AfterFunc(settings.IdleTimeout, func() { cancel(errIdle) })
	defer idle.Stop()
	emit := func(d model.Delta) {
		idle.Reset(settings.IdleTimeout)
		if d.Text != "" && open.Err() == nil {
			show(d)
		}
	}
	reply, err := contain(open, stopGrace, func() (model.Reply, error) { return llm.Generate(open, out.request, emit) })
	if err == nil {
		err = checkReply(reply)
	}
	if cause, ok := errors.AsType[*model.Error](err); ok {
		reply.Usage = cmp.Or(cause.Usage, reply.Usage)
	}
	switch {
	case err == nil:
		return complete(reply, out)
	case ctx.Err() != nil && reply.Usage.IsZero():
		return nil
	case ctx.Err() != nil:
		err = &model.Error{Code: events.CodeInterrupted, Message: "the request was given up"}
	case errors.Is(context.Cause(open), errIdle):
		err = &model.Error{Code: events.CodeIdleTimeout, Retryable: true, Message: fmt.Sprintf(
			"%s sent nothing for %s: if it is only slow, raise --idle-timeout", out.request.Model, settings.IdleTimeout)}
	}
	event := failed(err, failures+1, settings.MaxAttempts)
	event.Usage = reply.Usage
	return event
}

func checkReply(reply model.Reply) error {
	size := 0
	for _, b := range reply.Blocks {
		size += len(b.Text) + len(b.ID) + len(b.Tool) + len(b.Arguments) + len(b.Opaque)
	}
	if size > events.MaxTextSize || len(reply.Blocks.Calls()) > maxCalls {
		return fmt.Errorf("the reply is over the limit of %d MiB or %d calls: set a lower --max-tokens", events.MaxTextSize>>20, maxCalls)
	}
	return nil
}

// complete fills in what the provider left out, before the reply is stored.
func complete(reply model.Reply, out rendering) events.AssistantMessage {
	message := events.AssistantMessage{Blocks: named(reply.Blocks, out.request.Turn), Stop: cmp.Or(reply.Stop, events.StopEnd), Usage: reply.Usage}
	if message.Usage.IsZero() {
		size := 0
		for _, block := range message.Blocks {
			size += len(block.Text) + len(block.Arguments)
		}
		message.Usage = events.Usage{InputTokens: tokens(out.size), OutputTokens: tokens(size), Estimated: true}
	}
	return message
}

// named gives each call arguments, and an id of its own within the reply, so that every later reader sees the same.
func named(blocks events.Blocks, turn int) events.Blocks {
	blocks = slices.Clone(blocks)
	taken := map[string]bool{"": true}
	for i := range blocks {
		block := &blocks[i]
		if block.Kind != events.BlockCall {
			continue
		}
		for n := i; taken[block.ID]; n++ {
			block.ID = fmt.Sprintf("call_%d_%d", turn, n)
		}
		taken[block.ID] = true
		if strings.TrimSpace(string(block.Arguments)) == "" {
			block.Arguments = "{}"
		}
	}
	return blocks
}

func tokens(size int) int64 {
	return int64((size + projections.BytesPerToken - 1) / projections.BytesPerToken)
}

// failed decides whether and when to try again after the nth failure in a row.
func failed(err error, n, maxAttempts int) events.ModelFailed {
	cause, ok := errors.AsType[*model.Error](err)
	if !ok {
		cause = &model.Error{Message: err.Error()}
	}
	event := events.ModelFailed{
		Error:  events.Failure{Code: cmp.Or(cause.Code, events.CodeModel), Message: events.Text(cause.Message)},
		Status: cause.Status,
	}
	switch {
	case cause.Code == events.CodeContextOverflow: // the fold decides whether a smaller request follows
		event.Overflow = compaction.ParseOverflow(cause.Message)
	case !cause.Retryable, maxAttempts == 0:
	case cause.RetryAfter > maxRetryAfter:
		event.Error.Message += events.Text(fmt.Sprintf(" (the provider asks for a wait of %s; resume the session then)", cause.RetryAfter.Round(time.Second)))
	case n >= maxAttempts:
		event.Error.Message += events.Text(fmt.Sprintf(" (attempt %d of %d)", n, maxAttempts))
	case cause.RetryAfter > 0:
		event.RetryIn = cause.RetryAfter
	default:
		// The jitter keeps sessions that failed together from coming back together.
		backoff := min(firstBackoff<<min(n-1, 16), maxBackoff)
		event.RetryIn = (backoff - rand.N(backoff/4)).Round(time.Millisecond)
	}
	return event
}
