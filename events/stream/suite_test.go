package stream

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/spool-runtime/spool/events"
)

// deadline only keeps a broken test from hanging.
const deadline = 5 * time.Minute

type scenario func(*testing.T, *rig)

// calm scenarios leave the servers running, so they share them side by side.
var calm = []scenario{
	appendAndRead, follow, racingWriters, lostAcknowledgement, repeatedPublishes, largeCommit,
	commitsCannotBeRolledUp, forgedCommits, purgedLog, scanSources, scanAcrossReconnects,
	racingBlobWriters, halfWrittenBlob, damagedBlobs, squattedBlob,
	inboxOrder, repeatedCommands, removeLetters, unreadableLetters, returnAndAck, ownQueue,
	signals, namespacesAreApart, invalidNames, racingOpens, missingStreams,
}

// rough scenarios kill servers, one scenario at a time.
var rough = []scenario{leaderKilled, queueSurvivesRestart}

// bulky scenarios are calm ones that store much.
var bulky = []scenario{longLog, blobsInPieces, commandBombs}

func TestOneReplica(t *testing.T)         { runSuite(t, 1, calm, rough) }
func TestThreeReplicas(t *testing.T)      { runSuite(t, 3, calm, rough) }
func TestLong_OneReplica(t *testing.T)    { runSuite(t, 1, bulky, nil) }
func TestLong_ThreeReplicas(t *testing.T) { runSuite(t, 3, bulky, nil) }

func runSuite(t *testing.T, replicas int, calm, rough []scenario) {
	t.Parallel()
	servers := startServers(t, replicas)
	run := func(t *testing.T, s scenario) {
		name := runtime.FuncForPC(reflect.ValueOf(s).Pointer()).Name()
		name = name[strings.LastIndexByte(name, '.')+1:]
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), deadline)
			defer cancel()
			r := &rig{servers: servers, ctx: ctx, namespace: events.Namespace(name)}
			r.Store = r.open(t, servers.nodes[0])
			s(t, r)
		})
	}
	// Scenarios mostly wait, so more run at once than t.Parallel would allow.
	var all sync.WaitGroup
	slots := make(chan struct{}, 4)
	for _, s := range calm {
		slots <- struct{}{}
		all.Go(func() { run(t, s); <-slots })
	}
	all.Wait()
	for _, s := range rough {
		run(t, s)
	}
}

// rig is a scenario's own namespace on the shared servers.
type rig struct {
	*Store
	*servers
	ctx       context.Context
	namespace events.Namespace
}

// open returns another client of the namespace.
func (r *rig) open(t *testing.T, first *node, opts ...nats.Option) *Store {
	t.Helper()
	s, err := Open(r.ctx, r.connect(t, first, opts...), Options{Namespace: r.namespace, Shards: 2})
	check(t, err)
	t.Cleanup(s.Close)
	return s
}

// client spreads clients over the servers.
func (r *rig) client(t *testing.T, n int) *Store { return r.open(t, r.nodes[n%len(r.nodes)]) }

func (r *rig) append(t *testing.T, log *Log, texts ...string) {
	t.Helper()
	for _, text := range texts {
		check(t, log.Append(r.ctx, "writer", 1, said(text)))
	}
}

// expect reads a session from its start, which also checks its chain.
func (r *rig) expect(t *testing.T, id events.SessionID, want ...string) {
	t.Helper()
	var got transcript
	check(t, must(r.Log(id)).Read(r.ctx, got.add))
	same(t, got.texts(), want)
	if n := r.count(t, must(r.Log(id)).from, r.logSubject(id)); n > len(want) {
		t.Fatalf("%d messages hold %d events", n, len(want))
	}
}

// count returns the number of messages on the subjects that match.
func (r *rig) count(t *testing.T, stream jetstream.Stream, filter string) (n int) {
	t.Helper()
	info, err := fetch(r.ctx, r.link, func(ctx context.Context) (*jetstream.StreamInfo, error) {
		return stream.Info(ctx, jetstream.WithSubjectFilter(filter))
	})
	check(t, err)
	for _, messages := range info.State.Subjects {
		n += int(messages)
	}
	return n
}

// plant stores a message past the checks of this package.
func (r *rig) plant(t *testing.T, subject string, data []byte, header nats.Header) {
	t.Helper()
	_, err := r.js.PublishMsg(r.ctx, &nats.Msg{Subject: subject, Data: data, Header: header})
	check(t, err)
}

func said(texts ...string) (list []events.Event) {
	for _, text := range texts {
		list = append(list, events.Event{Time: time.Now(), Data: events.UserMessage{Text: events.Text(text)}})
	}
	return list
}

type transcript struct {
	mu   sync.Mutex
	list []string
}

func (tr *transcript) add(c events.Commit) error {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	for _, e := range c.Events {
		tr.list = append(tr.list, string(e.Data.(events.UserMessage).Text))
	}
	return nil
}

func (tr *transcript) texts() []string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return slices.Clone(tr.list)
}

// background runs fn until the test ends, and fails the test if fn ends sooner.
func (r *rig) background(t *testing.T, fn func(context.Context) error) {
	ctx, cancel := context.WithCancel(r.ctx)
	var running sync.WaitGroup
	running.Go(func() {
		if err := fn(ctx); ctx.Err() == nil {
			t.Errorf("a follower stopped: %v", err)
		}
	})
	t.Cleanup(func() { cancel(); running.Wait() })
}

func numbered(n int) (texts []string) {
	for i := range n {
		texts = append(texts, fmt.Sprint(i))
	}
	return texts
}

var serial atomic.Uint64

// noise returns bytes that do not compress, and differ from call to call.
func noise(size int) string {
	var seed [32]byte
	copy(seed[:], fmt.Sprint(serial.Add(1)))
	data := make([]byte, size)
	_, _ = rand.NewChaCha8(seed).Read(data)
	return string(data)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same(t *testing.T, got, want []string) {
	t.Helper()
	for i := range max(len(got), len(want)) {
		if i >= min(len(got), len(want)) || got[i] != want[i] {
			t.Fatalf("got %d items, want %d; from item %d got %.40q, want %.40q",
				len(got), len(want), i, got[i:min(i+5, len(got))], want[i:min(i+5, len(want))])
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(deadline); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) || t.Failed() {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
