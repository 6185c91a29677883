package stream

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/spool-runtime/spool/events"
)

func init() { calm = append(calm, timers) }

func timers(t *testing.T, r *rig) {
	set := func(id events.CommandID, wait time.Duration) error {
		return r.SetTimer(r.ctx, "s", "p", events.Command{ID: id, Verb: events.VerbResume, Actor: "user:test"}, time.Now().Add(wait))
	}
	queue, err := r.Queue(r.ctx, "p", Commands)
	if err := errors.Join(err, set("kept", time.Hour), set("kept", time.Hour), set("cleared", time.Hour), r.ClearTimer(r.ctx, "s", "cleared"), set("due", -time.Hour)); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(r.ctx)
	var firing sync.WaitGroup
	firing.Go(func() { _ = r.FireTimers(ctx, "p") })
	defer firing.Wait()
	defer stop()
	delivery, err := queue.Next(r.ctx)
	if err != nil || delivery.Command.ID != "due" {
		t.Fatalf("got %+v, %v", delivery, err)
	}
	if letters, err := r.Inbox(r.ctx, "s", 0); err != nil || len(letters) != 1 {
		t.Errorf("the letters are %+v, %v", letters, err)
	}
	info, err := r.info(r.ctx, inboxStream, jetstream.WithSubjectFilter(r.timerSubject("p", "s", "*")))
	if err != nil || info.State.Subjects[r.timerSubject("p", "s", "kept")] != 1 || info.State.Subjects[r.timerSubject("p", "s", "cleared")] != 0 {
		t.Errorf("the inbox is %+v, %v", info, err)
	}

	own := events.SessionID("s").OwnPool()
	check(t, r.SetTimer(r.ctx, "s", own, resume("own"), time.Now()))
	if delivery := must(must(r.Queue(r.ctx, own, Everything)).Next(r.ctx)); delivery.Command.ID != "own" || delivery.Pool != own {
		t.Errorf("a session's own pool got %+v", delivery.InboxMessage)
	}
}
