package runners_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

// sharedProject has an ignored directory through which commands and the user take turns.
const sharedProject = "mkdir turns d; echo turns >.gitignore; echo old >f; echo old >d/f; "

// usersTurn lets the user work. It opens no file, which would make the sandbox look at the files before the user does.
const usersTurn = "; echo ready >&9; until [ -e turns/go ]; do sleep 0.01; done; "

func withTurn(first, second string) string {
	return "exec 9>turns/ready; " + first + usersTurn + second
}

func untilThereIs(path string) string { return "until [ -e " + path + " ]; do sleep 0.01; done" }

func inBackground(command string) scripted.Call {
	return toolCall("shell", "command", command, "background", true)
}

// takeTurn does the user's work at [usersTurn].
func (w *world) takeTurn(dir string, work func()) {
	go func() {
		w.eventually("the user's turn", func() bool {
			ready, _ := os.ReadFile(filepath.Join(dir, "turns/ready"))
			return len(ready) > 0
		})
		work()
		sh(dir, "touch turns/go")
	}()
}

// undone is what an undo that skips the unsafe files has named, and the words of the files afterwards.
type undone struct {
	Unsafe, Doubtful, Partial []events.Path
	Files                     map[string]string
}

func (p *process) expectUndo(t *testing.T, dir string, want undone) {
	t.Helper()
	preview := must(p.Preview(p.world.ctx, "s", runners.Rewind{}))
	got := undone{Doubtful: preview.Doubtful(), Partial: preview.Partial(), Files: map[string]string{}}
	for _, file := range preview.Unsafe {
		got.Unsafe = append(got.Unsafe, file.Path)
	}
	must(p.Rewind(p.world.ctx, "s", runners.Rewind{SkipUnsafe: true}))
	for name, state := range read(dir) {
		if !isDir(state) && !strings.HasPrefix(name, "turns") && name != ".gitignore" {
			got.Files[name] = strings.Join(strings.Fields(contentOf(dir, name)), " ")
		}
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("the undo (-want +got):\n%s", diff)
	}
}

// filesWith returns the files of [sharedProject] with some replaced. An empty text stands for no file.
func filesWith(pairs ...string) map[string]string {
	all := map[string]string{"f": "old", "d/f": "old"}
	for i := 0; i < len(pairs); i += 2 {
		all[pairs[i]] = pairs[i+1]
		if pairs[i+1] == "" {
			delete(all, pairs[i])
		}
	}
	return all
}

func TestUndoAfterTheUserChangedACommandsFile(t *testing.T) {
	t.Parallel()
	type paths = []events.Path
	for name, test := range map[string]struct {
		setup, first, user, second string
		want                       undone
	}{
		"in a directory that was made again": {
			first: "echo a >d/f; rm -rf d; mkdir d; echo agent >d/f", user: "echo mine >d/f",
			want: undone{Unsafe: paths{"d/f"}, Files: filesWith("d/f", "mine")},
		},
		"while it was open, in a directory that was made again": {
			first: "echo a >d/f; rm -rf d; mkdir d; exec 3>d/f", user: "echo mine >d/f",
			want: undone{Unsafe: paths{"d/f"}, Files: filesWith("d/f", "mine")},
		},
		"while it was open, before many other files were written": {
			first: "exec 3>>f; echo agent >&3", user: "echo mine >>f", second: "touch $(seq 1100)",
			want: undone{Unsafe: paths{"f"}, Files: filesWith("f", "old agent mine")},
		},
		"and the command opened it again": {
			first: "echo agent >>f", user: "echo mine >>f", second: ": >>f",
			want: undone{Unsafe: paths{"f"}, Files: filesWith("f", "old agent mine")},
		},
		"and the command changed it again": {
			first: "echo agent >>f", user: "echo mine >>f", second: "sed -i s/old/new/ f",
			want: undone{Partial: paths{"f"}, Files: filesWith("f", "old agent mine")},
		},
		"and the command removed it": {
			first: "echo agent >>f", user: "echo mine >>f", second: "rm f",
			want: undone{Partial: paths{"f"}, Files: filesWith("f", "old agent mine")},
		},
		"by removing it, and the command made it again": {
			first: "echo agent >n", user: "rm n", second: "echo again >n",
			want: undone{Files: filesWith()},
		},
		"by renaming it": {
			first: "echo agent >>f", user: "mv f h", second: "echo more >>h",
			want: undone{Unsafe: paths{"f"}, Files: filesWith("f", "", "h", "old agent")},
		},
		"before the command wrote it through hard links": {
			setup: "ln f g; ln f h", first: "true", user: "echo mine >>f", second: "echo agent >>f; echo more >>g",
			want: undone{Files: filesWith("f", "old mine", "g", "old mine", "h", "old mine")},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			needSandbox(t)
			w := newWorkshop(t)
			p := w.start(w.data)
			dir := project(t, sharedProject+test.setup)
			w.takeTurn(dir, func() { sh(dir, test.user) })
			p.do("s", dir, shell(withTurn(test.first, test.second)))
			p.expectUndo(t, dir, test.want)
		})
	}
}

func TestUndoOfAFileThatTheUserHasWrittenAndKeepsOpen(t *testing.T) {
	t.Parallel()
	for command, want := range map[string]undone{
		"echo agent >>f":             {Unsafe: []events.Path{"f"}, Files: filesWith("f", "old agent mine")},
		"exec 3>>f; echo agent 1>&3": {Doubtful: []events.Path{"f"}, Files: filesWith()},
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			needSandbox(t)
			w := newWorkshop(t)
			p := w.start(w.data)
			dir := project(t, sharedProject)
			file := must(os.OpenFile(filepath.Join(dir, "f"), os.O_WRONLY|os.O_APPEND, 0))
			defer file.Close()
			w.takeTurn(dir, func() { must(file.WriteString("mine\n")) })
			p.do("s", dir, shell(withTurn(command, "")))
			p.expectUndo(t, dir, want)
		})
	}
}

func TestAHookAfterAWriteDoesNotTakeOverTheUsersEdit(t *testing.T) {
	t.Parallel()
	for user, want := range map[string]undone{
		"true":          {Files: filesWith()},
		"echo mine >>f": {Unsafe: []events.Path{"f"}, Files: filesWith("f", "Agent mine")},
	} {
		t.Run(user, func(t *testing.T) {
			t.Parallel()
			needSandbox(t)
			w := newWorkshop(t)
			p := w.start(w.data)
			dir := project(t, sharedProject)
			task := taskOf("s", dir, editOf("f", "old", "agent"))
			task.Settings.Hooks = []events.Hook{{On: events.OnAfterTool, Command: withTurn("true", "sed -i s/agent/Agent/ f")}}
			w.takeTurn(dir, func() { sh(dir, user) })
			must(p.Run(w.ctx, task))
			p.expectUndo(t, dir, want)
		})
	}
}

func TestUndoOfChildrenThatChangedOneFile(t *testing.T) {
	t.Parallel()
	// The first child's call spans the second's, and the user's turn comes before the second's.
	for name, test := range map[string]struct {
		before, user, after string
		second              scripted.Call
		want                undone
	}{
		"in turn":                  {"echo one >>f", "true", "", shell("echo two >>f"), undone{Files: filesWith()}},
		"in turn, with a tool":     {"sed -i s/old/one/ f", "true", "", editOf("f", "one", "two"), undone{Files: filesWith()}},
		"in turn, by a removal":    {"rm f", "true", "", shell("echo two >f"), undone{Files: filesWith()}},
		"in turn, by a move":       {"mv d/f f", "true", "", shell("echo two >>f"), undone{Files: filesWith()}},
		"the first to start, last": {"true", "true", "echo one >>f", shell("echo two >>f"), undone{Files: filesWith()}},
		"there and back":           {"echo one >n", "true", "echo old >f", shell("echo two >>f"), undone{Files: filesWith()}},
		"taken back by the second": {"echo one >>f; echo one >n", "true", "", shell("echo old >f"), undone{Files: filesWith()}},
		"with the user between": {
			"echo one >>f", "echo mine >>f", "", shell("echo two >>f"),
			undone{Unsafe: []events.Path{"f"}, Files: filesWith("f", "old one mine two")},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			needSandbox(t)
			w := newNursery(t, obeying)
			p := w.start(w.data)
			dir := project(t, sharedProject)
			w.takeTurn(dir, func() { sh(dir, test.user) })
			p.do("s", dir,
				delegate(shell(withTurn(test.before, untilThereIs("turns/end")+"; "+test.after))),
				delegate(shell(untilThereIs("turns/go")), test.second, shell("touch turns/end")))
			p.expectUndo(t, dir, test.want)
		})
	}
}

func TestADoubtfulFileStaysSoWhenItsUndoIsTakenBack(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	p := w.start(w.data)
	dir := project(t, sharedProject)
	task := taskOf("s", dir, shell("echo whose >>f"))
	task.Settings.Sandbox.Confine = events.Off
	must(p.Run(w.ctx, task))
	for range 2 {
		undo := must(p.Rewind(w.ctx, "s", runners.Rewind{}))
		redo := must(p.Rewind(w.ctx, "s", runners.Rewind{To: undo.Checkpoint}))
		again := must(p.Preview(w.ctx, "s", runners.Rewind{To: redo.Checkpoint}))
		got := []bool{undo.Files[0].Doubtful, redo.Files[0].Doubtful, again.Files[0].Doubtful}
		if diff := cmp.Diff([]bool{true, false, true}, got); diff != "" {
			t.Errorf("doubtful in the undo, in its rewind and in the rewind of that (-want +got):\n%s", diff)
		}
	}
}

func TestADirectoryThatAnUnconfinedHookMovesIsRewoundWhole(t *testing.T) {
	t.Parallel()
	needSandbox(t)
	w := newWorkshop(t)
	p := w.start(w.data)
	dir := project(t, sharedProject)
	task := taskOf("s", dir, shell("sleep 0.1"))
	task.Settings.Hooks = []events.Hook{{On: events.OnAfterTool, Command: "mv d e", Unconfined: true}}
	must(p.Run(w.ctx, task))
	p.expectUndo(t, dir, undone{Doubtful: []events.Path{"d/f", "e/f"}, Files: filesWith()})
}

func TestFilesThatLeaveABusyIgnoredDirectory(t *testing.T) {
	t.Parallel()
	// So many changes end the tracking of the directory.
	const busy = "for i in $(seq 200); do echo $i >turns/$i; done; "
	for command, doubtful := range map[string][]events.Path{
		"mv turns/200 o; mkdir turns/b; echo x >turns/b/x; mv turns/b b; echo y >>b/x": nil,
		"exec 3>turns/o; mv turns/o o; echo late >&3":                                  {"o"},
		"exec 3>turns/o; ln turns/o o; echo late >&3":                                  {"o"},
		"mkdir turns/b; exec 3>turns/b/x; mv turns/b b; echo late >&3":                 {"b/x"},
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			needSandbox(t)
			w := newWorkshop(t)
			p := w.start(w.data)
			dir := project(t, sharedProject+commitAll)
			p.do("s", dir, shell(busy+command))
			p.expectUndo(t, dir, undone{Doubtful: doubtful, Files: filesWith()})
		})
	}
}

func TestManyWritesLeaveNoDoubt(t *testing.T) {
	t.Parallel()
	needSandbox(t)
	w := newWorkshop(t)
	p := w.start(w.data)
	dir := project(t, sharedProject)
	// Writes that alternate are events that inotify cannot merge, and these are more than its queue holds.
	p.do("s", dir, shell("for i in $(seq 20000); do echo $i; echo $i >&2; done >out 2>err"))
	p.expectUndo(t, dir, undone{Files: filesWith()})
}

func TestUndoOfWhatABackgroundCommandDidBetweenCalls(t *testing.T) {
	t.Parallel()
	const work = "echo later; echo later >>f; mv d e; echo later >made"
	for name, test := range map[string]struct {
		next []scripted.Call
		user string
		want undone
	}{
		"before the end of the run": {want: undone{Files: filesWith()}},
		"before a command":          {next: []scripted.Call{shell("echo next | tee -a f e/f")}, want: undone{Files: filesWith()}},
		"before a file tool":        {next: []scripted.Call{editOf("f", "later", "next"), editOf("log", "later", "next")}, want: undone{Files: filesWith()}},
		"before a child":            {next: []scripted.Call{delegate(shell("echo next >>f"))}, want: undone{Files: filesWith()}},
		"and the user": {
			user: "echo mine | tee -a f log >notes",
			want: undone{Unsafe: []events.Path{"f", "log"}, Files: filesWith("f", "old later mine", "log", "first later mine", "notes", "mine")},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			needSandbox(t)
			dir := project(t, sharedProject)
			// The command works while the model thinks about its second reply.
			var worked atomic.Bool
			w := newNursery(t, func(req scripted.Request) scripted.Reply {
				if req.Last().Role != "tool" || worked.Swap(true) {
					return obeying(req)
				}
				sh(dir, "touch turns/go; "+untilThereIs("turns/done")+"; "+test.user)
				return scripted.Reply{Text: "done", Calls: test.next}
			})
			p := w.start(w.data)
			p.do("s", dir, inBackground("exec >>log; echo first; "+untilThereIs("turns/go")+"; "+work+"; touch turns/done; sleep 600"))
			sh(dir, "test -e made")
			p.expectUndo(t, dir, test.want)
		})
	}
}

func TestUndoOfABackgroundCommandThatNeverRests(t *testing.T) {
	t.Parallel()
	needSandbox(t)
	w := newWorkshop(t)
	p := w.start(w.data)
	dir := project(t, sharedProject)
	p.do("s", dir,
		inBackground("until [ -e turns/stop ]; do i=$((i+1)); echo $i; echo $i >>count; echo $i >made$((i%20)); done >log; touch turns/done"),
		shell("echo a >>f"), write("n", "new"), shell("echo b >>f"), shell("touch turns/stop; "+untilThereIs("turns/done")))
	p.expectUndo(t, dir, undone{Files: filesWith()})
}

func TestAWorktreeWithAWrittenFileInACacheIsKept(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	p := w.start(w.data)
	dir := project(t, "printf 'target\\nnode_modules\\n' >.gitignore; "+commitAll)
	tag := shell("mkdir target; touch target/CACHEDIR.TAG")
	for id, test := range map[events.SessionID]struct {
		calls   []scripted.Call
		removed bool
	}{
		"tagged":  {[]scripted.Call{tag, write("target/report.md", "result")}, false},
		"named":   {[]scripted.Call{write("node_modules/a/patched.js", "result")}, false},
		"removed": {[]scripted.Call{tag, write("target/scratch", "x"), shell("rm target/scratch")}, true},
	} {
		task := taskOf(id, dir, test.calls...)
		task.Settings.Workspace = events.WorkspaceWorktree
		must(p.Run(w.ctx, task))
		equal(t, "the worktree of "+string(id)+" is removed", payloads[events.WorktreeClosed](p.log(id))[0].Removed, test.removed)
	}
}
