package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/roster"
	"github.com/spool-runtime/spool/runners/internal/ingest"
	"github.com/spool-runtime/spool/runners/internal/web"
	"github.com/spool-runtime/spool/sandbox/dial"
)

// ObeySource returns the events, at least one, that record a command to a source or of one.
func ObeySource(s *projections.State, cmd events.Command) []events.Payload {
	ignore := func(reason events.Text) []events.Payload {
		return []events.Payload{events.SourceIgnored{Reason: reason}}
	}
	under := func(settings events.Settings, data events.Payload) []events.Payload {
		if settings.Equal(s.Settings) {
			return []events.Payload{data}
		}
		return []events.Payload{events.SessionConfigured{Settings: settings}, data}
	}
	switch order := cmd.Source; {
	case s.Kind != events.KindSource:
		return ignore("the session is not a source")
	case order == nil:
		return ignore("a source takes no " + events.Text(cmd.Verb) + " command")
	case order.Declare != nil: // its settings replace the old, so that a grant can be taken back
		return under(events.Settings{}.With(cmd.Settings), *order.Declare)
	case !s.Source.Live:
		return ignore("the source was removed")
	case order.Remove:
		return []events.Payload{events.SourceRemoved{}}
	case order.Pull.Tick && cmd.ID != s.Source.Timer.ID:
		return ignore("the timer was replaced")
	default:
		return under(s.Settings.With(cmd.Settings), *order.Pull)
	}
}

// nextOfSource is [Next] for a source. One that rests has its next tick in the inbox as a timer, so it needs no owner.
func nextOfSource(s *projections.State, now time.Time) Step {
	switch src := s.Source; {
	case src.Orphaned:
		return Record{postCut(src)}
	case src.Unplanned:
		return Record{events.SourceScheduled{At: events.InstantOf(ingest.NextPull(src, now))}}
	case src.Unarmed():
		return arm{}
	case !src.Due():
		return Rest{}
	case s.Takeovers >= maxTakeovers:
		return Record{events.SourcePulled{Source: src.Manifest.Key, Through: s.Seq, Outcome: events.PullFailed, Error: events.Failuref(events.CodeTakeovers, "%d runners in a row stopped during this pull: check their logs and their memory", s.Takeovers)}}
	case src.Manifest.Fetch.Method == http.MethodPost && src.Posting == 0:
		return Judged{events.SourcePosting{}}
	default:
		return pull{}
	}
}

// postCut ends a POST that may have reached its server.
func postCut(src projections.Source) events.SourcePulled {
	return events.SourcePulled{Source: src.Manifest.Key, Through: src.Posting, Outcome: events.PullFailed, Error: events.Failuref(events.CodeInterrupted,
		"its runner stopped during the POST, which may have reached the server and is not sent again: wait for the next tick, or use `spool source pull`")}
}

type (
	// arm brings the server's timers and the list of sources into line with the log.
	arm struct{}
	// pull makes the request whose intent is recorded.
	pull struct{}
)

func (arm) step()  {}
func (pull) step() {}

func (a *Agent) planSource(s *projections.State, now time.Time) Plan {
	if a.blocked != nil {
		return Plan{Blocked: a.blocked}
	}
	switch step := nextOfSource(s, now).(type) {
	case Record:
		return Plan{Record: []events.Payload{step.Event}}
	case Judged:
		return Plan{Record: []events.Payload{step.Event}, Intent: true}
	case arm:
		return Plan{Effect: a.arm(s), Duty: true}
	case pull:
		since := s.Source.Since
		return Plan{Effect: a.pull(s), Moot: func(s *projections.State) bool { return !s.Source.Live || s.Source.Since != since }}
	default:
		return Plan{}
	}
}

func (a *Agent) arm(s *projections.State) effect {
	src, id, through := s.Source, s.Session, s.Seq
	return func(ctx context.Context) []events.Payload {
		var index string
		if src.Live {
			index = src.Manifest.Index
		}
		err := roster.Set(ctx, a.store, id, index)
		if err == nil && src.Timer.ID != "" {
			tick := events.SourceCommand{Pull: &events.SourceRequested{Tick: true}}
			err = a.store.SetTimer(ctx, id, src.Pool, events.Command{ID: src.Timer.ID, Verb: events.VerbSource, Actor: id.Actor(), Source: &tick}, src.Timer.At)
		}
		if err == nil && src.Replaced != "" {
			_ = a.store.ClearTimer(ctx, id, src.Replaced) // one that is left is ignored when it fires
		}
		return a.unlessStopped(ctx, src, events.SourceArmed{Through: through}, err)
	}
}

func (a *Agent) pull(s *projections.State) effect {
	src, through := s.Source, s.Seq
	if refusal := a.checkPull(s); refusal != nil {
		failed := events.SourcePulled{Source: src.Manifest.Key, Through: through, Outcome: events.PullFailed, Error: refusal}
		return func(context.Context) []events.Payload { return []events.Payload{failed} }
	}
	job := ingest.Job{
		Manifest: src.Manifest, Timeout: src.Timeout, Signal: src.Signal, Settings: s.Settings,
		Client: web.New(dial.Dialer{}), Getenv: os.Getenv, Redactor: a.kit.Redactor(s.Settings),
		Put: func(ctx context.Context, blob []byte) (events.Hash, error) {
			if name := events.Sum(blob); slices.Contains(src.Holding.Blobs, name) {
				return name, nil
			}
			return a.store.PutBlob(ctx, blob)
		},
	}
	return func(ctx context.Context) []events.Payload {
		end, err := job.Pull(ctx)
		if err != nil && src.Posting != 0 {
			return []events.Payload{postCut(src)}
		}
		if end.Through = through; end.Error != nil && err == nil {
			a.logger.Info("a pull failed", "source", end.Source, "error", end.Error)
		}
		return a.unlessStopped(ctx, src, end, err)
	}
}

// checkPull refuses a pull that would take a credential to another host, or reach a private one, against the operator's will.
func (a *Agent) checkPull(s *projections.State) *events.Failure {
	if fetch := s.Source.Manifest.Fetch; fetch.Credential != "" {
		if err := a.kit.checkBinding(fetch.Credential, string(fetch.URL)); err != nil {
			return events.Failuref(events.CodeAuth, "%v", err)
		}
	}
	if p := a.Policy; p != nil && !p.Unconfined {
		if err := p.checkPrivateHosts(s.Settings); err != nil {
			return events.Failuref(events.CodeAddressRefused, "%v", err)
		}
	}
	return nil
}

// unlessStopped returns the result of a source's effect. After an error it returns none, so the step is planned again.
func (a *Agent) unlessStopped(ctx context.Context, src projections.Source, result events.Payload, err error) []events.Payload {
	if err == nil {
		return []events.Payload{result}
	}
	if ctx.Err() == nil && !errors.Is(err, stream.ErrUnavailable) {
		a.blocked = fmt.Errorf("source %s cannot write to the store (%w): it goes on when that is mended", src.Manifest.Key, err)
	}
	return nil
}
