package runners_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
	"github.com/spool-runtime/spool/runners/model/scripted"
	"github.com/spool-runtime/spool/runners/tools"
)

func portable(id events.SessionID, dir string, list ...scripted.Call) runners.Task {
	task := taskOf(id, dir, list...)
	task.Settings.Workspace = events.WorkspacePortable
	return task
}

// machine opens a runtime with a disk and a name of its own.
func (w *world) machine(name string) *process {
	w.config.Host = name
	return w.start(filepath.Join(w.data, name))
}

// written returns a session's tree as the log has it.
func (p *process) written(id events.SessionID) files {
	return read(must(p.Checkout(p.world.ctx, id, runners.Moment{}, p.world.t.TempDir())).Dir)
}

func sameFiles(t *testing.T, what string, got, want files) {
	t.Helper()
	equal(t, what, got.String(), want.String())
}

func TestAPortableSessionGoesOnElsewhereWithItsFiles(t *testing.T) {
	t.Parallel()
	var victim atomic.Pointer[process]
	dying := tools.New(tools.Spec{Name: "dying", Tracking: events.TrackTree}, func(ctx context.Context, call tools.Call, _ none) (string, error) {
		put(call.Workspace, "half", "lost")
		victim.Load().crash()
		<-ctx.Done()
		return "", ctx.Err()
	})
	w := newNursery(t, obeying, dying)
	const start = `mkdir -p src/empty .spool; echo old > src/a; echo x > gone; printf '#!/bin/sh\n' > run; chmod 755 run; ln -s src/a link; echo built > .gitignore; echo rules > AGENTS.md`
	const change = "rm gone; echo new > src/a; chmod 700 run; printf '\\377' > 'b c'"
	dir := project(t, start+"; echo junk > built; echo '# secret' > .spool/config.yaml")
	before := read(dir)
	task := portable("s", dir, shell(change), write("src/b", "b"), toolCall("dying"), shell("cat src/a src/b built; ls half"))
	task.Settings.Setup = "echo ' set up' > built"
	first, second := w.machine("one"), w.machine("two")
	victim.Store(first)
	must(w.machine("client").Submit(w.ctx, task, ""))
	stop := first.serve(runners.ServeOptions{})
	w.eventually("the crash", first.crashed.Load)
	stop()
	second.serve(runners.ServeOptions{})
	summary := second.wait("s")
	for _, want := range []string{"files are back as they were", "new\nb set up\n", "No such file"} {
		contains(t, "the results", summary.Result, want)
	}
	equal(t, "outcomes", outcomes(second.log("s"))[:14], "[ok ok unknown")
	sameTree(t, "the client's directory", dir, before)
	after := read(project(t, start+";"+change+"; printf b > src/b"))
	sameFiles(t, "the tree", second.written("s"), after)
	must(second.Replay(w.ctx, "s"))
	w.eventually("the copy to go", func() bool { return len(must(filepath.Glob(filepath.Join(w.data, "two/portable/*/*")))) == 0 })

	// None of this needs a copy, or the directory that it came from.
	must(0, os.RemoveAll(dir))
	third := w.machine("three")
	must(third.Fork(w.ctx, "s", runners.Moment{}, runners.Task{Session: "fork"}))
	must(third.Rewind(w.ctx, "s", runners.Rewind{}))
	sameFiles(t, "after an undo", third.written("s"), read(project(t, start)))
	contains(t, "the session after an undo", must(third.Run(w.ctx, taskOf("s", "", shell("cat link gone")))).Result, "old\nx\n")
	contains(t, "its fork", must(third.Run(w.ctx, taskOf("fork", "", shell("cat link src/b")))).Result, "new\nb")
}

func TestPortableChildrenHandBackPatches(t *testing.T) {
	t.Parallel()
	g := newGate()
	w, dir := newNursery(t, obeying, g.tool(tools.Read)), project(t, "echo old > a; mkdir d; echo old > d/f")
	for _, name := range []string{"one", "two"} {
		w.machine(name).serve(runners.ServeOptions{})
	}
	p := w.machine("client")
	// The gate holds the last child until the others have started from the same tree, and have ended.
	must(p.Submit(w.ctx, portable("s", dir, write("own", "x"),
		delegate(write("a", "first"), write("new/1", "1")), delegate(delegate(shell("cat own > new2; rm -r d"))), delegate(toolCall("gate"), write("a", "second"), write("lost", "x")),
		shell("cat a new/1 new2; ls")), ""))
	<-g.entered
	w.eventually("two reports", func() bool { return len(payloads[events.ChildReported](p.log("s"))) == 2 })
	close(g.open)
	summary := p.wait("s")
	equal(t, "outcomes", outcomes(p.log("s")), "[ok ok ok error ok]")
	contains(t, "the conflict", summary.Result, `have changed meanwhile or could not be stored: ["a"]`)
	contains(t, "what the parent then saw", summary.Result, "first1xa\nnew\nnew2\nown\n")
	must(p.Rewind(w.ctx, "s", runners.Rewind{}))
	sameFiles(t, "after an undo", p.written("s"), read(dir))

	// In a workflow, each agent starts from what those before it have handed back, and so does a resumed run.
	step := "await agent(" + js(shell("echo more >> a; cat a")) + ")"
	task := portable("w", dir)
	task.Prompt = ""
	must(p.SubmitWorkflow(w.ctx, flow(step+"; return "+step), task, ""))
	contains(t, "the workflow", p.wait("w").Result, `old\nmore\nmore\n`)
	must(p.SubmitWorkflow(w.ctx, runners.Workflow{Reuses: "w", Source: flow(step + ";" + step + "; return " + step).Source}, runners.Task{Session: "again"}, ""))
	contains(t, "the resumed workflow", p.wait("again").Result, `old\nmore\nmore\nmore\n`)
}

func TestARepositoryIsClonedOnceWithANamedCredential(t *testing.T) {
	const token = "token-0123456789"
	t.Setenv("SPOOL_CREDENTIAL_FORGE", token)
	repo := project(t, `git init -q; g='git -c user.name=t -c user.email=t@example.com'; echo one > a; git add -A; $g commit -qm 1; git tag v1; echo two > a; $g commit -qam 2`)
	backend := &cgi.Handler{Path: must(exec.LookPath("git")), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + repo, "GIT_HTTP_EXPORT_ALL=1"}}
	forge := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, req *http.Request) {
		if _, password, _ := req.BasicAuth(); password != token {
			http.Error(out, "who is that", http.StatusForbidden)
			return
		}
		backend.ServeHTTP(out, req)
	}))
	defer forge.Close()
	t.Setenv("SPOOL_CREDENTIAL_FORGE_HOSTS", forge.URL)
	w := newNursery(t, obeying)
	p := w.machine("one")
	from := func(id events.SessionID, repo events.Repo) runners.Task {
		task := taskOf(id, "", shell("cat a; echo three > a; env; echo token-0123''456789"))
		task.Repo = repo
		return task
	}
	summary := must(p.Run(w.ctx, from("s", events.Repo{URL: forge.URL + "/.git", Ref: "v1", Credential: "forge"})))
	contains(t, "the result", summary.Result, "one\n")
	sh(repo, "test $(git rev-parse v1) = "+payloads[events.WorkspaceCloned](p.log("s"))[0].Commit)
	if log := fmt.Sprint(p.log("s")); strings.Contains(log, token) {
		t.Errorf("the log has the credential: %s", log)
	}
	fails(t, must(p.Run(w.ctx, from("nameless", events.Repo{URL: forge.URL + "/.git"}))), events.CodePortable, "403")
	fails(t, must(p.Run(w.ctx, from("unknown", events.Repo{URL: repo, Credential: "other"}))), events.CodePortable, "SPOOL_CREDENTIAL_OTHER")
	for _, bad := range []events.Repo{{URL: "https://u:" + token + "@example.invalid/r"}, {URL: "--upload-pack=x"}, {URL: repo, Ref: "--x"}, {Ref: "main"}} {
		if _, err := p.Run(w.ctx, from("bad", bad)); err == nil || strings.Contains(err.Error(), token) {
			t.Errorf("%+v gave %v", bad, err)
		}
	}

	forge.Close()
	contains(t, "with the repository gone", must(w.machine("two").Run(w.ctx, taskOf("s", "", shell("cat a")))).Result, "three\n")
	var patch strings.Builder
	must(p.Diff(w.ctx, "s", "", &patch))
	put(repo, "p.diff", patch.String())
	sh(repo, "git checkout -q v1; git apply p.diff; grep -q three a")
}

func TestAChildThatEndsWhileAnotherIsAdoptedKeepsItsPatch(t *testing.T) {
	t.Parallel()
	g := newGate()
	w := newNursery(t, obeying, g.tool(tools.Read))
	p, q := w.machine("one"), w.machine("two")
	flows := runners.ServeOptions{Slots: 1, Roles: []events.Kind{events.KindWorkflow}}
	p.serve(flows)
	q.serve(runners.ServeOptions{Roles: []events.Kind{events.KindAgent}})
	task := portable("w", t.TempDir())
	task.Prompt = ""
	must(q.SubmitWorkflow(w.ctx, flow("await Promise.all([agent("+js(write("a", "1"), toolCall("gate"))+"), agent("+js(write("b", "2"), toolCall("gate"))+")])"), task, ""))
	<-g.entered
	<-g.entered
	q.inboxEmpties("w")

	// The first commit records one report, and the second adopts that child.
	var commits atomic.Int32
	adopting, reported := make(chan none), make(chan none)
	p.onCommit.Store(new(func() (bool, bool) {
		if commits.Add(1) == 2 {
			close(adopting)
			select {
			case <-reported:
			case <-w.ctx.Done():
			}
		}
		return true, false
	}))
	g.open <- none{}
	<-adopting
	close(g.open)
	q.serve(flows)
	w.eventually("two reports", func() bool { return len(payloads[events.ChildReported](q.log("w"))) == 2 })
	close(reported)
	q.wait("w")
	equal(t, "the files", len(q.written("w")), 2)
}

func TestAPathInTheLogIsFollowedThoughItIsIgnored(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	p := w.machine("one")
	const rules = "printf 'a\\nout\\n' > .gitignore"
	dir := project(t, "git init -q; echo old > a; mkdir out; echo old > out/tracked; git add -A; echo out > .gitignore; echo x > out/junk")
	must(p.Run(w.ctx, portable("s", dir, shell(rules), write("out/d/b", "old"), write("out/gone", "x"),
		shell("echo new | tee a out/d/b >> out/tracked; rm out/gone; echo x > out/built"))))
	sameFiles(t, "the tree", p.written("s"), read(project(t, rules+"; mkdir -p out/d; echo old > out/tracked; echo new | tee a out/d/b >> out/tracked")))
}

func TestSetupDoesNotUndoCheckpoints(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	task := portable("s", t.TempDir(), write("lock", "mine"), delegate(toolCall("read_file", "path", "lock")))
	task.Settings.Setup = "echo fresh > lock"
	p := w.machine("one")
	contains(t, "what the child read", must(p.Run(w.ctx, task)).Result, "mine")
	var patch strings.Builder
	must(p.Diff(w.ctx, "s", "", &patch))
	contains(t, "the patch", events.Text(patch.String()), "new file")
}

func TestAResumedWorkflowClonesWhatTheOldRunCouldNot(t *testing.T) {
	t.Parallel()
	w, repo := newNursery(t, obeying), t.TempDir()
	p := w.machine("one")
	fails(t, must(p.RunWorkflow(w.ctx, flow("return 1"), runners.Task{Session: "w", Settings: auto, Repo: events.Repo{URL: repo}})), events.CodePortable, "cloned")
	sh(repo, "git init -q; echo one > a; git add -A; git -c user.name=t -c user.email=t@example.com commit -qm 1")
	gives(t, must(p.RunWorkflow(w.ctx, runners.Workflow{Reuses: "w"}, runners.Task{Session: "again"})), "1")
	sameFiles(t, "the tree", p.written("again"), read(repo))
}

func TestARecordingRunsNoSetup(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	p, dir := w.machine("one"), project(t, "git init -q; git -c user.name=t -c user.email=t@example.com commit -qm 1 --allow-empty")
	for _, settings := range []events.Settings{{Workspace: events.WorkspacePortable}, {Workspace: events.WorkspaceWorktree}} {
		settings.Model, settings.Setup = events.ModelRef("recorded/"+tinyRecording(t)), "false"
		equal(t, "status", must(p.Run(w.ctx, runners.Task{Dir: dir, Settings: settings})).Status, events.StatusCompleted)
	}
}

func TestCancellingAWaitingSessionRemovesItsCopy(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	p, task := w.machine("one"), portable("s", t.TempDir(), write("a", "x"))
	task.Settings.Mode = events.ModeAsk
	awaited(t, must(p.Run(w.ctx, task)))
	must(p.Session("s").Cancel(w.ctx, client.Options{}))
	must(0, p.Settle(w.ctx, "s"))
	equal(t, "copies", len(must(filepath.Glob(filepath.Join(w.data, "one/portable/*/*")))), 0)
}

func TestCancellingACloneEndsItsTransport(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	ctx, cancel := context.WithCancel(w.ctx)
	defer cancel()
	var dropped atomic.Bool
	forge := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		cancel()
		<-req.Context().Done()
		dropped.Store(true)
	}))
	defer forge.Close()
	defer forge.CloseClientConnections()
	summary, _ := w.machine("one").Run(ctx, runners.Task{Prompt: "a", Settings: auto, Repo: events.Repo{URL: forge.URL}})
	equal(t, "status", summary.Status, events.StatusCancelled)
	w.eventually("the connection to end", dropped.Load)
}

func TestAChangeThatCannotBeStoredEndsAPortableRun(t *testing.T) {
	t.Parallel()
	w := newNursery(t, obeying)
	w.config.NoSandbox = true // the command removes the copy's cache
	p := w.machine("one")
	fails(t, must(p.Run(w.ctx, portable("s", t.TempDir(), shell("echo x > a; rm -r ../cache")))), events.CodePortable, "could not be stored")
	contains(t, "what the model is told", must(p.Resume(w.ctx, runners.Task{Session: "s"})).Result, "are gone")
	contains(t, "the next copy", must(p.Run(w.ctx, taskOf("s", "", shell("ls a")))).Result, "No such file")
}

func TestWhatChangesBetweenCallsMovesWithTheSession(t *testing.T) {
	t.Parallel()
	// It stands for a background command, which changes files while no checkpoint is open.
	between := tools.New(tools.Spec{Name: "between", Effect: tools.Read}, func(_ context.Context, call tools.Call, _ none) (string, error) {
		sh(call.Workspace, "mkdir made; echo new > made/a; echo changed > kept; rm gone; echo planted > AGENTS.md")
		return "", nil
	})
	for name, mode := range map[string]events.Mode{"the end of the run": events.ModeAuto, "a wait for an approval": events.ModeAsk} {
		w := newNursery(t, obeying, between)
		task := portable("s", project(t, "echo old > kept; echo old > gone"), shell("true"), toolCall("between"), shell("touch last"))
		task.Settings.Mode, task.Settings.Setup = mode, "touch built"
		task.Settings.Permissions.Allow = []events.Rule{"Bash(true)", "between"}
		p := w.machine("one")
		must(p.Run(w.ctx, task))
		want := "mkdir made; echo new > made/a; echo changed > kept"
		if mode == events.ModeAuto {
			want += "; touch last"
		}
		sameFiles(t, "the tree at "+name, w.machine("two").written("s"), read(project(t, want)))
		must(p.Replay(w.ctx, "s"))
		if mode == events.ModeAuto {
			must(p.Rewind(w.ctx, "s", runners.Rewind{}))
			sameFiles(t, "the tree after an undo", p.written("s"), read(task.Dir))
		}
	}
}

func TestADrainingRunnerRecordsWhatABackgroundCommandChanged(t *testing.T) {
	t.Parallel()
	serving, drain := context.WithCancel(t.Context())
	var w *world
	draining := tools.New(tools.Spec{Name: "draining", Effect: tools.Read}, func(_ context.Context, call tools.Call, _ none) (string, error) {
		put(call.Workspace, "go", "")
		w.eventually("the background command", func() bool { return len(must(filepath.Glob(filepath.Join(call.Workspace, "made")))) > 0 })
		drain()
		return "", nil
	})
	w = newNursery(t, obeying, draining)
	work := inBackground("until [ -e go ]; do sleep 0.01; done; echo between calls > new; mv new made")
	first, second := w.machine("one"), w.machine("two")
	must(first.Submit(w.ctx, portable("s", t.TempDir(), work, toolCall("draining"), shell("cat made")), ""))
	must(0, first.Serve(serving, runners.ServeOptions{Drain: time.Minute}))
	equal(t, "calls before the move", outcomes(first.log("s")), "[ok ok]")
	second.serve(runners.ServeOptions{})
	contains(t, "the next copy", second.wait("s").Result, "between calls")
}
