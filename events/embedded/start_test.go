package embedded

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/internal/witness"
	"github.com/spool-runtime/spool/events/stream"
)

func succeed(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func withStore(b *testing.B, data string, use func(*stream.Store)) (dir string) {
	n, err := Open(b.Context(), data)
	succeed(b, err)
	defer n.Close()
	store, err := stream.Open(b.Context(), n.Conn(), stream.Options{})
	succeed(b, err)
	defer store.Close()
	use(store)
	return n.dir
}

// BenchmarkStart opens and closes a store that has sessions of five commits of 20 KiB each.
func BenchmarkStart(b *testing.B) {
	said := []events.Event{{Time: time.Now(), Data: events.UserMessage{Text: events.Text(strings.Repeat("x", 20<<10))}}}
	for _, megabytes := range []int{1, 50, 500} {
		data := b.TempDir()
		dir := withStore(b, data, func(store *stream.Store) {
			for session := range 10 * megabytes {
				log, err := store.Log(events.SessionID(fmt.Sprint(session)))
				succeed(b, err)
				for range 5 {
					succeed(b, log.Append(b.Context(), "writer", 1, said))
				}
			}
		})
		withStore(b, data, func(*stream.Store) {})
		for _, ending := range []string{"clean", "clean-no-leases", "crash"} {
			b.Run(fmt.Sprintf("%dMB/%s", megabytes, ending), func(b *testing.B) {
				if ending == "clean-no-leases" {
					withoutLeases(b)
				}
				for b.Loop() {
					if ending == "crash" {
						succeed(b, os.Remove(manifestPath(dir)))
						for _, stream := range listStreams(dir) {
							succeed(b, stream.DropDerived())
						}
					}
					withStore(b, data, func(*stream.Store) {})
				}
			})
		}
	}
}

// BenchmarkAppend is a commit of 300 bytes, with its sync.
func BenchmarkAppend(b *testing.B) {
	said := []events.Event{{Time: time.Now(), Data: events.UserMessage{Text: events.Text(strings.Repeat("x", 200))}}}
	withStore(b, b.TempDir(), func(store *stream.Store) {
		log, err := store.Log("s")
		succeed(b, err)
		for b.Loop() {
			succeed(b, log.Append(b.Context(), "writer", 1, said))
		}
	})
}

// BenchmarkRecord is what the recorder adds to each write.
func BenchmarkRecord(b *testing.B) {
	r := newRecorder(withStore(b, b.TempDir(), func(*stream.Store) {}))
	defer r.close()
	for seq := uint64(1); b.Loop(); seq++ {
		succeed(b, r.record(witness.Of(logPrefix+"0", seq, "spool.log.0.default.session", nil)))
	}
}
