package audit

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
)

// family writes a fork with blobs and three children, of which one has a log, and returns its bundle.
func (w *world) family() []byte {
	w.chat("unrelated", "word")
	w.fork("fork", "source", w.chat("source", "word"))
	w.add("fork", say(longText), events.ChildStarted{Child: "child"}, events.ChildStarted{Child: "unborn"}, events.ChildStarted{Child: "erased"})
	w.withFile("fork", "content")
	w.add("child", events.SessionStarted{Kind: events.KindAgent, Root: "fork", Parent: "fork"}, say(longText))
	w.chat("erased", "word")
	w.erase("erased")
	return w.export("fork")
}

func (w *world) export(id events.SessionID) []byte {
	var out bytes.Buffer
	must(Export(w.ctx, w.Store, id, &out))
	return out.Bytes()
}

func (w *world) take(ctx context.Context, bundle []byte) error {
	name := filepath.Join(w.t.TempDir(), "bundle")
	ok(w.t, os.WriteFile(name, bundle, 0o600))
	b, err := OpenBundle(name)
	if err != nil {
		return err
	}
	defer b.Close()
	return b.Import(ctx, w.Store)
}

func TestBundlesMoveLogsByteForByte(t *testing.T) {
	t.Parallel()
	conn := startServer(t)
	from, to := newWorld(t, conn, 2), newWorld(t, conn, 2)
	bundle := from.family()
	for range 2 {
		ok(t, to.take(to.ctx, bundle))
	}
	for _, id := range []events.SessionID{"source", "fork", "child"} {
		equal(t, "the bytes of "+string(id), slices.EqualFunc(to.stored(id), from.stored(id), bytes.Equal), true)
	}
	report := must(Verify(to.ctx, to.Store, ""))
	equal(t, "sessions and faults", fmt.Sprint(report.Sessions, report.Faults), "3 []")

	refused := func(what string, bundle []byte) {
		t.Helper()
		if err := to.take(to.ctx, bundle); err == nil || !strings.Contains(err.Error(), "with another log") {
			t.Errorf("%s: got %v", what, err)
		}
	}
	from.add("child", say("words in its mouth"))
	refused("a bundle that adds to a session", from.export("fork"))
	to.erase("child")
	refused("a bundle that brings back an erased session", bundle)

	log := from.stored("source")
	from.replace("source", slices.Delete(log, 1, 2))
	_, err := Export(from.ctx, from.Store, "fork", io.Discard)
	equal(t, "the export of a damaged log", fmt.Sprint(err), "session source, event 3: events 3 to 4 are missing")
}

func TestAnInterruptedImportGoesOn(t *testing.T) {
	t.Parallel()
	conn := startServer(t)
	from, to := newWorld(t, conn, 1), newWorld(t, conn, 1)
	bundle := from.family()
	// The stream takes two more commits, and then has no room.
	logs := must(to.js.Stream(to.ctx, "SPOOL_LOG_0")).CachedInfo()
	logs.Config.MaxMsgs = int64(logs.State.Msgs) + 2
	must(to.js.UpdateStream(to.ctx, logs.Config))
	ctx, interrupt := context.WithCancel(to.ctx)
	defer interrupt()
	sent := 0
	must(conn.Subscribe(fmt.Sprintf("spool.log.*.%s.source", to.Namespace()), func(*nats.Msg) {
		sent++
		if sent == 3 {
			interrupt()
		}
	}))
	equal(t, "the import fails", to.take(ctx, bundle) != nil, true)
	equal(t, "commits so far", len(to.stored("source")), 2)

	logs.Config.MaxMsgs = -1
	must(to.js.UpdateStream(to.ctx, logs.Config))
	ok(t, to.take(to.ctx, bundle))
	equal(t, "commits", must(Verify(to.ctx, to.Store, "")).Commits, 8)
}

// entries is a bundle taken apart.
type entries map[string][]byte

func unzip(bundle []byte) entries {
	all := entries{}
	for _, f := range must(zip.NewReader(bytes.NewReader(bundle), int64(len(bundle)))).File {
		all[f.Name] = must(io.ReadAll(must(f.Open())))
	}
	return all
}

func (e entries) zip(method uint16) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(e)) {
		must(must(w.CreateHeader(&zip.FileHeader{Name: name, Method: method})).Write(e[name]))
	}
	must(0, w.Close())
	return out.Bytes()
}

func (e entries) manifest(change func(*Manifest)) {
	var m Manifest
	must(0, json.Unmarshal(e[manifestName], &m))
	change(&m)
	e[manifestName] = must(json.Marshal(m))
}

func framed(commits ...[]byte) (log []byte) {
	for _, data := range commits {
		log = append(binary.BigEndian.AppendUint32(log, uint32(len(data))), data...)
	}
	return log
}

func TestBadBundlesLeaveNothing(t *testing.T) {
	t.Parallel()
	conn := startServer(t)
	from, to := newWorld(t, conn, 1), newWorld(t, conn, 1)
	good := from.family()
	with := func(change func(entries)) []byte {
		e := unzip(good)
		change(e)
		return e.zip(zip.Store)
	}
	file := blobsDir + events.Sum([]byte("content")).String()
	before := must(to.js.AccountInfo(to.ctx)).Store
	for want, bundle := range map[string][]byte{
		"cut off, or is not":       good[:len(good)-1],
		"it was cut off":           good[:len(good)/2],
		"is compressed":            unzip(good).zip(zip.Deflate),
		"source, event 3: the":     bytes.Replace(good, []byte("word0"), []byte("ward0"), 1),
		"source, event 7: the":     bytes.Replace(good, []byte("word2"), []byte("ward2"), 1),
		"has no spool-bundle.json": with(func(e entries) { delete(e, manifestName) }),
		"is missing":               with(func(e entries) { delete(e, file) }),
		"does not match its name":  with(func(e entries) { e[file] = []byte("other") }),
		"child, event 1: the log":  with(func(e entries) { delete(e, logsDir+"child") }),
		"events 7 to 8 are":        with(func(e entries) { e[logsDir+"source"] = framed(from.stored("source")[:3]...) }),
		"over 1 MiB":               with(func(e entries) { e[logsDir+"child"] = []byte{0xff, 0xff, 0xff, 0xff} }),
		"child is cut off":         with(func(e entries) { e[logsDir+"child"] = e[logsDir+"child"][:9] }),
		"nothing names":            with(func(e entries) { e["../escape"] = []byte("x") }),
		"is erased":                with(func(e entries) { e[logsDir+"child"] = framed(from.stored("erased")...) }),
		"bad entry":                with(func(e entries) { e.manifest(func(m *Manifest) { m.Sessions[0].Session = "*" }) }),
		"come before it":           with(func(e entries) { e.manifest(func(m *Manifest) { slices.Reverse(m.Sessions) }) }),
		"nothing to do with":       with(func(e entries) { e.manifest(func(m *Manifest) { m.Session = "child" }) }),
		"newer version":            with(func(e entries) { e.manifest(func(m *Manifest) { m.Format++ }) }),
	} {
		if err := to.take(to.ctx, bundle); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	equal(t, "bytes stored", must(to.js.AccountInfo(to.ctx)).Store, before)

	ok(t, to.Send(to.ctx, "child", events.DefaultPool, events.Command{ID: "c", Verb: events.VerbSend, Actor: "user:ann", Text: "hello"}))
	equal(t, "a session that is about to start is in the way", errors.Is(to.take(to.ctx, good), events.ErrInvalid), true)
	equal(t, "sessions", must(Verify(to.ctx, to.Store, "")).Sessions, 0)
	_, version, _ := to.Load(to.ctx, stream.Register("import."+events.Sum(unzip(good)[manifestName]).String()))
	equal(t, "the import's register", version, 0)
}

func TestABundleCannotStandForGigabytes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, startServer(t), 1)
	w.add("s", events.SessionStarted{Kind: events.KindAgent, Root: "s"}, say(longText))
	commit := events.Commit{Format: events.Format, Seq: 3, Prev: events.Sum(w.stored("s")[0])}
	commit.Events = []events.Event{{Data: events.SessionStarted{Roots: []events.Text{events.Text(longText)}}}}
	data, _, err := commit.Encode()
	ok(t, err)
	// The list of one reference becomes a list of 25,000, which is 1 GB.
	name := events.Sum([]byte(longText))
	reference := append([]byte{0xc7, 32, 1}, name[:]...)
	data = bytes.Replace(data, append([]byte{0x91}, reference...), append([]byte{0xdc, 0x61, 0xa8}, bytes.Repeat(reference, 25_000)...), 1)
	e := unzip(w.export("s"))
	e[logsDir+"s"] = append(e[logsDir+"s"], framed(data)...)
	if err := w.take(w.ctx, e.zip(zip.Store)); err == nil || !strings.Contains(err.Error(), "so often") {
		t.Errorf("got %v", err)
	}
}
