package runners_test

import (
	"crypto/ed25519"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
)

func TestAnAuditedTreeTravelsInABundle(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	public, key, _ := ed25519.GenerateKey(nil)
	w.config.Signer = events.NewSigner(key)
	must(0, w.config.Signers.Allow("user:test", public))
	p := w.start(w.data)
	open := awaited(t, must(p.Run(w.ctx, asking("s", t.TempDir(), delegate(write("a", "1"))))))
	must(0, p.Decide(w.ctx, "s", answer(open, events.Approved, "")))
	equal(t, "status", must(p.Resume(w.ctx, runners.Task{Session: "s"})).Status, events.StatusCompleted)

	// The proof is in the log that took the answer. The child hears it from its parent.
	var answers []string
	for _, d := range must(p.Decisions(w.ctx, "")) {
		answers = append(answers, fmt.Sprint(d.Session == "s", d.AskedBy == open.Session, d.Proven, d.PassedOn, " ", d.Actor, " ", d.Tool))
	}
	equal(t, "answers", fmt.Sprint(answers), "[true true true false user:test write_file false false false true user:test write_file]")

	must(p.Fork(w.ctx, "s", runners.Moment{}, runners.Task{Session: "fork"}))
	file := must(os.Create(filepath.Join(t.TempDir(), "bundle")))
	equal(t, "sessions", len(must(p.ExportBundle(w.ctx, "fork", file)).Sessions), 3)
	must(0, file.Close())

	w.config.Namespace = "elsewhere"
	q := w.start(w.data)
	must(q.ImportBundle(w.ctx, file.Name()))
	for _, id := range []events.SessionID{"s", open.Session} {
		equal(t, "requests of "+string(id), must(q.Replay(w.ctx, id)), 2)
	}
	tree := filepath.Join(t.TempDir(), "tree")
	must(q.Checkout(w.ctx, open.Session, runners.Moment{}, tree))
	equal(t, "the file that the child wrote", content(tree, "a"), "1")
}

func TestABundleHasWhatAPortableWorkspaceStemsFrom(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	p := w.start(w.data)
	p.resumed()
	for id, sessions := range map[events.SessionID]int{"new": 3, p.children("old")[0]: 2} {
		file := must(os.Create(filepath.Join(t.TempDir(), "bundle")))
		equal(t, "sessions", len(must(p.ExportBundle(w.ctx, id, file)).Sessions), sessions)
		must(0, file.Close())
		w.config.Namespace = events.Namespace(fmt.Sprint("n", sessions))
		q := w.start(w.data)
		must(q.ImportBundle(w.ctx, file.Name()))
		equal(t, "files", len(q.written(id)), 1)
	}
}
