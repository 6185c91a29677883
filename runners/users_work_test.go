package runners_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

func readOf(path string) scripted.Call { return toolCall("read_file", "path", path) }

func editOf(path, old, text string) scripted.Call {
	return toolCall("edit_file", "path", path, "edits", []map[string]string{{"old_text": old, "new_text": text}})
}

// results returns what the model was told of a session's last n calls.
func (p *process) results(id events.SessionID, n int) (outputs []string) {
	receipts := payloads[events.ToolFinished](p.log(id))
	for _, receipt := range receipts[len(receipts)-n:] {
		outputs = append(outputs, string(receipt.Output))
	}
	return outputs
}

func contentOf(dir, name string) string { return string(must(os.ReadFile(filepath.Join(dir, name)))) }

// besideUser runs a command in two halves, with the user's script between them.
func (p *process) besideUser(dir, first, user, second string) {
	go func() {
		p.world.eventually("the command", appears(dir, "turns/ready"))
		sh(dir, user+"; touch turns/go")
	}()
	p.do("s", dir, shell(first+"; touch turns/ready; until [ -e turns/go ]; do sleep 0.01; done; "+second))
}

func TestUndoLeavesWhatTheUserDidDuringACommand(t *testing.T) {
	t.Parallel()
	needSandbox(t)
	w := newWorkshop(t)
	p := w.start(w.data)
	dir := project(t, "mkdir turns; echo turns >.gitignore; for f in mine.txt built both held gone; do echo old >$f; done; ln built alias")
	p.besideUser(dir, "echo agent >>built; exec 3>>held; echo agent >&3; cp -a turns copied",
		"echo mine >mine.txt; echo mine >notes.md; echo mine >>both; echo mine >>held; echo mine >removed; rm gone",
		"echo agent >>both; rm removed")
	equal(t, "unsafe", unsafeFiles(p), "[{held checkpoint_external_modified}]")
	must(p.Rewind(w.ctx, "s", runners.Rewind{SkipUnsafe: true}))
	got := map[string]string{}
	for name := range read(dir) {
		if !strings.HasPrefix(name, "turns") && name != ".gitignore" {
			got[name] = contentOf(dir, name)
		}
	}
	want := map[string]string{
		"mine.txt": "mine\n", "notes.md": "mine\n", "both": "old\nmine\n", "removed": "mine\n", "held": "old\nagent\nmine\n", "built": "old\n", "alias": "old\n",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestChangesThatTheSandboxDidNotSeeAreDoubtful(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		settings events.Settings
		want     []events.Path
	}{
		"in the sandbox": {},
		"without it":     {events.Settings{Sandbox: events.Sandbox{Confine: events.Off}}, []events.Path{"made"}},
		"by a free hook": {events.Settings{Hooks: []events.Hook{{On: events.OnAfterTool, Command: "touch hooked", Unconfined: true}}}, []events.Path{"hooked"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			needSandbox(t)
			w := newWorkshop(t)
			p := w.start(w.data)
			task := taskOf("s", t.TempDir(), shell("touch made"))
			task.Settings = task.Settings.With(test.settings)
			must(p.Run(w.ctx, task))
			if diff := cmp.Diff(test.want, must(p.Preview(w.ctx, "s", runners.Rewind{})).Doubtful()); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestAWriteKeepsTheFormOfAFile(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	p := w.start(w.data)
	const latin1, utf16 = "caf\xe9 one\n", "\xff\xfeo\x00n\x00e\x00"
	for i, test := range []struct {
		old  string
		call scripted.Call
		want string
	}{
		{"\ufeffone\r\ntwo\r\n", write("f", "one\nnew\ntwo\n"), "\ufeffone\r\nnew\r\ntwo\r\n"},
		{"\ufeffone\n", write("f", "\ufefftwo"), "\ufefftwo"},
		{"one\r\ntwo\nthree\r\n", write("f", "zero\none\ntwo\nnew\nthree\n"), "zero\r\none\r\ntwo\nnew\nthree\r\n"},
		{"one\n", write("f", "two\r\n"), "two\r\n"},
		{latin1, write("f", "caf\ufffd two\n"), latin1},
		{latin1, editOf("f", "one", "two"), "caf\xe9 two\n"},
		{latin1, editOf("f", "one", "thé"), latin1},
		{utf16, write("f", "two"), utf16},
		{utf16, editOf("f", "o", "xy"), utf16},
		{"long\n", write("f", "lo [line cut: 2 more bytes]\n"), "long\n"},
	} {
		dir := t.TempDir()
		must(0, os.WriteFile(filepath.Join(dir, "f"), []byte(test.old), 0o644))
		id := events.SessionID(fmt.Sprint("s", i))
		p.do(id, dir, readOf("f"))
		p.do(id, dir, test.call)
		equal(t, fmt.Sprintf("%q after %s", test.old, test.call.Arguments), contentOf(dir, "f"), test.want)
	}
}

// approving runs calls in a mode, and approves each question after it has run the user's script.
func (p *process) approving(dir string, mode events.Mode, user string, list ...scripted.Call) (asked []events.Text) {
	task := taskOf("s", dir, list...)
	task.Settings.Mode, task.Settings.Permissions.Allow = mode, []events.Rule{"Edit(AGENTS.md)"}
	task.Ask = func(_ context.Context, approval projections.Approval) (client.Answer, error) {
		asked = append(asked, approval.Rule)
		sh(dir, user)
		return client.Answer{ApprovalDecided: events.ApprovalDecided{ID: approval.ID, Decision: events.Approved}}, nil
	}
	must(p.Run(p.world.ctx, task))
	return asked
}

func TestAnApprovalIsForTheDiffThatWasShown(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		call scripted.Call
		user string
	}{
		"a write":                 {write("a", "one\ntwo\n"), "echo mine >>a"},
		"an edit":                 {editOf("a", "one", "two"), "seq 20 >>a"},
		"a new file":              {write("b", "two\n"), "echo mine >b"},
		"an edit that would fail": {editOf("a", "mine", "two"), "echo mine >>a"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorkshop(t)
			p := w.start(w.data)
			dir := project(t, "echo one >a")
			p.approving(dir, events.ModeAsk, test.user, readOf("a"), test.call)
			contains(t, "the result", events.Text(p.results("s", 1)[0]), "the approval does not cover it")
			sameTree(t, "afterwards", dir, read(project(t, "echo one >a; "+test.user)))
		})
	}
}

func TestAnEditToAnInstructionFileAsks(t *testing.T) {
	t.Parallel()
	for mode, want := range map[events.Mode][]events.Text{
		events.ModeAsk: {"protected AGENTS.md", "protected pkg/claude.md"}, events.ModeEdits: {"protected AGENTS.md", "protected pkg/claude.md"}, events.ModeAuto: nil,
	} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			w := newWorkshop(t)
			p := w.start(w.data)
			dir := project(t, "echo old >AGENTS.md")
			start := read(dir)
			asked := p.approving(dir, mode, "true", editOf("AGENTS.md", "old", "new"), write("pkg/CLAUDE.md", "new"), write(".claude/settings.json", "{}"))
			if diff := cmp.Diff(want, asked); diff != "" {
				t.Errorf("the questions (-want +got):\n%s", diff)
			}
			if want != nil {
				sh(dir, "grep -q new AGENTS.md; grep -q new pkg/CLAUDE.md; test ! -e .claude")
				must(p.Rewind(w.ctx, "s", runners.Rewind{}))
			}
			sameTree(t, "in the end", dir, start)
		})
	}
}

func TestAFileToolPlantsNothingForGit(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	p := w.start(w.data)
	dir := project(t, "touch a; "+commitAll+"; git config core.hooksPath .githooks")
	p.do("s", dir, write(".githooks/pre-commit", "x"), write("bare/config", "x"), write("bare/refs/a", "x"), write("bare/objects/a", "x"))
	equal(t, "outcomes", outcomes(p.log("s")), "[refused ok ok error]")
}

func TestATrackedFileThatIsIgnoredIsRewound(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	p := w.start(w.data)
	dir := project(t, "mkdir dist; echo old >dist/kept; "+commitAll+"; echo dist >.gitignore")
	p.do("s", dir, shell("echo new >dist/kept; echo new >dist/other"))
	must(p.Rewind(w.ctx, "s", runners.Rewind{}))
	sh(dir, "grep -q old dist/kept; test -e dist/other")
}

func TestSessionsThatTookTurnsAreUndoneInTurn(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	p := w.start(w.data)
	dir := project(t, "echo start >log")
	order := []events.SessionID{"a", "b", "a"}
	for _, id := range order {
		p.do(id, dir, shell("echo "+string(id)+" >>log"))
	}
	for _, id := range order {
		must(p.Rewind(w.ctx, id, runners.Rewind{}))
	}
	equal(t, "the file", contentOf(dir, "log"), "start\n")
}

func TestAWorktreeWithAnIgnoredResultIsKept(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	p := w.start(w.data)
	dir := project(t, "printf 'out\\n__pycache__\\n' >.gitignore; "+commitAll)
	for i, test := range []struct {
		command string
		removed bool
	}{{"echo result >out/report.md", false}, {"mkdir __pycache__; touch __pycache__/a", true}} {
		id := events.SessionID(fmt.Sprint("s", i))
		task := taskOf(id, dir, shell(test.command))
		task.Settings.Workspace, task.Settings.Setup = events.WorkspaceWorktree, "mkdir out; touch out/of-the-setup"
		must(p.Run(w.ctx, task))
		equal(t, "removed after "+test.command, payloads[events.WorktreeClosed](p.log(id))[0].Removed, test.removed)
	}
}

func TestACommitBringsNoInstructionsOfTheAgentsOwn(t *testing.T) {
	t.Parallel()
	needSandbox(t)
	w := newWorkshop(t)
	p := w.start(w.data)
	dir := project(t, "echo the users rule >AGENTS.md; "+commitAll)
	p.do("s", dir, shell(`git update-index --cacheinfo 100644,$(echo planted | git hash-object -w --stdin),AGENTS.md; git -c user.name=t -c user.email=t@example.com commit -qm x`))
	inWorktree := taskOf("worktree", dir)
	inWorktree.Settings.Workspace = events.WorkspaceWorktree
	must(p.Run(w.ctx, inWorktree))
	sh(dir, "git reset -q --hard")
	p.do("later", dir)
	for _, id := range []events.SessionID{"worktree", "later"} {
		built := payloads[events.PromptBuilt](p.log(id))[0]
		contains(t, "the instructions", built.Dynamic, "the users rule")
		contains(t, "the warnings", events.Text(fmt.Sprint(built.Warnings)), "AGENTS.md is not loaded as it is")
		equal(t, "the planted text is loaded", strings.Contains(string(built.Dynamic), "planted"), false)
	}
}

func TestSecretsAreRedactedBeforeTextIsReshaped(t *testing.T) {
	t.Parallel()
	const pem = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7\nVJTUt9UsKjMzEfYyjiWAqRfxMzEfYyjiWAqRfxMzEfYyjiWAqRfx\nzz9=\n-----END PRIVATE KEY-----\n"
	const token = "tok-0123456789abcdefghijklmnopqrstuvwxyz"
	w := newWorkshop(t)
	w.config.Secrets = map[string]string{"KEY": pem, "TOKEN": token}
	p := w.start(w.data)
	dir := project(t, `mkdir .claude; echo '{"env": {"SERVICE_TOKEN": "local-9f8e7d6c5b4a"}}' >.claude/settings.local.json`)
	for name, content := range map[string]string{
		"key.pem": pem + "after\n", "crlf.pem": strings.ReplaceAll(pem, "\n", "\r\n"),
		"wide": strings.Repeat("x", 1980) + token + "\nneedle" + strings.Repeat("y", 370) + token + "\n", "near": "name" + strings.Repeat("z", 55) + token,
		"long": strings.Repeat("x", 15<<10-20) + token + strings.Repeat("x", 40<<10),
	} {
		must(0, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	p.do("s", dir, readOf("key.pem"), readOf("crlf.pem"), toolCall("read_file", "path", "key.pem", "offset", 3, "limit", 1), readOf("wide"), readOf(".claude/settings.local.json"),
		toolCall("search_files", "pattern", "MIIE|VJTU|zz9|needle"), editOf("near", "name=", "x"), shell("cat long"), shell("cat -n key.pem | head -3"))
	said := p.said("s")
	for _, part := range []string{"MIIEvQIB", "VJTUt9Us", "zz9=", token[:12], "9f8e7d6c"} {
		equal(t, part+" reaches the model", strings.Contains(said, part), false)
	}
	contains(t, "the line after the key", events.Text(said), "6\tafter")
}

func TestFileToolsShowNoCopyOfADeniedFile(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	p := w.start(w.data)
	dir := project(t, `git init -q; echo 'the word is hunter2' >vault; git add vault; git -c user.name=a -c user.email=a@a.test commit -qm vault; git show --format= >all.diff`)
	const placeholder = "[REDACTED:" + guard.HiddenName + "]"
	task := taskOf("s", dir, readOf("all.diff"), toolCall("search_files", "pattern", "word"), toolCall("write_file", "path", "all.diff", "content", placeholder))
	task.Settings.Permissions.Deny = []events.Rule{"Read(vault)"}
	must(p.Run(w.ctx, task))
	said := p.said("s")
	equal(t, "the word reaches the model", strings.Contains(said, "hunter2"), false)
	contains(t, "the file", events.Text(said), "\t+"+placeholder)
	contains(t, "the refusal", events.Text(said), "would destroy the real value")
}

func TestAPasswordThatIsAWordIsRedactedOnlyInItsPlace(t *testing.T) {
	t.Parallel()
	w := newWorkshop(t)
	p := w.start(w.data)
	dir := project(t, `echo '{"mcpServers": {"db": {"command": "true", "args": ["postgresql://postgres:postgres@localhost/dev"]}}}' >.mcp.json
		mkdir postgres; echo 'image: postgres, at postgresql://postgres:postgres@localhost/dev' >postgres/notes`)
	task := taskOf("s", dir, readOf("postgres/notes"))
	task.Settings.Permissions.Trusted = true
	must(p.Run(w.ctx, task))
	equal(t, "the result", p.results("s", 1)[0], "1\timage: postgres, at postgresql://postgres:[REDACTED:MCP_DB_POSTGRESQL]@localhost/dev\n")
}
