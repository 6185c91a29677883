package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/runners"
)

const inbox = "SPOOL_INBOX"

func prompt(id events.CommandID) events.Command {
	return events.Command{ID: id, Verb: events.VerbSend, Actor: "user:test", Text: "go"}
}

// waiting lists a session's commands and timers in the inbox.
func waiting(t *testing.T, store *stream.Store, session events.SessionID) (found []string) {
	t.Helper()
	_, err := store.ExportCommands(limited(t), 0, func(p stream.ExportedCommand, cmd events.Command) {
		if p.Session == session && p.Due.IsZero() {
			found = append(found, string(cmd.ID))
		} else if p.Session == session {
			found = append(found, fmt.Sprint(cmd.ID, " in ", p.Due.Year()))
		}
	})
	check(t, err)
	return found
}

var farOff = time.Date(2100, 6, 1, 0, 0, 0, 0, time.UTC)

// inboxIsKept sends, with a client's credentials, each request and header that can remove a message.
func (c cluster) inboxIsKept(t *testing.T) {
	ctx, store := limited(t), c.open(t, "blue/runner", runners.Config{}).Store()
	check(t, errors.Join(store.Send(ctx, "s", "p", prompt("taken")), store.Send(ctx, "s", "p", prompt("waits")), store.SetTimer(ctx, "s", "p", prompt("timer"), farOff)))
	queue := must(store.Queue(ctx, "p", stream.Commands))
	taken := must(queue.Next(ctx))
	want := waiting(t, store, "s")
	if len(want) != 3 {
		t.Fatalf("the inbox has %v", want)
	}

	conn := c.connect(t, "blue/client")
	js := must(jetstream.New(conn))
	for _, header := range []nats.Header{
		{"Nats-Rollup": {"all"}},
		{"Nats-Rollup": {"sub"}},
		{"Nats-Rollup": {"all"}, "Nats-Stream-Source": {"SPOOL_BLOBS 1 > >"}},
		{"Nats-TTL": {"1s"}},
		{"Nats-Schedule": {"@every 1s"}, "Nats-Schedule-Target": {"spool.in.blue.p.other"}, "Nats-Schedule-Rollup": {"sub"}},
		{"Nats-Schedule-Next": {"purge"}, "Nats-Scheduler": {"spool.timer.blue.p.s.timer"}},
		{"Nats-Rollup": {"all"}, "Nats-Batch-Id": {"b"}, "Nats-Batch-Sequence": {"1"}, "Nats-Batch-Commit": {"1"}},
	} {
		_, err := js.PublishMsg(ctx, &nats.Msg{Subject: "spool.in.blue.p.s", Header: header})
		if _, refused := errors.AsType[*jetstream.APIError](err); !refused {
			t.Errorf("the header %v gave %v", header, err)
		}
	}

	const queueName = "commands+blue+p"
	removals := map[string]string{
		"$JS.API.STREAM.PURGE." + inbox:                                           "",
		"$JS.API.STREAM.DELETE." + inbox:                                          "",
		"$JS.API.STREAM.MSG.DELETE." + inbox:                                      fmt.Sprintf(`{"seq": %d}`, taken.Position),
		"$JS.API.STREAM.UPDATE." + inbox:                                          `{"name": "SPOOL_INBOX", "subjects": ["spool.in.>"], "retention": "workqueue", "max_msgs": 1}`,
		"$JS.API.CONSUMER.DELETE." + inbox + "." + queueName:                      "",
		fmt.Sprintf("$JS.ACK.%s.%s.1.%d.1.1.0", inbox, queueName, taken.Position): "+ACK",
	}
	pusher := 0
	for subject, body := range removals {
		check(t, conn.Publish(subject, []byte(body)))
		// The server itself can be made to publish: an answer, a trace, and what a push consumer delivers.
		check(t, conn.PublishRequest("$JS.API.STREAM.INFO."+inbox, subject, nil))
		check(t, conn.PublishMsg(&nats.Msg{Subject: "spool.owner.blue.s", Header: nats.Header{"Nats-Trace-Dest": {subject}}}))
		pusher++
		blob := fmt.Sprintf("spool.blob.blue.push%d.0", pusher)
		must(js.Publish(ctx, blob, []byte(body)))
		push := fmt.Sprintf(`{"stream_name": "SPOOL_BLOBS", "config": {"name": "push%d", "deliver_subject": %q, "filter_subject": %q, "ack_policy": "none"}}`, pusher, subject, blob)
		must(conn.RequestWithContext(ctx, fmt.Sprintf("$JS.API.CONSUMER.CREATE.SPOOL_BLOBS.push%d", pusher), []byte(push)))
	}
	// A consumer's request names its stream twice, and only the subject is subject to permissions.
	thief := `{"stream_name": "SPOOL_INBOX", "config": {"name": "thief", "ack_policy": "explicit", "filter_subject": "spool.timer.>"}}`
	contains(t, string(must(conn.RequestWithContext(ctx, "$JS.API.CONSUMER.CREATE.SPOOL_LOG_0.thief", []byte(thief))).Data), `"error"`)

	must(js.Publish(ctx, "spool.in.blue.p.flood", []byte("x")))
	check(t, store.Send(ctx, "s", "p", prompt("last")))
	if diff := cmp.Diff(append(want, "last"), waiting(t, store, "s")); diff != "" {
		t.Errorf("the inbox (-want +got):\n%s", diff)
	}
	info := must(must(jetstream.New(c.connect(t, "blue/admin"))).Stream(ctx, inbox)).CachedInfo()
	if config := info.Config; config.Discard != jetstream.DiscardNew || config.MaxMsgs > 0 || info.State.Consumers != 1 {
		t.Errorf("the inbox has the limits of %+v, and %d consumers", config, info.State.Consumers)
	}
}

// inboxUpgrade puts the inbox of an earlier version under the namespace whose runner is at work.
func (c cluster) inboxUpgrade(t *testing.T) {
	ctx, admin := limited(t), must(jetstream.New(c.connect(t, "red/admin")))
	config := must(admin.Stream(ctx, inbox)).CachedInfo().Config
	config.AllowMsgSchedules, config.AllowRollup, config.Discard = true, true, jetstream.DiscardOld
	must(admin.UpdateStream(ctx, config))
	contains(t, squeezed(c.spool(t, "red/admin", 0, "doctor")), "warning inbox a client can empty")

	client := c.open(t, "red/client", runners.Config{}).Store()
	data, _, err := prompt("timer").Encode()
	check(t, err)
	must(admin.PublishMsg(ctx, &nats.Msg{Subject: "spool.timer.red.p.s.timer", Data: data, Header: nats.Header{
		"Nats-Schedule": {"@at " + farOff.Format(time.RFC3339)}, "Nats-Schedule-Target": {"spool.in.red.p.s"},
	}}))

	// A client goes on sending all the while.
	want := []string{"timer in 2100"}
	sending, stop := context.WithCancel(ctx)
	sent := make(chan error)
	go func() {
		var err error
		for n := 0; sending.Err() == nil && err == nil; n++ {
			want = append(want, fmt.Sprint("c", n))
			err = client.Send(ctx, "s", "p", prompt(events.CommandID(fmt.Sprint("c", n))))
			time.Sleep(20 * time.Millisecond)
		}
		sent <- err
	}()
	c.spool(t, "red/admin", 0, "init")
	stop()
	check(t, <-sent)
	// A command whose acknowledgement was lost is there twice, which runners allow for.
	if diff := cmp.Diff(want, slices.Compact(waiting(t, client, "s"))); diff != "" {
		t.Errorf("the inbox after the upgrade (-want +got):\n%s", diff)
	}

	_, err = must(jetstream.New(c.connect(t, "red/client"))).PublishMsg(ctx, &nats.Msg{Subject: "spool.in.red.p.s", Header: nats.Header{"Nats-Rollup": {"all"}}})
	contains(t, fmt.Sprint(err), "rollup not permitted")
	if out := c.spool(t, "red/admin", 0, "doctor"); strings.Contains(out, "spool init") {
		t.Errorf("the doctor still says:\n%s", out)
	}
	c.spool(t, "red/client", 0, "run", "--detach", "--session", "after", "--model", "test/clerk", "--workspace", "portable", "Refund.")
	c.spool(t, "red/client", 3, "wait", "after")
}
