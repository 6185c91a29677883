package runners_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/tools"
)

func TestBackupRestoresEverything(t *testing.T) {
	t.Parallel()
	w, dir := newNursery(t, obeying), t.TempDir()
	p, file := w.start(w.data), filepath.Join(t.TempDir(), "backup")
	p.do("s", dir, write("a", "checkpointed"), delegate(write("b", "by a child")))
	must(0, p.forkAs("s", "fork"))
	p.run("fork", auto)
	p.run("gone", auto)
	must(p.Erase(w.ctx, "gone", runners.EraseOptions{}))
	must(p.Submit(w.ctx, runners.Task{Session: "queued", Prompt: strings.Repeat("x", events.InlineLimit+1), Settings: auto}, ""))
	due := time.Now().Add(time.Hour).UTC()
	must(0, p.Store().SetTimer(w.ctx, "s", "pool", events.Command{ID: "timer", Verb: events.VerbResume, Actor: "a"}, due))
	must(p.Store().Swap(w.ctx, "some.value", 0, []byte("kept")))
	contents := must(p.Backup(w.ctx, file))

	w2 := newNursery(t, obeying)
	q, whole := w2.start(w2.data), must(os.ReadFile(file))
	flipped := append([]byte{}, whole...)
	flipped[len(flipped)/2] ^= 1
	for _, bad := range [][]byte{nil, []byte("text"), whole[:len(whole)*2/3], flipped} {
		must(0, os.WriteFile(file+".bad", bad, 0o600))
		_, err := q.Restore(w.ctx, file+".bad")
		equal(t, fmt.Sprintf("a bad file of %d bytes is refused (%v)", len(bad), err), errors.Is(err, events.ErrInvalid), true)
	}
	equal(t, "written from bad files", len(q.traces("")), 0)

	doomed := w2.start(w2.data)
	doomed.killAt(5, true)
	if _, err := doomed.Restore(w.ctx, file); err == nil {
		t.Fatal("the first try did not die")
	}
	restored := must(q.Restore(w.ctx, file))
	equal(t, "contents", restored.Contents, contents)
	equal(t, "it went on where the first try died", restored.Added > 0 && restored.Added < contents.Commits, true)
	for _, id := range append(p.tree("s"), "fork") {
		equal(t, "requests of "+string(id), must(q.Replay(w.ctx, id)), must(p.Replay(w.ctx, id)))
	}
	out := filepath.Join(t.TempDir(), "out")
	must(0, os.RemoveAll(filepath.Join(dir, "a")))
	must(q.Checkout(w.ctx, "s", runners.Moment{}, out))
	equal(t, "a checkpoint", string(must(os.ReadFile(filepath.Join(out, "a")))), "checkpointed")
	equal(t, "the tombstone", fmt.Sprint(q.commits("gone")), "[[session.erased]]")
	value, _, _ := q.Store().Load(w.ctx, "some.value")
	equal(t, "a register", string(value), "kept")
	var timer time.Time
	must(q.Store().ExportCommands(w.ctx, 0, func(p stream.ExportedCommand, cmd events.Command) {
		if cmd.ID == "timer" {
			timer = p.Due
		}
	}))
	equal(t, "a timer", timer.Equal(due), true)
	q.serve(runners.ServeOptions{})
	equal(t, "the queued session", q.wait("queued").Status, events.StatusCompleted)
	equal(t, "added to a store that has gone on", must(q.Restore(w.ctx, file)).Added, 0)

	w2.config.Namespace = "taken"
	taken := w2.start(w2.data)
	taken.run("fork", auto)
	_, err := taken.Restore(w.ctx, file)
	contains(t, "a conflict", events.Text(fmt.Sprint(err)), "another history for session fork")
	equal(t, "written in spite of it", len(taken.log("s")), 0)
}

// Backups are taken while a parent and its children write to each other. From each, the tree must come to the same end.
func TestBackupOfABusyTreeGoesOn(t *testing.T) {
	t.Parallel()
	g := newGate()
	w := newNursery(t, obeying, g.tool(tools.Read))
	p, dir := w.start(w.data), t.TempDir()
	child := toolCall("agent", "prompt", "a")
	must(p.Submit(w.ctx, taskOf("s", t.TempDir(), child, delegate(toolCall("gate")), child), ""))
	stop := p.serve(runners.ServeOptions{})
	backup := func(n int) { must(p.Backup(w.ctx, filepath.Join(dir, fmt.Sprint(n)))) }
	backup(0)
	<-g.entered
	backup(1)
	close(g.open)
	backup(2)
	want := p.wait("s").Result
	stop()
	p.stop()
	var copies []*process
	for n := range 3 {
		w.config.Namespace = events.Namespace(fmt.Sprint("copy", n))
		q := w.start(w.data)
		must(q.Restore(w.ctx, filepath.Join(dir, fmt.Sprint(n))))
		q.serve(runners.ServeOptions{})
		copies = append(copies, q)
	}
	for n, q := range copies {
		equal(t, fmt.Sprint("the result from backup ", n), q.wait("s").Result, want)
		for _, id := range q.tree("s") {
			must(q.Replay(w.ctx, id))
		}
	}
}
