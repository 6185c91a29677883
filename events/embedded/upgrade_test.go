package embedded

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/internal/blockfile"
	"github.com/spool-runtime/spool/events/stream"
)

func openStore(t *testing.T, n *Node) *stream.Store {
	store, err := stream.Open(t.Context(), n.Conn(), stream.Options{Shards: 1})
	check(t, err)
	t.Cleanup(store.Close)
	return store
}

func TestAKillDuringTheUpgradeOfTheInboxIsNotDamage(t *testing.T) {
	ctx, live := t.Context(), t.TempDir()
	n := open(t, live)
	say(t, openLog(t, n, "s"), "its start")
	store := openStore(t, n)
	check(t, store.Send(ctx, "s", "p", events.Command{ID: "waiting", Verb: events.VerbSend, Actor: "user:test", Text: "next"}))

	// These are the upgrade's steps up to the new inbox.
	js, err := jetstream.New(n.Conn())
	check(t, err)
	inbox, err := js.Stream(ctx, inboxStream)
	check(t, err)
	command, err := inbox.GetMsg(ctx, 1)
	check(t, err)
	_, err = js.CreateStream(ctx, jetstream.StreamConfig{
		Name: holdingStream, Subjects: []string{"spool.holding.>"}, Metadata: map[string]string{"spool.first_seq": "3"},
	})
	check(t, err)
	_, err = js.Publish(ctx, "spool.holding."+command.Subject[len("spool."):], command.Data)
	check(t, err)
	check(t, js.DeleteStream(ctx, inboxStream))
	n.Close()
	for name, reach := range map[string]func(data string, inbox blockfile.Stream){
		"no inbox":         func(string, blockfile.Stream) {},
		"only a directory": func(_ string, inbox blockfile.Stream) { check(t, os.MkdirAll(inbox.BlockDir(), 0o700)) },
		"half a configuration": func(_ string, inbox blockfile.Stream) {
			check(t, os.MkdirAll(inbox.BlockDir(), 0o700))
			check(t, os.WriteFile(filepath.Join(string(inbox), blockfile.ConfigFile), []byte("{}"), 0o600))
		},
		"an empty inbox": func(data string, _ blockfile.Stream) {
			n := open(t, data)
			openStore(t, n)
			n.Close()
			check(t, os.Remove(manifestPath(n.dir)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			data := filepath.Join(t.TempDir(), "data")
			check(t, os.CopyFS(data, os.DirFS(live)))
			reach(data, streamIn(streamsDir(filepath.Join(data, "nats")), inboxStream))
			n := open(t, data)
			check(t, openStore(t, n).UpgradeInbox(ctx))
			n.Close()
			check(t, os.RemoveAll(manifestPath(n.dir)))

			n = open(t, data)
			incidents(t, n, 0)
			wantDamaged(t, n, map[events.SessionID]bool{"s": false})
			letters, err := openStore(t, n).Inbox(ctx, "s", 0)
			check(t, err)
			var waiting []events.CommandID
			for _, letter := range letters {
				waiting = append(waiting, letter.Command.ID)
			}
			if diff := cmp.Diff([]events.CommandID{"waiting"}, waiting); diff != "" {
				t.Errorf("the inbox (-want +got):\n%s", diff)
			}
		})
	}
}
