package audit

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
)

var (
	testKey    = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	testPublic = testKey.Public().(ed25519.PublicKey)
	longText   = strings.Repeat("long ", events.InlineLimit/4)
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// world is a namespace on a real server, with an admin's rights.
type world struct {
	t testing.TB
	*stream.Store
	ctx  context.Context
	conn *nats.Conn
	js   jetstream.JetStream
}

func startServer(t testing.TB) *nats.Conn {
	s := must(server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir()}))
	s.Start()
	conn := must(nats.Connect("", nats.InProcessServer(s), nats.Timeout(time.Minute)))
	t.Cleanup(func() { conn.Close(); s.Shutdown(); s.WaitForShutdown() })
	return conn
}

func newWorld(t testing.TB, conn *nats.Conn, shards int) *world {
	w := &world{t: t, ctx: t.Context(), conn: conn, js: must(jetstream.New(conn))}
	w.Store = must(stream.Open(w.ctx, conn, stream.Options{Namespace: events.NewID[events.Namespace](), Shards: shards}))
	t.Cleanup(w.Close)
	return w
}

// add appends one commit.
func (w *world) add(id events.SessionID, list ...events.Payload) events.Head {
	log := must(w.Log(id))
	ok(w.t, log.SeekEnd(w.ctx))
	var all []events.Event
	for _, data := range list {
		all = append(all, events.Event{Time: time.Now(), Actor: "user:ann", Data: data})
	}
	ok(w.t, log.Append(w.ctx, "writer", 1, all))
	return log.Head()
}

func say(text string) events.Payload { return events.UserMessage{Text: events.Text(text)} }

// chat writes a session of four commits: events 1-2, 3-4, 5-6 and 7-8.
func (w *world) chat(id events.SessionID, word string) (head events.Head) {
	w.add(id, events.SessionStarted{Kind: events.KindAgent, Root: id}, say("first"))
	for n := range 3 {
		head = w.add(id, say(fmt.Sprint(word, n)), say("and more"))
	}
	return head
}

func (w *world) stored(id events.SessionID) (all [][]byte) {
	ok(w.t, storeLogs{w.Store}.commits(w.ctx, id, func(data []byte) error { all = append(all, data); return nil }))
	return all
}

func (w *world) purge(name, subject string) {
	ok(w.t, must(w.js.Stream(w.ctx, name)).Purge(w.ctx, jetstream.WithPurgeSubject(subject)))
}

// replace does to a log what an admin of the server could.
func (w *world) replace(id events.SessionID, commits [][]byte) {
	subject := fmt.Sprintf("spool.log.%x.%s.%s", events.Sum([]byte(id))[0]>>4, w.Namespace(), id)
	w.purge(must(w.js.StreamNameBySubject(w.ctx, subject)), subject)
	for _, data := range commits {
		must(w.js.Publish(w.ctx, subject, data))
	}
}

func (w *world) erase(id events.SessionID) {
	w.add(id, events.SessionErased{})
	ok(w.t, w.Purge(w.ctx, id))
}

func (w *world) seal(previous *Seal) Seal {
	seal, _, err := MakeSeal(w.ctx, w.Store, testKey, previous)
	ok(w.t, err)
	return seal
}

func (w *world) verify(id events.SessionID, seals ...Seal) string {
	return findings(must(Verify(w.ctx, w.Store, id, seals...)))
}

func findings(r Report) string {
	var all []string
	for _, f := range r.Faults {
		all = append(all, fmt.Sprintf("%s:%d %s", f.Session, f.Seq, f.Kind))
	}
	for _, e := range r.Erased {
		all = append(all, fmt.Sprintf("%s:%d erased%s", e.Session, e.Seq, map[bool]string{true: " in part"}[e.Unfinished]))
	}
	return strings.Join(all, ", ")
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
