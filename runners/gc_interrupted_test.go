package runners_test

import (
	"bytes"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
)

// dying is a connection that breaks when a text is about to be sent on it.
type dying struct {
	net.Conn
	at string
}

func (d dying) InProcessConn() (net.Conn, error) { return d, nil }

func (d dying) Write(data []byte) (int, error) {
	if bytes.Contains(data, []byte(d.at)) {
		d.Close()
	}
	return d.Conn.Write(data)
}

func TestLong_TheNextRemovalFinishesAnInterruptedOne(t *testing.T) {
	t.Parallel()
	collect := func(rt *runners.Runtime) (runners.Removal, error) {
		return rt.Collect(t.Context(), runners.CollectOptions{})
	}
	erase := func(id events.SessionID) func(*runners.Runtime) (runners.Removal, error) {
		return func(rt *runners.Runtime) (runners.Removal, error) {
			return rt.Erase(t.Context(), id, runners.EraseOptions{})
		}
	}
	const firstPurge, blobMark, inboxPadding = "$JS.API.STREAM.PURGE", "PUB spool.blob.", ".padding"
	for _, test := range []struct {
		name, diesAt string
		first, next  func(*runners.Runtime) (runners.Removal, error)
	}{
		{"gc before it purges", firstPurge, collect, collect},
		{"gc among the blobs", blobMark, collect, collect},
		{"gc in the inbox", inboxPadding, collect, collect},
		{"erase in the inbox, and gc", inboxPadding, erase("s"), collect},
		{"gc in the inbox, and erase", inboxPadding, collect, erase("s")},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newNursery(t, obeying)
			p := w.start(w.data)
			// The timer keeps the inbox's block, which has the spent command too.
			timer := events.Command{ID: "tick", Verb: events.VerbResume, Actor: "user:test"}
			must(0, p.Store().SetTimer(w.ctx, "other", "idle", timer, time.Now().Add(time.Hour)))
			p.do("s", t.TempDir(), write("small", erasedMarker))
			p.do("s", "", write("large", strings.Repeat("filler ", 6000)))

			config := w.config
			config.Data = w.data
			config.Conn = must(nats.Connect("", nats.InProcessServer(dying{must(w.server.InProcessConn()), test.diesAt}),
				nats.NoReconnect(), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})))
			doomed := must(runners.Open(w.ctx, config))
			defer doomed.Close()
			if _, err := test.first(doomed); err == nil {
				t.Fatal("the first run did not die")
			}
			contains(t, "after the first run", events.Text(fmt.Sprint(filesHolding(filepath.Dir(w.data), erasedMarker))), "SPOOL_INBOX")

			must(test.next(p.Runtime))
			equal(t, "files with the text", fmt.Sprint(filesHolding(filepath.Dir(w.data), erasedMarker)), "[]")
			pending, _, err := p.Store().Load(w.ctx, "scrub-pending")
			equal(t, "what is pending", string(must(pending, err)), "")
		})
	}
}
