package runners_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections/history"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
	"github.com/spool-runtime/spool/runners/tools"
)

func unsafeFiles(p *process) string {
	return fmt.Sprint(must(p.Preview(p.world.ctx, "s", runners.Rewind{})).Unsafe)
}

func TestARefusedChangeLeavesTheUsersIdenticalFile(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	p := w.start(w.data)
	dir := t.TempDir()
	var commits atomic.Int64
	p.onCommit.Store(new(func() (bool, bool) {
		if commits.Add(1) == 4 { // the staged change
			sh(dir, "printf same > new")
		}
		return true, false
	}))
	p.do("s", dir, write("new", "same"))
	equal(t, "outcomes", outcomes(p.log("s")), "[error]")
	sh(dir, "grep -q same new")
}

func TestWorkAfterACrashIsTheUsers(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	dir := project(t, "echo old > notes")
	victim := w.start(w.data)
	go func() {
		w.eventually("the command", appears(dir, "begun"))
		victim.crash()
	}()
	if _, err := victim.Run(w.ctx, taskOf("s", dir, shell("touch begun; sleep 60"))); err == nil {
		t.Fatal("the run did not reach its crash")
	}
	victim.stop()
	time.Sleep(2200 * time.Millisecond) // past the slack that a dying command is given
	sh(dir, "echo mine > notes; echo mine > thesis")
	p := w.start(w.data)
	must(p.Resume(w.ctx, runners.Task{Session: "s"}))
	must(p.Rewind(w.ctx, "s", runners.Rewind{SkipUnsafe: true}))
	sh(dir, "test ! -e begun; grep -q mine notes; grep -q mine thesis")
}

func TestARepairWaitsForItsWorkspace(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	dir := project(t, crashProject)
	start := read(dir)
	w.crashMidChange(dir, func() bool { return read(dir)["a"] != start["a"] })
	must(0, os.Rename(dir, dir+"-away"))
	p := w.start(w.data)
	_, err := p.Resume(w.ctx, runners.Task{Session: "s"})
	equal(t, "while it is away", codeOf(err), events.CodeWorkspaceChanged)
	must(0, os.Rename(dir+"-away", dir))
	must(p.Resume(w.ctx, runners.Task{Session: "s"}))
	sameTree(t, "once it is back", dir, start)
}

func TestAPromptBehindARewindComesAfterIt(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	p := w.start(w.data)
	dir := t.TempDir()
	p.do("s", dir, write("keep", "1"))
	kept := read(dir)
	preview := must(p.Preview(w.ctx, "s", runners.Rewind{To: p.do("s", dir, write("a", "2")), Scope: events.ScopeFiles}))
	must(p.Session("s").Rewind(w.ctx, events.RewindRequested{To: preview.Checkpoint, Scope: preview.Scope, Token: preview.Token}, client.Options{}))
	p.do("s", dir, write("b", "3"))
	equal(t, "the model is told", strings.Contains(p.said("s"), "rewound these files"), true)
	must(p.Rewind(w.ctx, "s", runners.Rewind{}))
	sameTree(t, "after an undo", dir, kept)
}

func TestACommandThatWasNotRecordedIsUnsafe(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	w.config.NoSandbox = true // the command removes the cache
	p := w.start(w.data)
	dir := t.TempDir()
	p.do("s", dir, write("a", "1"))
	p.do("s", dir, shell("echo 2 > b; rm -r "+filepath.Join(w.data, "cache")))
	equal(t, "unsafe", unsafeFiles(p), "[{. checkpoint_not_restorable}]")
	must(p.Rewind(w.ctx, "s", runners.Rewind{SkipUnsafe: true}))
	equal(t, "files after one undo", len(read(dir)), 2)
	must(p.Rewind(w.ctx, "s", runners.Rewind{}))
	sh(dir, "test ! -e a")
}

func TestAnIgnoredFileMovedIntoViewIsUnsafe(t *testing.T) {
	t.Parallel()
	dir := project(t, "echo .env > .gitignore; echo secret > .env; echo 1 > a; sleep 0.1")
	sh(dir, "stat -c %W a > born || true")
	if runtime.GOOS != "linux" || len(must(os.ReadFile(filepath.Join(dir, "born")))) < 5 {
		t.Skip("this file system has no birth times")
	}
	w := newWorkshop(t)
	p := w.start(w.data)
	p.do("s", dir, shell("mv .env env.bak; mv a b; echo 2 >> b; cp -p env.bak copy"))
	equal(t, "unsafe", unsafeFiles(p), "[{env.bak checkpoint_not_restorable}]")
}

func TestAnUndoneRunHasNoSayInALaterUndo(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	p := w.start(w.data)
	dir := project(t, "echo old > b")
	p.do("s", dir, write("a", "1"))
	for _, edit := range []string{"echo mine > b", "grep -q mine b"} {
		p.do("s", dir, editOf("b", "\n", "2\n"))
		must(p.Rewind(w.ctx, "s", runners.Rewind{}))
		sh(dir, edit)
	}
	must(p.Rewind(w.ctx, "s", runners.Rewind{}))
	sh(dir, "test ! -e a; grep -q mine b")
}

func TestARewindKeepsWhatCameBeforeItsPointAndTheSettings(t *testing.T) {
	t.Parallel()
	g := newGate()
	w := newWorkshop(t, g.tool(tools.Read))
	p := w.start(w.data)
	task := taskOf("s", t.TempDir(), write("a", "1"), toolCall("gate"), write("b", "2"))
	task.Settings.System = "OLD"
	go func() {
		<-g.entered
		must(p.Session("s").Send(context.Background(), "steer", client.Options{}))
		w.eventually("the steering", func() bool { return len(payloads[events.UserMessage](p.log("s"))) == 2 })
		close(g.open)
	}()
	must(p.Run(w.ctx, task))
	p.run("s", events.Settings{System: "NEW"})
	must(p.Rewind(w.ctx, "s", runners.Rewind{To: must(p.Checkpoints(w.ctx, "s"))[0].ID}))
	equal(t, "the steering stays", strings.HasSuffix(p.said("s"), "user steer []\n"), true)
	must(p.Compact(w.ctx, runners.Task{Session: "s"}))
	cursor := must(history.Open(p.Store(), "s"))
	must(0, cursor.Skip(w.ctx))
	equal(t, "the snapshot's system prompt", cursor.State.Settings.System, "NEW")
}

func TestAnotherSessionsTemporaryFileIsNoChange(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	p := w.start(w.data)
	p.do("s", t.TempDir(), shell("touch a.tmp .spool-acb2fc3593ef5167e899201ab1d6deb0.tmp"))
	equal(t, "paths", fmt.Sprint(must(p.Checkpoints(w.ctx, "s"))[0].Paths), "[a.tmp]")
}
