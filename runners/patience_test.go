package runners_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

func TestAFallbackTakesOverAtItsOwnPriceAndHandsBack(t *testing.T) {
	t.Parallel()
	var down atomic.Bool
	w := newProviderWorld(t, func(req scripted.Request) scripted.Reply {
		isFirstChoice := req.Model == claude.Name()
		if isFirstChoice && req.Turn == 2 && !down.Swap(true) {
			return scripted.Reply{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"5"}}}
		}
		reply := calls("wordy")
		if !isFirstChoice {
			reply.Text, reply.Pace = "Slowly.", 200*time.Millisecond
		} else if down.Load() {
			reply = scripted.Reply{Text: "done"}
		}
		reply.InputTokens, reply.OutputTokens = 1000, 100
		return reply
	}, wordy)
	p := w.start("")
	summary := p.run("s", using(claude).With(events.Settings{FallbackModels: []events.ModelRef{gpt}}))
	equal(t, "result", summary.Result, "done")
	equal(t, "model", summary.Model, claude)
	asked := w.asked()
	equal(t, "the third request", asked[2].Model, gpt.Name())
	contains(t, "the last request", events.Text(asked[len(asked)-1].Body), "Scripted thought 1.")
	equal(t, "cost in tenths of a cent", int(*summary.CostUSD*1000+0.5), 2*6+(summary.Turns-2)*3)
	equal(t, "requests replayed", must(p.Replay(w.ctx, "s")), len(asked))
}

func TestAFallbackMustBeUsableBeforeTheRunStarts(t *testing.T) {
	t.Parallel()
	w := newProviderWorld(t, turns())
	p := w.start("")
	for want, settings := range map[string]events.Settings{
		"no known provider":    {FallbackModels: []events.ModelRef{"opnai/m"}},
		"price of openai/mine": {FallbackModels: []events.ModelRef{"openai/mine"}, MaxUSD: 1},
	} {
		_, err := p.Run(w.ctx, runners.Task{Prompt: "go", Settings: using(claude).With(settings)})
		if !errors.Is(err, events.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAWaitShowsInTheSummary(t *testing.T) {
	t.Parallel()
	w := newWorld(t, turns(scripted.Reply{Status: http.StatusTooManyRequests, Text: "slow down", Header: http.Header{"Retry-After": {"1200"}}}))
	p := w.start("")
	p.serve(runners.ServeOptions{})
	session := p.submit("s")
	w.eventually("the wait", func() bool {
		summary, _ := session.Summary(w.ctx)
		return summary.Retry != nil && summary.Retry.Error.Code == events.CodeRateLimit && summary.Retry.At.Sub(summary.Updated) == 20*time.Minute
	})
	must(session.Cancel(w.ctx, client.Options{}))
	equal(t, "the wait after a cancel", p.wait("s").Retry, nil)
}

func TestFiftyJobsGetThroughALimitAndAnOutage(t *testing.T) {
	t.Parallel()
	var inFlight, served, failures atomic.Int64
	w := newWorld(t, func(req scripted.Request) scripted.Reply {
		defer inFlight.Add(-1)
		switch {
		case inFlight.Add(1) > 4:
			return scripted.Reply{Status: http.StatusTooManyRequests}
		case served.Load() >= 60 && failures.Add(1) <= 5:
			return scripted.Reply{Status: http.StatusInternalServerError}
		}
		served.Add(1)
		time.Sleep(20 * time.Millisecond)
		return turns(calls("wordy"), calls("wordy"))(req)
	}, wordy)
	p := w.start("")
	p.serve(runners.ServeOptions{})
	for n := range 50 {
		p.submit(events.SessionID(fmt.Sprint(n)))
	}
	for n := range 50 {
		equal(t, "result", p.wait(events.SessionID(fmt.Sprint(n))).Result, "done")
	}
}

func TestASmallBudgetGetsShorterRepliesAndNoRefusal(t *testing.T) {
	t.Parallel()
	w := newProviderWorld(t, turns(calls("wordy")), wordy)
	p := w.start("")
	must(0, p.SetBudget(w.ctx, 1, runners.PerDay))
	equal(t, "result", p.run("s", using(claude)).Result, "done")
	for _, req := range w.asked() {
		equal(t, "max_tokens", maxTokens(req), 32000)
	}
}

func TestASmallFallbackCostsNeitherTheRunNorTheContext(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		window      int
		retryAfter  string
		compactions int
		answers     string
	}{
		"a short wait":                    {4000, "2", 0, claude.Name()},
		"a long wait":                     {4000, "600", 1, "small"},
		"a fallback that nothing fits in": {500, "2", 0, claude.Name()},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var refused atomic.Bool
			w := newProviderWorld(t, func(req scripted.Request) scripted.Reply {
				switch {
				case refused.Load():
					return scripted.Reply{Text: req.Model}
				case req.Turn < 10:
					return calls("wordy")
				}
				refused.Store(true)
				return scripted.Reply{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {tc.retryAfter}}}
			}, wordy)
			w.profiles = []events.Profile{{Model: "openai/small", Window: tc.window}}
			p := w.start("")
			settings := events.Settings{System: events.Text(strings.Repeat("word ", 800)), FallbackModels: []events.ModelRef{"openai/small"}}
			equal(t, "result", p.run("s", using(claude).With(settings)).Result, events.Text(tc.answers))
			equal(t, "compactions", len(payloads[events.CompactionCompleted](p.log("s"))), tc.compactions)
			must(p.Replay(w.ctx, "s"))
		})
	}
}

func TestAFallbackThatCannotHoldThePromptIsPassedOver(t *testing.T) {
	t.Parallel()
	w := newProviderWorld(t, turns(scripted.Reply{Status: http.StatusTooManyRequests, Text: "slow down", Header: http.Header{"Retry-After": {"600"}}}))
	w.profiles = []events.Profile{{Model: "openai/small", Window: 500}}
	p := w.start("")
	p.serve(runners.ServeOptions{})
	settings := events.Settings{System: events.Text(strings.Repeat("word ", 800)), FallbackModels: []events.ModelRef{"openai/small"}}
	must(p.Submit(w.ctx, runners.Task{Session: "s", Prompt: "go", Settings: using(claude).With(settings)}, ""))
	w.eventually("the wait for the first model", func() bool {
		summary, _ := p.Session("s").Summary(w.ctx)
		return summary.Retry != nil && summary.Retry.Error.Code == events.CodeRateLimit
	})
	contains(t, "the failure", payloads[events.ModelFailed](p.log("s"))[1].Error.Message, "the fallback openai/small is passed over")
}
