package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
)

// File locks belong to an open file and not to a process, so nodes in one
// process contend just as those in several do.

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func open(t *testing.T, dir string) *Node {
	t.Helper()
	n, err := Open(t.Context(), dir)
	check(t, err)
	t.Cleanup(n.Close)
	return n
}

func openLog(t *testing.T, n *Node, id events.SessionID) *stream.Log {
	t.Helper()
	store, err := stream.Open(t.Context(), n.Conn(), stream.Options{Shards: 1})
	check(t, err)
	t.Cleanup(store.Close)
	log, err := store.Log(id)
	check(t, err)
	return log
}

func hosts(nodes ...*Node) []*Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool {
		n.mu.Lock()
		defer n.mu.Unlock()
		return n.host == nil
	})
}

// The server's options say only what was asked for. This looks at the setting
// that each stream's file store consults when it writes.
func TestEveryStreamSyncsEveryWrite(t *testing.T) {
	dir := t.TempDir()
	for _, streams := range []string{"new", "recovered"} {
		n := open(t, dir)
		openLog(t, n, "s")
		all := reflect.ValueOf(n.host.server.GlobalAccount()).Elem().FieldByName("js").Elem().FieldByName("streams")
		if all.Len() != 4 {
			t.Fatalf("found %d %s streams, want 4", all.Len(), streams)
		}
		for name, s := range all.Seq2() {
			config := s.Elem().FieldByName("store").Elem().Elem().FieldByName("fcfg")
			if !config.FieldByName("SyncAlways").Bool() || config.FieldByName("AsyncFlush").Bool() {
				t.Errorf("the %s stream %s does not sync before it acknowledges", streams, name)
			}
		}
		n.Close()
	}
}

func TestRacingOpensShareOneServer(t *testing.T) {
	dir, nodes := filepath.Join(t.TempDir(), "not", "there yet"), make([]*Node, 8)
	var race errgroup.Group
	for i := range nodes {
		race.Go(func() (err error) {
			if nodes[i], err = Open(t.Context(), dir); err == nil {
				t.Cleanup(nodes[i].Close)
			}
			return err
		})
	}
	check(t, race.Wait())
	serving := hosts(nodes...)
	if len(serving) != 1 {
		t.Fatalf("%d nodes serve", len(serving))
	}
	for _, n := range nodes {
		if n.Conn().ConnectedServerId() != serving[0].host.server.ID() {
			t.Error("a node is connected to another server")
		}
	}
}

func TestNoServerStartsWithoutTheLock(t *testing.T) {
	dir := t.TempDir()
	check(t, os.Mkdir(filepath.Join(dir, "nats"), 0o700))
	lock := flock.New(filepath.Join(dir, "nats", "lock"))
	check(t, lock.Lock())
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := Open(ctx, dir); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v", err)
	}
	if entries, _ := os.ReadDir(filepath.Join(dir, "nats")); len(entries) != 1 {
		t.Fatalf("the directory was touched: %v", entries)
	}
	check(t, lock.Unlock())

	n := open(t, dir)
	if got, err := lock.TryLock(); got || err != nil {
		t.Fatalf("beside a host, the lock gave %v, %v", got, err)
	}
	n.Close()
	if got, err := lock.TryLock(); !got {
		t.Fatalf("the host kept the lock: %v", err)
	}
	check(t, lock.Close())
}

func TestGuestsNeedTheSecret(t *testing.T) {
	dir := t.TempDir()
	check(t, os.Mkdir(filepath.Join(dir, "nats"), 0o755))
	check(t, os.WriteFile(hostRecordPath(filepath.Join(dir, "nats")), nil, 0o644))
	n := open(t, dir)
	openLog(t, n, "s")
	check(t, filepath.WalkDir(n.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == n.dir {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if perm := info.Mode().Perm(); perm&0o077 != 0 || path == hostRecordPath(n.dir) && perm != 0o600 {
			t.Errorf("%s has mode %v", path, perm)
		}
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	}))
	c, err := readHostRecord(n.dir)
	check(t, err)
	if host, _, _ := net.SplitHostPort(c.Address); !net.ParseIP(host).IsLoopback() {
		t.Fatalf("the host listens on %s", c.Address)
	}
	for token, want := range map[string]error{"": nats.ErrAuthorization, "wrong": nats.ErrAuthorization, c.Token: nil} {
		conn, err := nats.Connect(c.Address, nats.Token(token), nats.Timeout(time.Minute))
		if !errors.Is(err, want) {
			t.Errorf("token %q gave %v, want %v", token, err, want)
		}
		conn.Close()
	}

	n.Close()
	if _, err := readHostRecord(n.dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the card outlives its host: %v", err)
	}
	if open(t, dir).host.secret == c.Token {
		t.Error("the next host has the same secret")
	}
}

func TestTakeoverLosesNothing(t *testing.T) {
	type writer struct {
		acked atomic.Int64
		stop  atomic.Bool
		done  errgroup.Group
		id    events.SessionID
	}
	dir, writers := t.TempDir(), map[*Node]*writer{}
	var nodes []*Node
	for i := range 4 {
		n, w := open(t, dir), &writer{id: events.SessionID(fmt.Sprint(i))}
		nodes, writers[n] = append(nodes, n), w
		log := openLog(t, n, w.id)
		w.done.Go(func() error {
			for ; !w.stop.Load(); w.acked.Add(1) {
				said := events.UserMessage{Text: events.Text(fmt.Sprint(w.acked.Load() + 1))}
				if err := log.Append(t.Context(), "writer", 1, []events.Event{{Time: time.Now(), Data: said}}); err != nil {
					return err
				}
			}
			return nil
		})
	}
	for len(nodes) > 0 {
		for _, n := range nodes {
			goal := writers[n].acked.Load() + 10
			eventually(t, "every writer goes on", func() bool { return writers[n].acked.Load() >= goal })
		}
		serving := hosts(nodes...)
		if len(serving) != 1 {
			t.Fatalf("%d of %d nodes serve", len(serving), len(nodes))
		}
		host := serving[0]
		writers[host].stop.Store(true)
		check(t, writers[host].done.Wait())
		host.Close()
		nodes = slices.DeleteFunc(nodes, func(n *Node) bool { return n == host })
	}

	last := open(t, dir)
	for _, w := range writers {
		log := openLog(t, last, w.id)
		check(t, log.Read(t.Context(), func(c events.Commit) error {
			if got := c.Events[0].Data.(events.UserMessage).Text; string(got) != fmt.Sprint(c.Seq) {
				return fmt.Errorf("event %d is write %s", c.Seq, got)
			}
			return nil
		}))
		if got := log.Head().Seq; got != uint64(w.acked.Load()) {
			t.Errorf("session %s has %d of %d acknowledged events", w.id, got, w.acked.Load())
		}
	}
}

func TestCardOfADeadHostIsIgnored(t *testing.T) {
	for _, left := range []string{"", "{garbage", fmt.Sprintf(`{"pid":%d,"token":"old"}`, os.Getpid())} {
		dir := filepath.Join(t.TempDir(), "nats")
		check(t, errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(hostRecordPath(dir), []byte(left), 0o600)))
		host, guest := open(t, filepath.Dir(dir)), open(t, filepath.Dir(dir))
		if got := hosts(host, guest); len(got) != 1 || got[0] != host {
			t.Errorf("after the card %q, %d nodes serve", left, len(got))
		}
	}
}

func TestUnusableDirectory(t *testing.T) {
	// Files in the way also stop root, which permissions would not.
	for obstacle, want := range map[string]string{
		"data":                  "choose a directory that you can write to",
		"data/nats/jetstream":   "not a directory",
		"data/nats/lock/x":      "is a directory",
		"data/nats/host.json/x": "host.json",
	} {
		t.Run(obstacle, func(t *testing.T) {
			root := t.TempDir()
			dir, path := filepath.Join(root, "data"), filepath.Join(root, obstacle)
			check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)))
			_, err := Open(t.Context(), dir)
			if text := fmt.Sprint(err); !strings.Contains(text, want) || !strings.Contains(text, dir) || strings.Contains(text, "\n") {
				t.Fatalf("got %q, want one line with the directory and %q", text, want)
			}
			check(t, os.RemoveAll(strings.TrimSuffix(path, "/x")))
			open(t, dir)
		})
	}
}
