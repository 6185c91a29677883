package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/spool-runtime/spool/events"
)

// startAlone starts a server of the test's own on a directory, and returns a function that opens its store.
func startAlone(t *testing.T, dir string) (open func() *Store, stop func()) {
	s := must(server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: dir}))
	s.Start()
	stop = func() { s.Shutdown(); s.WaitForShutdown() }
	t.Cleanup(stop)
	return func() *Store {
		conn := must(nats.Connect("", nats.InProcessServer(s), nats.Timeout(deadline), nats.NoReconnect()))
		t.Cleanup(conn.Close)
		store := must(Open(t.Context(), conn, Options{Shards: 1}))
		t.Cleanup(store.Close)
		return store
	}, stop
}

func resume(id events.CommandID) events.Command {
	return events.Command{ID: id, Verb: events.VerbResume, Actor: "user:test"}
}

// cutShort fails the nth change that is made through it, after making it.
type cutShort struct {
	jetstream.JetStream
	left *int
}

var errCutShort = errors.New("cut short")

func (js cutShort) count(err error) error {
	*js.left--
	if *js.left == 0 {
		return permanentError{errCutShort}
	}
	return err
}

func (js cutShort) PublishMsg(ctx context.Context, msg *nats.Msg, opts ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	ack, err := js.JetStream.PublishMsg(ctx, msg, opts...)
	return ack, js.count(err)
}

func (js cutShort) CreateStream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	made, err := js.JetStream.CreateStream(ctx, config)
	return made, js.count(err)
}

func (js cutShort) UpdateStream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	changed, err := js.JetStream.UpdateStream(ctx, config)
	return changed, js.count(err)
}

func (js cutShort) DeleteStream(ctx context.Context, name string) error {
	return js.count(js.JetStream.DeleteStream(ctx, name))
}

func TestAnUpgradeOfTheInboxThatIsCutShortLosesNothing(t *testing.T) {
	t.Parallel()
	// It changes two streams' subjects, makes two, deletes two, and sends each of three messages twice.
	const changes = 12
	var all sync.WaitGroup
	defer all.Wait()
	for cutAt := 1; cutAt <= changes; cutAt++ {
		all.Go(func() { t.Run(fmt.Sprint(cutAt), func(t *testing.T) { upgradeInTwoGoes(t, cutAt) }) })
	}
}

func upgradeInTwoGoes(t *testing.T, cutAt int) {
	open, _ := startAlone(t, t.TempDir())
	ctx, first := t.Context(), open()
	old := first.inbox.CachedInfo().Config
	old.AllowMsgSchedules, old.Discard = true, jetstream.DiscardOld
	check(t, errors.Join(first.updateStream(ctx, old), first.Send(ctx, "s", "p", resume("a")), first.Send(ctx, "s", "p", resume("b")),
		first.SetTimer(ctx, "s", "p", resume("timer"), time.Now().Add(time.Hour))))
	before := must(first.Inbox(ctx, "s", 0))

	first.js = cutShort{first.js, &cutAt}
	if err := first.UpgradeInbox(ctx); !errors.Is(err, errCutShort) {
		t.Fatalf("the first go gave %v", err)
	}
	check(t, open().UpgradeInbox(ctx))

	last := open()
	check(t, last.Send(ctx, "s", "p", resume("c")))
	var got []events.CommandID
	_, err := last.ExportCommands(ctx, before[1].Position, func(p ExportedCommand, cmd events.Command) {
		if !slices.Contains(got, cmd.ID) && p.Due.IsZero() == (cmd.ID != "timer") {
			got = append(got, cmd.ID)
		}
	})
	check(t, err)
	if diff := cmp.Diff([]events.CommandID{"a", "b", "timer", "c"}, got); diff != "" {
		t.Errorf("the commands after the old inbox's last position (-want +got):\n%s", diff)
	}
	if last.InboxOutdated() || must(last.findStream(ctx, holdingStream)) != nil {
		t.Error("the upgrade is not finished")
	}
}

func TestATimerThatARunnerHasPutOffFiresAfterARestart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	open, stop := startAlone(t, dir)
	ctx, cancel := context.WithTimeout(t.Context(), deadline)
	defer cancel()
	store, due := open(), time.Now().Add(2*time.Second)
	check(t, store.SetTimer(ctx, "s", "p", resume("timer"), due))
	queue := must(store.Queue(ctx, "p", timerLane))
	store.tendTimer(ctx, must(queue.consumer.Next()))
	check(t, store.conn.Flush())
	stop()

	open, _ = startAlone(t, dir)
	store = open()
	var firing sync.WaitGroup
	defer firing.Wait()
	defer cancel()
	firing.Go(func() { _ = store.FireTimers(ctx, "p") })
	delivery := must(must(store.Queue(ctx, "p", Commands)).Next(ctx))
	if early := time.Until(due); delivery.Command.ID != "timer" || early > 0 {
		t.Errorf("got command %s, %s before its time", delivery.Command.ID, early)
	}
}
