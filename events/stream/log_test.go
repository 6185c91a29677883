package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/spool-runtime/spool/events"
)

func appendAndRead(t *testing.T, r *rig) {
	r.expect(t, "s")
	writer, reader := must(r.Log("s")), must(r.client(t, 1).Log("s"))
	check(t, writer.Append(r.ctx, "runner", 7, said("a", "b")))
	var got []events.Commit
	check(t, reader.Read(r.ctx, func(c events.Commit) error { got = append(got, c); return nil }))
	if len(got) != 1 || got[0].Writer != "runner" || got[0].Fence != 7 || reader.Head() != writer.Head() {
		t.Fatalf("read %+v", got)
	}
	if e := got[0].Events[1]; e.Seq != 2 || e.Session != "s" || e.Namespace != r.namespace {
		t.Fatalf("read %+v", e)
	}

	r.append(t, writer, "c")
	stop := errors.New("stop")
	if err := reader.Read(r.ctx, func(events.Commit) error { return stop }); !errors.Is(err, stop) || reader.Head().Seq != 2 {
		t.Fatalf("a refused commit gave %v and left the cursor at %d", err, reader.Head().Seq)
	}
	if err := reader.Append(r.ctx, "runner", 7, said("stale")); !errors.Is(err, ErrConflict) {
		t.Fatalf("a stale append gave %v", err)
	}
	var rest transcript
	check(t, reader.Read(r.ctx, rest.add))
	same(t, rest.texts(), []string{"c"})
	r.append(t, reader, "d")
	r.expect(t, "s", "a", "b", "c", "d")
}

// longLog crosses the change from single reads to a consumer, and a consumer's batch.
func longLog(t *testing.T, r *rig) {
	log, texts := must(r.Log("s")), numbered(shortRead+scanBatch+10)
	for i, text := range texts {
		r.append(t, log, text)
		if i >= shortRead-2 && i <= shortRead {
			r.expect(t, "s", texts[:i+1]...)
		}
	}
	next := must(r.Log("s"))
	check(t, next.Read(r.ctx, new(transcript).add))
	r.append(t, next, "end")
	r.expect(t, "s", append(texts, "end")...)
}

func follow(t *testing.T, r *rig) {
	log, follower, texts := must(r.Log("s")), must(r.client(t, 2).Log("s")), numbered(20)
	r.append(t, log, texts[:5]...)
	var got transcript
	r.background(t, func(ctx context.Context) error { return follower.Follow(ctx, got.add) })
	eventually(t, "the follower has the past", func() bool { return len(got.texts()) >= 5 })
	r.append(t, must(r.Log("s2")), "another session")
	r.append(t, log, texts[5:]...)
	eventually(t, "the follower has all", func() bool { return len(got.texts()) >= len(texts) })
	same(t, got.texts(), texts)
}

func racingWriters(t *testing.T, r *rig) {
	var logs []*Log
	for n := range 4 {
		logs = append(logs, must(r.client(t, n).Log("s")))
	}
	var want []string
	for place := range 20 {
		results := make([]error, len(logs))
		var race errgroup.Group
		for n, log := range logs {
			race.Go(func() error {
				results[n] = log.Append(r.ctx, "writer", 1, said(fmt.Sprint(place, n)))
				if errors.Is(results[n], ErrConflict) {
					return nil
				}
				return results[n]
			})
		}
		check(t, race.Wait())
		winner := slices.Index(results, nil)
		if winner < 0 || slices.Contains(results[winner+1:], nil) {
			t.Fatalf("place %d: %v", place, results)
		}
		want = append(want, fmt.Sprint(place, winner))
		for _, log := range logs {
			check(t, log.Read(r.ctx, new(transcript).add))
		}
	}
	r.expect(t, "s", want...)
}

func lostAcknowledgement(t *testing.T, r *rig) {
	var w wire
	s := r.open(t, r.nodes[0], nats.SetCustomDialer(&w))
	log, large := must(s.Log("s")), noise(events.InlineLimit+1)
	for _, text := range []string{"first", "second"} {
		w.loseAck("SPOOL_LOG")
		r.append(t, log, text)
	}
	w.loseAck(blobStream)
	r.append(t, log, large)
	w.loseAck(inboxStream)
	check(t, s.Send(r.ctx, "s", "p", prompt("once")))
	if w.lost.Load() != 4 {
		t.Fatalf("%d acknowledgements were lost, want 4", w.lost.Load())
	}
	r.expect(t, "s", "first", "second", large)
	r.expectLetters(t, "s", "once")
}

// repeatedPublishes shows that the guard needs no message id: copies of a commit
// that arrive together through every server, or long after, all learn its one place.
func repeatedPublishes(t *testing.T, r *rig) {
	stores := []*Store{r.client(t, 0), r.client(t, 1), r.client(t, 2)}
	log, texts := must(r.Log("s")), numbered(15)
	var copies []func() error
	for _, text := range texts {
		data, before := encode(log.head, text), *log
		places := make([]Position, len(stores))
		var race errgroup.Group
		for n, s := range stores {
			race.Go(func() (err error) {
				twin := before
				twin.store = s
				places[n], err = twin.publish(r.ctx, data)
				return err
			})
		}
		check(t, race.Wait())
		check(t, log.Read(r.ctx, new(transcript).add))
		if slices.Min(places) != log.at || slices.Max(places) != log.at {
			t.Fatalf("copies of the commit at %d were told %v", log.at, places)
		}
		copies = append(copies, func() error {
			if at, err := before.publish(r.ctx, data); err != nil || at != places[0] {
				return errors.Join(err, fmt.Errorf("a late copy of the commit at %d was told %d", places[0], at))
			}
			return nil
		})
	}
	for _, late := range copies {
		check(t, late())
	}
	r.expect(t, "s", texts...)
}

func encode(after events.Head, text string) []byte {
	data, _, err := events.Commit{
		Format: events.Format, ID: events.NewID[events.CommitID](), Seq: after.Seq + 1, Prev: after.Hash, Writer: "writer", Events: said(text),
	}.Encode()
	return must(data, err)
}

func largeCommit(t *testing.T, r *rig) {
	var texts []string
	for range 40 {
		texts = append(texts, noise(events.InlineLimit))
	}
	log := must(r.Log("s"))
	check(t, log.Append(r.ctx, "writer", 1, said(texts[:15]...))) // just under the limit
	check(t, log.Append(r.ctx, "writer", 1, said(texts...)))      // over the server's max_payload
	r.expect(t, "s", slices.Concat(texts[:15], texts)...)
}

func commitsCannotBeRolledUp(t *testing.T, r *rig) {
	log := must(r.Log("s"))
	r.append(t, log, "a", "b")
	rollup := &nats.Msg{Subject: log.subject, Header: nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}}}
	if _, err := r.js.PublishMsg(r.ctx, rollup); err == nil {
		t.Error("a roll-up was accepted")
	}
	r.expect(t, "s", "a", "b")
}

func expectCorrupt(t *testing.T, err error, place string) {
	t.Helper()
	if !errors.Is(err, events.ErrCorrupt) || !strings.Contains(err.Error(), place) {
		t.Fatalf("got %v, want damage that names %q", err, place)
	}
}

func forgedCommits(t *testing.T, r *rig) {
	for id, test := range map[events.SessionID]struct {
		sound  int
		forged []byte
		place  string
	}{
		"hash":    {2, encode(events.Head{Seq: 2}, "x"), "session hash: the log is damaged: the hash chain breaks before event 3"},
		"gap":     {2, encode(events.Head{Seq: 5}, "x"), "event 2 is followed by event 6"},
		"garbage": {2, []byte("garbage"), "session garbage, after event 2"},
		"long":    {30, encode(events.Head{Seq: 30}, "x"), "before event 31"},
	} {
		r.append(t, must(r.Log(id)), numbered(test.sound)...)
		r.plant(t, r.logSubject(id), test.forged, nil)
		for _, read := range []func(*Log, context.Context, func(events.Commit) error) error{(*Log).Read, (*Log).Follow} {
			var got transcript
			expectCorrupt(t, read(must(r.Log(id)), r.ctx, got.add), test.place)
			same(t, got.texts(), numbered(test.sound))
		}
	}
}

func purgedLog(t *testing.T, r *rig) {
	log := must(r.Log("s"))
	r.append(t, log, "a", "b")
	check(t, log.from.Purge(r.ctx, jetstream.WithPurgeSubject(log.subject), jetstream.WithPurgeKeep(1)))
	expectCorrupt(t, must(r.Log("s")).Read(r.ctx, new(transcript).add), "event 0 is followed by event 2")
	check(t, log.from.Purge(r.ctx, jetstream.WithPurgeSubject(log.subject)))
	expectCorrupt(t, log.Append(r.ctx, "writer", 1, said("c")), "no longer has event 2")
}
