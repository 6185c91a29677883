package store

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
)

// Each of these ids starts like another.
var ids = []events.SessionID{"a", "a-", "a0", "aa", "A", "aaa"}

func TestQueriesEqualAPlainFoldAfterEveryEvent(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	w.verify()
	for range 120 {
		w.commit("s", 1, w.plausible)
		w.verify()
	}
	if all := w.plainFold()[0]; len(all.Receipts) < 5 || w.sessions["s"].state.Run < 3 {
		t.Fatalf("the history is too plain to show anything: %+v", all.Summary)
	}
}

func TestLong_InterleavedSessions(t *testing.T) {
	w := newWorld(t, 4)
	for range 6 {
		w.grow(40, ids...)
		w.verify()
	}
	db := w.open()
	defer db.Close()
	for _, id := range []events.SessionID{"", "ab", "aaaa"} {
		_, found, err1 := db.Session(id)
		messages, err2 := db.Messages(id)
		receipts, err3 := db.Receipts(id)
		if err := errors.Join(err1, err2, err3); err != nil || found || len(messages)+len(receipts) > 0 {
			t.Errorf("the absent session %q gave %v, %v, %v, %v", id, found, messages, receipts, err)
		}
	}
}

func TestBatchBoundaries(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	w.grow(batchCommits, ids...)
	w.verify() // ends exactly on a boundary
	w.grow(50, ids...)
	w.verify()
	check(t, w.compare(Options{Rebuild: true}, w.plainFold()))
}

func TestLong_LargeContent(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	large := func(mark string) string { return mark + strings.Repeat("\xff\x00é", batchBytes/4) }
	w.record("s",
		events.SessionStarted{Kind: events.KindAgent},
		events.UserMessage{Text: events.Text(large("prompt"))},
		events.ModelRequested{},
		events.AssistantMessage{Blocks: events.Blocks{{Kind: events.BlockCall, Arguments: events.JSON(large("arguments"))}}},
		events.UserMessage{Text: events.Text(large("queued"))})
	w.verify()
	w.record("s",
		events.ToolFinished{Output: events.Text(large("output"))},
		events.AssistantMessage{Blocks: events.Blocks{{Kind: events.BlockText, Text: events.Text(large("answer"))}}},
		events.RunFinished{Status: events.StatusCompleted})
	want := w.plainFold()
	if string(want[0].Receipts[0].Output) != large("output") || string(want[0].Summary.Result) != large("answer") {
		t.Fatal("the log did not keep the content")
	}
	check(t, w.compare(Options{}, want))
	check(t, w.compare(Options{Rebuild: true}, want))
}

func TestDamageStaysInItsSession(t *testing.T) {
	w := newWorld(t, 1)
	w.grow(60, "sound", "forged", "garbled", "headless")
	w.verify()
	subject := func(id string) string { return fmt.Sprintf("spool.log.%.1s.default.%s", events.Sum([]byte(id)), id) }
	next := w.author("forged").log.Head().Seq + 1
	forged, _, err := events.Commit{Format: 1, Seq: next, Events: []events.Event{{Time: w.clock, Data: events.UserMessage{Text: "forged"}}}}.Encode()
	check(t, err)
	for id, data := range map[string][]byte{"forged": forged, "garbled": []byte("garbage")} {
		_, err := w.js.Publish(t.Context(), subject(id), data)
		check(t, err)
	}
	w.grow(10, "sound")
	w.verify()

	log, err := w.js.Stream(t.Context(), "SPOOL_LOG_0")
	check(t, err)
	check(t, log.Purge(t.Context(), jetstream.WithPurgeSubject(subject("headless")), jetstream.WithPurgeKeep(2)))
	check(t, w.compare(Options{Rebuild: true}, w.plainFold()))
	w.grow(10, "sound", "headless")
	w.verify()

	db := w.open()
	defer db.Close()
	for id, want := range map[events.SessionID]string{
		"sound": "", "forged": fmt.Sprint("before event ", next), "garbled": "does not decode", "headless": "event 0 is followed by",
	} {
		summary, _, err := db.Session(id)
		if err != nil || !strings.Contains(summary.Damage, want) || want == "" && summary.Damage != "" {
			t.Errorf("session %s has damage %q, %v; want %q", id, summary.Damage, err, want)
		}
	}
}

func TestNamespacesAndStoresShareADirectory(t *testing.T) {
	first, elsewhere := newWorld(t, 1), newWorld(t, 2)
	elsewhere.dir = first.dir
	worlds := []*world{first, first.in(stream.Options{Namespace: "DEFAULT"}), elsewhere}
	for range 2 {
		for n, w := range worlds {
			w.grow(10+n, "s")
			w.verify()
		}
	}
}
