package runners_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections/store"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
	"github.com/spool-runtime/spool/runners/tools"
)

const erasedMarker = "q7zk-private-x9vw"

// traces returns the subjects of the messages, in any stream, that hold a text.
func (p *process) traces(text string) (subjects []string) {
	ctx, js := p.world.ctx, must(jetstream.New(p.conn))
	unpacker := must(zstd.NewReader(nil))
	defer unpacker.Close()
	for name := range js.StreamNames(ctx).Name() {
		from := must(js.Stream(ctx, name))
		for at := uint64(1); ; {
			msg, err := from.GetMsg(ctx, at, jetstream.WithGetMsgSubject(">"))
			if errors.Is(err, jetstream.ErrMsgNotFound) {
				break
			}
			at = must(msg, err).Sequence + 1
			if unpacked, _ := unpacker.DecodeAll(msg.Data, nil); bytes.Contains(append(unpacked, msg.Data...), []byte(text)) {
				subjects = append(subjects, msg.Subject)
			}
		}
	}
	return subjects
}

func filesHolding(dir, text string) (paths []string) {
	must(0, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(text)) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

// projected returns the sessions in the projections, and the number of messages that hold a text.
func (p *process) projected(text string) (ids []events.SessionID, matches int) {
	db := must(store.Open(p.world.ctx, filepath.Join(p.world.data, "projections"), p.Store(), store.Options{}))
	defer db.Close()
	for _, s := range must(db.Sessions()) {
		equal(p.world.t, "damage", s.Damage, "")
		must(db.Messages(s.Session))
		ids = append(ids, s.Session)
	}
	return ids, len(must(db.Search(text, 100)))
}

func (p *process) forkAs(source, id events.SessionID) error {
	_, err := p.Fork(p.world.ctx, source, runners.Moment{}, runners.Task{Session: id})
	return err
}

func (p *process) eraseGives(id events.SessionID, opts runners.EraseOptions, want events.Code) {
	p.world.t.Helper()
	_, err := p.Erase(p.world.ctx, id, opts)
	if failure, _ := errors.AsType[*events.Failure](err); failure == nil || failure.Code != want {
		p.world.t.Errorf("erase %s: got %v, want %s", id, err, want)
	}
}

// beforeCommit runs fn once, while the process's next commit is on its way.
func (p *process) beforeCommit(fn func()) {
	once := sync.OnceFunc(fn)
	p.onCommit.Store(new(func() (bool, bool) { once(); return true, false }))
}

func TestEraseLeavesOnlyTombstones(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	p := w.start(w.data)
	shared := write("shared", "the same in both")
	p.do("other", t.TempDir(), shared)
	p.do("s", t.TempDir(), shared, write("large", erasedMarker+strings.Repeat(" filler", 6000)), delegate(write("small", erasedMarker)))
	child, before := p.children("s")[0], must(p.Store().Log("s"))
	must(0, before.SeekEnd(w.ctx))
	must(0, p.Store().CreateAuditStream(w.ctx))
	must(must(jetstream.New(p.conn)).Publish(w.ctx, "spool.audit.default.s.message.user", []byte(erasedMarker)))
	must(p.Session("s").Compact(w.ctx, client.Options{Pool: "idle", Settings: events.Settings{System: erasedMarker}}))
	put(w.data, "portable/default/s/copy", erasedMarker)
	put(w.data, "runs/default/s/note", erasedMarker)
	_, matches := p.projected(erasedMarker)
	found := fmt.Sprint(p.traces(erasedMarker), filesHolding(w.data, erasedMarker))
	for _, place := range []string{"spool.log.", "spool.blob.", "spool.in.", "spool.audit.", "/projections/", "/runs/"} {
		if !strings.Contains(found, place) || matches == 0 {
			t.Fatalf("the marker is not in %s to begin with: %s", place, found)
		}
	}

	dry := must(p.Erase(w.ctx, "s", runners.EraseOptions{DryRun: true}))
	equal(t, "after a dry run", fmt.Sprint(p.traces(erasedMarker), filesHolding(w.data, erasedMarker)), found)
	// The first try dies with one of the two tombstones written.
	doomed := w.start(w.data)
	doomed.onCommit.Store(new(func() (bool, bool) { return true, true }))
	if _, err := doomed.Erase(w.ctx, "s", runners.EraseOptions{}); err == nil {
		t.Fatal("the first try did not die")
	}
	done := must(p.Erase(w.ctx, "s", runners.EraseOptions{}))
	equal(t, "what went", fmt.Sprint(done.Sessions, done.Blobs, done.Directories), fmt.Sprint([]events.SessionID{"s", child}, dry.Blobs, dry.Directories))

	ids, matches := p.projected(erasedMarker)
	equal(t, "projections", fmt.Sprint(ids, matches), "[other] 0")
	equal(t, "messages", fmt.Sprint(p.traces(erasedMarker)), "[]")
	equal(t, "files, the server's too", fmt.Sprint(filesHolding(filepath.Dir(w.data), erasedMarker)), "[]")
	equal(t, "logs", fmt.Sprint(p.commits("s"), p.commits(child)), "[[session.erased]] [[session.erased]]")
	must(0, must(p.Store().Log("s")).Read(w.ctx, func(c events.Commit) error { return c.Follows(before.Head()) }))
	must(p.Replay(w.ctx, "other"))
	must(p.Checkout(w.ctx, "other", runners.Moment{}, filepath.Join(t.TempDir(), "out")))
	equal(t, "the shared blob", len(p.traces("the same in both")) > 0, true)

	fresh, file := newWorld(t, obeying), filepath.Join(t.TempDir(), "backup")
	must(p.Backup(w.ctx, file))
	must(fresh.start(fresh.data).Restore(w.ctx, file))
	equal(t, "files of a restored copy", fmt.Sprint(filesHolding(filepath.Dir(fresh.data), erasedMarker)), "[]")

	_, running := p.Run(w.ctx, taskOf("s", t.TempDir()))
	_, replaying := p.Replay(w.ctx, "s")
	_, waiting := p.Session("s").Wait(w.ctx, "c", client.Observer{})
	for i, err := range []error{running, replaying, waiting, p.forkAs("s", "f"), p.forkAs("other", "s"), p.Hold(w.ctx, "s", "")} {
		if !errors.Is(err, events.ErrErased) {
			t.Errorf("use %d of an erased session: %v", i, err)
		}
	}
	must(0, p.Store().Send(w.ctx, "s", events.DefaultPool, events.Command{ID: "late", Verb: events.VerbSend, Actor: "a", Text: "x"}))
	p.serve(runners.ServeOptions{})
	p.inboxEmpties("s")
	equal(t, "after a late command", len(p.commits("s")), 1)
}

func TestEraseRefusesAndRaces(t *testing.T) {
	t.Parallel()
	g := newGate()
	w := newWorld(t, obeying, g.tool(tools.Once))
	p, eraser, cascade := w.start(w.data), w.start(w.data), runners.EraseOptions{Cascade: true}

	var running sync.WaitGroup
	running.Go(func() { p.do("s", "", toolCall("gate")) })
	<-g.entered
	eraser.eraseGives("s", cascade, events.CodeSessionRunning)
	must(0, eraser.Hold(w.ctx, "s", "a dispute"))
	close(g.open)
	running.Wait()
	equal(t, "the run that was held half-way", outcomes(p.log("s")), "[ok]")
	eraser.eraseGives("s", cascade, "session_held")
	must(0, eraser.Release(w.ctx, "s"))

	must(0, errors.Join(p.forkAs("s", "f"), p.forkAs("f", "ff"), p.Hold(w.ctx, "ff", "")))
	eraser.eraseGives("s", runners.EraseOptions{}, "session_needed")
	eraser.eraseGives("s", cascade, "session_held")
	must(0, p.Release(w.ctx, "ff"))
	equal(t, "a cascade", fmt.Sprint(must(eraser.Erase(w.ctx, "s", cascade)).Sessions), "[s f ff]")

	p.run("hold-wins", auto)
	eraser.beforeCommit(func() { must(0, p.Hold(w.ctx, "hold-wins", "")) })
	eraser.eraseGives("hold-wins", cascade, "session_held")

	p.run("command-wins", auto)
	eraser.beforeCommit(func() {
		must(p.Session("command-wins").Send(w.ctx, "more", client.Options{}))
		must(0, p.Settle(w.ctx, "command-wins"))
	})
	eraser.eraseGives("command-wins", cascade, events.CodeSessionRunning)

	p.run("fork-wins", auto)
	eraser.beforeCommit(func() { must(0, p.forkAs("fork-wins", "early")) })
	eraser.eraseGives("fork-wins", runners.EraseOptions{}, "session_needed")
	must(p.Collect(w.ctx, runners.CollectOptions{OlderThan: 1 << 60}))
	equal(t, "the fork that won", p.run("early", auto).Status, events.StatusCompleted)
	must(p.Replay(w.ctx, "early"))
	p.projected("go")

	p.run("erase-wins", auto)
	var commits atomic.Int32
	p.onCommit.Store(new(func() (bool, bool) {
		if commits.Add(1) == 1 {
			must(eraser.Erase(w.ctx, "erase-wins", runners.EraseOptions{}))
		}
		return true, false
	}))
	equal(t, "the fork that lost", errors.Is(p.forkAs("erase-wins", "late"), events.ErrErased), true)
	must(p.Collect(w.ctx, runners.CollectOptions{OlderThan: 1 << 60}))
	equal(t, "its log", fmt.Sprint(p.commits("late")), "[[session.erased]]")
}

func TestOutputsPassOverAnErasedChild(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	p := w.start(w.data)
	p.do("s", t.TempDir(), toolCall("agent", "prompt", "x"))
	must(p.Erase(w.ctx, p.children("s")[0], runners.EraseOptions{}))
	equal(t, "outputs", len(must(p.Outputs(w.ctx, "s"))), 0)
}
