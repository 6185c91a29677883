package stream

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/spool-runtime/spool/events"
)

// pausedPublisher runs meanwhile before its first message to a subject with a part.
type pausedPublisher struct {
	jetstream.JetStream
	part      string
	meanwhile func()
}

func (p pausedPublisher) PublishMsg(ctx context.Context, msg *nats.Msg, opts ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	if strings.Contains(msg.Subject, p.part) {
		p.meanwhile()
	}
	return p.JetStream.PublishMsg(ctx, msg, opts...)
}

type pausedPurger struct {
	jetstream.Stream
	meanwhile func()
}

func (p pausedPurger) Purge(ctx context.Context, opts ...jetstream.StreamPurgeOpt) error {
	p.meanwhile()
	return p.Stream.Purge(ctx, opts...)
}

func staged(name events.Hash) []events.Event {
	return []events.Event{{Data: events.CheckpointStaged{Change: events.Change{Path: "a", After: events.FileState{Kind: events.FileRegular, Blob: name}}}}}
}

// Each way of naming a blob that is garbage meets a whole sweep before each of its steps, and runs whole before each step of a sweep.
func TestSweepBesidePausedWriters(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 1)
	text := strings.Repeat("x", pieceSize+1)
	name := events.Sum([]byte(text))
	writers := map[string]func(context.Context, *Store) error{
		"commit": func(ctx context.Context, s *Store) error { return must(s.Log("new")).Append(ctx, "w", 0, said(text)) },
		"command": func(ctx context.Context, s *Store) error {
			return s.Send(ctx, "new", "pool", events.Command{ID: "c", Verb: events.VerbSend, Actor: "a", Text: events.Text(text)})
		},
		"image": func(ctx context.Context, s *Store) error {
			return must(s.Log("new")).Append(ctx, "w", 0, staged(must(s.PutBlob(ctx, []byte(text)))))
		},
	}
	for kind, write := range writers {
		for _, pause := range []string{"pins", "new-message", "doomed", "purge"} {
			t.Run(kind+"/"+pause, func(t *testing.T) {
				r := &rig{servers: servers, ctx: t.Context(), namespace: events.Namespace(kind + "_" + strings.ToUpper(pause))}
				r.Store = r.client(t, 0)
				writer, sweeper := r.client(t, 0), r.client(t, 0)
				check(t, r.putBlobs(r.ctx, []events.Blob{{Name: name, Data: []byte(text)}}))
				writing := sync.OnceFunc(func() { check(t, write(r.ctx, writer)) })
				sweeping := sync.OnceFunc(func() { must(sweeper.Sweep(r.ctx, Sweep{})) })
				switch pause {
				case "pins":
					writer.js = pausedPublisher{writer.js, ".pins.", sweeping}
					writing()
				case "new-message":
					part := logPrefix
					if kind == "command" {
						part = commandPrefix
					}
					writer.js = pausedPublisher{writer.js, part, sweeping}
					writing()
				case "doomed":
					sweeper.js = pausedPublisher{sweeper.js, ".doomed", writing}
					sweeping()
				case "purge":
					sweeper.blobs = pausedPurger{sweeper.blobs, writing}
					sweeping()
				}
				if got, err := r.Blob(r.ctx, name); string(got) != text {
					t.Fatalf("the blob is lost: %v", err)
				}
				if swept := must(r.Sweep(r.ctx, Sweep{Erased: map[events.SessionID]bool{"new": true}})); swept.Removed != 1 {
					t.Errorf("once its session is erased, the sweep gives %+v", swept)
				}
				if n := r.count(t, r.blobs, r.blobSubjectOf("*", "*")); n != 0 {
					t.Errorf("%d pieces, pins, leases or marks are left", n)
				}
			})
		}
	}

	r := &rig{servers: servers, ctx: t.Context(), namespace: "gone"}
	r.Store = r.client(t, 0)
	r.append(t, must(r.Log("s")), "small")
	if n := r.count(t, r.blobs, r.blobSubjectOf("*", "*")); n != 0 {
		t.Errorf("a commit that names no blob stored %d messages beside itself", n)
	}
	if err := must(r.Log("late")).Append(r.ctx, "w", 0, staged(name)); !errors.Is(err, events.ErrCorrupt) {
		t.Errorf("a commit that names a blob which has gone: %v", err)
	}
	r.expect(t, "late")
}
