package runners_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections/history"
	"github.com/spool-runtime/spool/projections/store"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/tools"
)

func statuses(p *process, id events.SessionID) string {
	var all []string
	for _, c := range must(p.Checkpoints(p.world.ctx, id)) {
		all = append(all, c.Tool+":"+string(c.Status))
	}
	return strings.Join(all, " ")
}

func TestUndoTakesBackOneRunAtATime(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	p := w.start(w.data)
	dir := project(t, ": > a")
	start := read(dir)
	p.do("s", dir, write("a", "one"), shell("true"), shell("mkdir -p x/y; touch x/y/z"))
	first, said := read(dir), p.said("s")
	p.do("s", dir, write("b", "two"))
	second := read(dir)

	undone := must(p.Rewind(w.ctx, "s", runners.Rewind{}))
	sameTree(t, "after one undo", dir, first)
	equal(t, "conversation", p.said("s"), said)
	must(p.Rewind(w.ctx, "s", runners.Rewind{}))
	sameTree(t, "after two", dir, start)
	equal(t, "conversation", p.said("s"), "")
	equal(t, "statuses", statuses(p, "s"), "rewind:completed rewind:undone write_file:undone shell:undone write_file:undone")
	if _, err := p.Rewind(w.ctx, "s", runners.Rewind{}); !errors.Is(err, events.ErrInvalid) {
		t.Errorf("a third: got %v", err)
	}

	must(p.Rewind(w.ctx, "s", runners.Rewind{To: undone.Checkpoint}))
	sameTree(t, "after taking both back", dir, second)
	equal(t, "statuses", statuses(p, "s"), "rewind:completed rewind:undone rewind:undone write_file:completed shell:completed write_file:completed")
	p.inboxEmpties("s")
}

func TestARewindInTheMiddleOfAReply(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	p := w.start(w.data)
	dir := t.TempDir()
	p.do("s", dir, write("a", "1"), write("b", "2"), write("c", "3"))
	must(p.Rewind(w.ctx, "s", runners.Rewind{To: must(p.Checkpoints(w.ctx, "s"))[1].ID}))
	equal(t, "status", must(p.Session("s").Summary(w.ctx)).Status, events.StatusWaiting)
	equal(t, "result", must(p.Resume(w.ctx, runners.Task{Session: "s"})).Result, "done")
	equal(t, "files", len(read(dir)), 1)
	asked := w.asked()
	told := asked[len(asked)-1].Messages
	equal(t, "what the model is told", fmt.Sprintf("%.7s|%.7s|%.7s", told[3].Content, told[4].Content, told[5].Content), "Created|Not run|Not run")
}

func TestAFilesOnlyRewindIsToldToTheModel(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	p := w.start(w.data)
	dir := t.TempDir()
	to := p.do("s", dir, write("a.txt", "1"))
	said := p.said("s")
	must(p.Rewind(w.ctx, "s", runners.Rewind{To: to, Scope: events.ScopeFiles}))
	equal(t, "conversation", p.said("s"), said)
	p.run("s", events.Settings{})
	p.run("s", events.Settings{})
	equal(t, "notices", strings.Count(p.said("s"), `rewound these files to an earlier state: "a.txt"`), 1)
}

func TestTokensAndRepeats(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	p := w.start(w.data)
	dir := project(t, "echo old > a; echo old > b")
	to := p.do("s", dir, shell("echo new > a; echo new > b"))
	rewind := func(r runners.Rewind) error { _, err := p.Rewind(w.ctx, "s", r); return err }
	stale := must(p.Preview(w.ctx, "s", runners.Rewind{To: to})).Token
	sh(dir, "echo mine > b")
	before := read(dir)
	equal(t, "an old token", codeOf(rewind(runners.Rewind{Token: stale})), events.CodePreviewStale)
	equal(t, "an unsafe file", codeOf(rewind(runners.Rewind{To: to})), events.CodeExternalModified)
	sameTree(t, "after refusals", dir, before)

	request := runners.Rewind{Token: must(p.Preview(w.ctx, "s", runners.Rewind{To: to})).Token, SkipUnsafe: true}
	receipt := must(p.Rewind(w.ctx, "s", request))
	equal(t, "receipt", fmt.Sprint(len(receipt.Files), receipt.Skipped), "1 [b]")
	sh(dir, "grep -q old a; grep -q mine b; echo later > a")
	later := read(dir)
	equal(t, "a repeat", fmt.Sprint(must(p.Rewind(w.ctx, "s", request))), fmt.Sprint(receipt))
	equal(t, "its id for another request", codeOf(rewind(runners.Rewind{ID: receipt.Command, To: receipt.Checkpoint})), events.CodeCommandReplayConflict)
	sameTree(t, "after repeats", dir, later)
}

func TestWhatCannotComeBackIsNeverDestroyed(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	p := w.start(w.data)
	dir := project(t, "seq 1000 > was-big; echo .env > .gitignore; echo secret > .env")
	task := taskOf("s", dir, shell("rm was-big .gitignore; seq 1000 > is-big; mkfifo pipe; echo small > small"))
	task.Settings.Limits.KeptSize = 1000
	must(p.Run(w.ctx, task))
	preview := must(p.Preview(w.ctx, "s", runners.Rewind{}))
	equal(t, "unsafe", fmt.Sprint(preview.Unsafe), "[{is-big checkpoint_not_restorable} {pipe checkpoint_not_restorable} {was-big checkpoint_not_restorable}]")
	must(p.Rewind(w.ctx, "s", runners.Rewind{SkipUnsafe: true}))
	sh(dir, "test -f is-big; test -p pipe; test ! -e small; test -f .gitignore; grep -q secret .env")
}

func TestSessionsThatShareADirectory(t *testing.T) {
	t.Parallel()
	entered, open := make(chan none), make(chan none)
	w := newWorkshop(t, tools.New(tools.Spec{Name: "slow", Tracking: events.TrackTree}, func(context.Context, tools.Call, none) (string, error) {
		close(entered)
		<-open
		return "", nil
	}))
	p := w.start(w.data)
	dir := project(t, "echo old > a; echo old > b")
	p.do("one", dir, shell("echo one > a"))
	p.do("two", dir, shell("echo two > b"))
	must(p.Rewind(w.ctx, "one", runners.Rewind{}))
	sh(dir, "grep -q old a; grep -q two b")

	ended := make(chan none)
	go func() { defer close(ended); p.do("one", dir, toolCall("slow")) }()
	<-entered
	_, err := p.Preview(w.ctx, "one", runners.Rewind{To: "c1"})
	equal(t, "a rewind during a call", codeOf(err), events.CodeOutcomeUnknown)
	p.do("two", dir, write("c", "two"))
	close(open)
	<-ended
	equal(t, "unsafe", fmt.Sprint(must(p.Preview(w.ctx, "one", runners.Rewind{})).Unsafe), "[{c checkpoint_contested}]")
}

func TestLong_ARewindPastCompactions(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	p := w.start(w.data)
	dir := t.TempDir()
	grow := func(times int) (last events.CheckpointID) {
		for range times {
			task := taskOf("s", dir, write(events.NewID[string](), strings.Repeat("words ", 300)))
			task.Settings.ContextWindow = 6500
			equal(t, "status", must(p.Run(w.ctx, task)).Status, events.StatusCompleted)
		}
		return must(p.Checkpoints(w.ctx, "s"))[0].ID
	}
	grow(5)
	said, to := p.said("s"), grow(1)
	grow(5)
	must(p.Rewind(w.ctx, "s", runners.Rewind{To: to}))
	equal(t, "the context is one of before", strings.Contains(said, summaryHeader), true)
	must(p.Fork(w.ctx, "s", runners.Moment{}, runners.Task{Session: "f"}))
	grow(5)

	db := must(store.Open(w.ctx, t.TempDir(), p.Store(), store.Options{}))
	defer db.Close()
	for id, prompts := range map[events.SessionID]int{"s": 11, "f": 6} {
		must(p.Replay(w.ctx, id))
		transcript := must(history.Transcript(w.ctx, p.Store(), id))
		equal(t, "the projected transcript", fmt.Sprint(must(db.Messages(id))), fmt.Sprint(transcript))
		equal(t, "prompts", strings.Count(fmt.Sprint(transcript), " user "), prompts)
		plain, quick := must(history.Open(p.Store(), id)), must(history.Open(p.Store(), id))
		must(0, quick.Skip(w.ctx))
		equal(t, "it has a snapshot", quick.State.Seq > 0, id == "s")
		must(0, errors.Join(plain.Read(w.ctx, history.Hooks{}), quick.Read(w.ctx, history.Hooks{})))
		equal(t, "the snapshot's state", reflect.DeepEqual(quick.State, plain.State), true)
		passes := must(db.Passes(id))
		equal(t, "the last pass ends where the context starts", transcript[passes[len(passes)-1].To].Seq, plain.State.Messages[0].Seq)
	}
}

func TestCheckoutGivesTheTreeOfAnyTurn(t *testing.T) {
	t.Parallel()
	const commit = "git init -q; git add -A; git -c user.name=t -c user.email=t@example.com commit -qm start; "
	for base, setup := range map[runners.Base]string{runners.BaseCommit: commit, runners.BaseWorkspace: ""} {
		t.Run(string(base), func(t *testing.T) {
			t.Parallel()
			w := newWorkshop(t)
			p := w.start(w.data)
			dir := project(t, "mkdir d; echo 1 > a; echo 2 > d/b; echo 3 > gone; echo 4 > same; ln -s a link; "+setup+"echo dirty > a; rm gone; mkdir new; echo x > new/file")
			trees := []files{read(dir)}
			for _, command := range []string{"mv d e; chmod +x a; printf '\\0\\1' > bin", "rm link; mkdir link; echo y > link/z; ln -s e/b d"} {
				p.do("s", dir, shell(command))
				trees = append(trees, read(dir))
			}
			if base == runners.BaseCommit {
				sh(dir, "echo later > same")
			}
			for n, want := range trees {
				out := must(p.Checkout(w.ctx, "s", runners.Moment{Turn: new(2 * n)}, filepath.Join(t.TempDir(), "tree")))
				equal(t, "base", out.Base, base)
				sameTree(t, fmt.Sprint("turn ", 2*n), out.Dir, want)
			}
			if _, err := p.Checkout(w.ctx, "s", runners.Moment{}, dir); !errors.Is(err, events.ErrInvalid) {
				t.Errorf("into a directory with files: got %v", err)
			}

			start := must(p.Checkout(w.ctx, "s", runners.Moment{Turn: new(0)}, t.TempDir())).Dir
			must(0, os.RemoveAll(dir))
			var patch bytes.Buffer
			must(p.Diff(w.ctx, "s", "", &patch))
			file := filepath.Join(t.TempDir(), "patch")
			must(0, os.WriteFile(file, patch.Bytes(), 0o600))
			sh(start, "git apply "+file)
			sameTree(t, "after git apply", start, trees[2])
		})
	}
}

func TestLong_TheLogGrowsOnlyByWhatChanged(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	p := w.start(w.data)
	dir := project(t, "for n in $(seq 300); do head -c 4000 /dev/urandom > f$n; done")
	p.do("s", dir, shell("true"))
	start := p.storedBytes()
	p.do("s", dir, shell("echo more >> f1"))
	if grown := p.storedBytes() - start; start > 20_000 || grown > 14_000 {
		t.Errorf("the store has %d bytes after a call that changed nothing, and grew by %d for one file", start, grown)
	}
	before := read(dir)
	p.do("s", dir, shell("rm f*"))
	must(p.Rewind(w.ctx, "s", runners.Rewind{}))
	sameTree(t, "after a rewind of packed files", dir, before)
}
