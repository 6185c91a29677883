package stream

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/spool-runtime/spool/events"
)

const (
	relayRegister Register = "relay"
	// codeMessageTooLarge answers a message over the stream's own max_msg_size.
	codeMessageTooLarge jetstream.ErrorCode = 10054
)

// RelayOptions configure [Store.Relay].
type RelayOptions struct {
	// MetadataOnly leaves out what users, models and tools wrote.
	MetadataOnly bool
	// Again forgets the relay's place, to fill a stream that was lost.
	Again bool
	// Ready is called once the relay has its place.
	Ready func()
}

// Relay publishes each event of the namespace to [AuditStream], from where the
// last relay stopped, until ctx ends. Its place moves only past what the stream
// has acknowledged, and message ids let the stream drop what a kill makes it send again.
func (s *Store) Relay(ctx context.Context, opts RelayOptions) error {
	f, err := s.follower(ctx, FollowOptions{FromStart: true, Durable: relayRegister, Ready: opts.Ready})
	if err != nil {
		return err
	}
	if opts.Again {
		clear(f.place.Marks)
	}
	// A stream that goes missing later is a loss to report: a new one would lack all that went before.
	if f.fresh() && !s.forbidden(ctx, "$JS.API.STREAM.INFO."+AuditStream) {
		// A server does not answer a request that it forbids, and publishing may be all that is allowed.
		attempt, cancel := s.attempt(ctx, firstTimeout)
		err := s.ensureAudit(attempt)
		cancel()
		if err != nil && !transient(err) {
			return fmt.Errorf("create stream %s: %w", AuditStream, err)
		}
	}
	return f.run(ctx, func(ctx context.Context, r Record) error {
		if r.Damage != nil {
			s.logger.Warn("a commit cannot be relayed: run `spool audit verify`", "session", r.Session, "error", r.Damage)
		}
		for _, e := range r.Commit.Events {
			if err := s.relay(ctx, e, r.Commit.Hash, opts.MetadataOnly); err != nil {
				return fmt.Errorf("relay event %d of session %s to stream %s: %w", e.Seq, e.Session, AuditStream, err)
			}
		}
		// An erasure cannot reach what this relay had read and not yet published.
		if r.Commit.Tombstone() && s.Permit(ctx, Administer) == nil {
			s.purgeLate(ctx, r.Session)
		}
		return nil
	})
}

// purgeLate tries once, since the relay may lack the right without the server saying so.
func (s *Store) purgeLate(ctx context.Context, id events.SessionID) {
	attempt, cancel := s.attempt(ctx, maxTimeout)
	defer cancel()
	if err := s.purgeRelayed(attempt, id, s.purgeContent); err != nil && ctx.Err() == nil {
		s.logger.Warn("events of an erased session may have been relayed after the erasure: run `spool erase` again", "session", id, "error", err)
	}
}

func (s *Store) relay(ctx context.Context, e events.Event, commit events.Hash, metadataOnly bool) error {
	whole, err := e.MarshalJSON()
	if err != nil {
		return err
	}
	publish := func(data []byte) error {
		msg := &nats.Msg{Subject: relaySubject(e), Data: data, Header: nats.Header{
			// The hash tells the event from one that had its number before the store was restored.
			jetstream.MsgIDHeader:          {fmt.Sprintf("%s.%s.%d.%.12s", e.Namespace, e.Session, e.Seq, commit)},
			jetstream.ExpectedStreamHeader: {AuditStream},
		}}
		return s.retry(ctx, patience, func(ctx context.Context) error {
			_, err := s.js.PublishMsg(ctx, msg)
			if errors.Is(err, jetstream.ErrNoStreamResponse) {
				return fmt.Errorf("%w; if the stream is gone, `spool audit relay --again` fills a new one", err)
			}
			return err
		})
	}
	why := omittedContent
	if !metadataOnly {
		err := publish(whole)
		api, refused := errors.AsType[*jetstream.APIError](err)
		if tooLarge := errors.Is(err, nats.ErrMaxPayload) || refused && api.ErrorCode == codeMessageTooLarge; !tooLarge {
			return err
		}
		why = omittedSize
	}
	brief, err := abridge(whole, why)
	if err != nil {
		return err
	}
	return publish(brief)
}
