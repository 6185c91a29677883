package store

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
)

func (w *world) await(what string, holds func() bool) {
	w.Helper()
	for deadline := time.Now().Add(90 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatalf("gave up waiting until %s", what)
		}
	}
}

// serve runs a server on the world's directory.
func (w *world) serve() (s *Server, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	s, done := NewServer(w.dir, w.log, slog.New(slog.DiscardHandler)), make(chan error)
	go func() { done <- s.Run(ctx) }()
	stop = sync.OnceFunc(func() { cancel(); check(w.T, <-done) })
	w.Cleanup(stop)
	w.await("the server listens", func() bool { return s.Stats().Listening })
	return s, stop
}

// dial compares every query with a plain fold, and reports whether the asker made projections of its own.
func (w *world) dial(opts Options) (own bool) {
	w.Helper()
	dir := filepath.Join(w.TempDir(), "own")
	db, err := Dial(w.Context(), dir, w.log, opts)
	check(w.T, err)
	defer func() { check(w.T, db.Close()) }()
	want := w.plainFold()
	listed, err := db.Sessions()
	check(w.T, err)
	if len(listed) != len(want) {
		w.Fatalf("%d sessions are listed, want %d", len(listed), len(want))
	}
	for i, summary := range listed {
		alone, _, err1 := db.Session(summary.Session)
		messages, err2 := db.Messages(summary.Session)
		receipts, err3 := db.Receipts(summary.Session)
		_, err4 := db.Passes(summary.Session)
		check(w.T, errors.Join(err1, err2, err3, err4, differ([]answer{{alone, messages, receipts}}, want[i:i+1])))
	}
	if _, found, err := db.Session("absent"); found || err != nil {
		w.Errorf("a session that is not there: found %v, %v", found, err)
	}
	matches, err := db.Search("PLAIN", 2)
	if err != nil || len(matches) != 2 {
		w.Errorf("the search found %v, %v", matches, err)
	}
	_, err = os.Stat(dir)
	return !errors.Is(err, fs.ErrNotExist)
}

func TestAServerAnswersWithAllThatTheAskerHasSeen(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2)
	w.grow(40, "a", "b")
	s, stop := w.serve()
	for _, opts := range []Options{{}, {Rebuild: true}} {
		w.grow(20, "a", "b", "c")
		if w.dial(opts) {
			t.Errorf("with %+v the asker made projections of its own", opts)
		}
	}
	w.await("the sessions are counted", func() bool {
		total := 0
		for _, n := range s.Stats().Sessions {
			total += n
		}
		return total == 3
	})

	other := w.in(stream.Options{Namespace: "other"})
	other.grow(30, "a")
	if !other.dial(Options{}) {
		t.Error("the server of another namespace answered")
	}

	check(t, Scrub(t.Context(), w.dir, w.log))
	stop()
	if !w.dial(Options{}) {
		t.Error("a server that has stopped answered")
	}
	w.verify() // it left a sound directory, and no lock
}

func TestALargeAndSlowAnswerArrivesWhole(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	text := events.Text(strings.Repeat("0123456789\xff", int(w.js.Conn().MaxPayload())/10))
	w.record("s", events.SessionStarted{Kind: events.KindAgent}, events.UserMessage{Text: text})
	s, _ := w.serve()
	db, err := Dial(t.Context(), t.TempDir(), w.log, Options{})
	check(t, err)
	defer db.Close()

	// The projections stay busy until the asker has been told to wait, and has come back.
	again, err := w.js.Conn().SubscribeSync("spool.query.default.*")
	check(t, err)
	busy := <-s.turn
	go func() { _, _ = again.NextMsgWithContext(t.Context()); s.turn <- busy }()
	messages, err := db.Messages("s")
	if err != nil || len(messages) != 1 || messages[0].Content != text || db.remote.own != nil {
		t.Errorf("got %d messages, from its own projections: %v, error %v", len(messages), db.remote.own != nil, err)
	}
}

func TestAServerDeclinesWhatItCannotAnswer(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	w.serve()
	pack := func(req request) []byte {
		data, err := msgpack.Marshal(req)
		check(t, err)
		return data
	}
	sessions := question{Topic: askSessions}
	for want, data := range map[string][]byte{
		"not a query":      []byte("hello"),
		"of version":       pack(request{Version: version + 1, Question: sessions}),
		"no longer kept":   pack(request{Version: version, Ticket: 99}),
		"has no byte -1":   pack(request{Version: version, Question: sessions, Offset: -1}),
		`"weather" is not`: pack(request{Version: version, Question: question{Topic: "weather"}}),
	} {
		var got reply
		for to := stream.Projector(""); got.Declined == "" && !got.Last; to = got.Server {
			answer, err := w.log.Query(t.Context(), to, data, time.Minute)
			check(t, errors.Join(err, msgpack.Unmarshal(answer, &got)))
		}
		if !strings.Contains(got.Declined, want) {
			t.Errorf("declined with %q, want %q", got.Declined, want)
		}
	}
}
