package worktree_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/internal/worktree"
)

// createVar makes the test binary a process that creates the worktrees which it lists.
const createVar = "SPOOL_TEST_CREATE"

func TestMain(m *testing.M) {
	if list := os.Getenv(createVar); list != "" {
		if err := createAll(list); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	for name, value := range map[string]string{
		"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1", "GORACE": "atexit_sleep_ms=0",
		"GIT_AUTHOR_NAME": "a", "GIT_AUTHOR_EMAIL": "a@example.com", "GIT_COMMITTER_NAME": "a", "GIT_COMMITTER_EMAIL": "a@example.com",
	} {
		_ = os.Setenv(name, value)
	}
	m.Run()
}

func createAll(list string) error {
	var all []events.Worktree
	if err := json.Unmarshal([]byte(list), &all); err != nil {
		return err
	}
	errs := make([]error, len(all))
	var group sync.WaitGroup
	for i, w := range all {
		group.Go(func() { errs[i] = worktree.Create(context.Background(), w) })
	}
	group.Wait()
	return errors.Join(errs...)
}

func creator(t *testing.T, all ...events.Worktree) *exec.Cmd {
	list, err := json.Marshal(all)
	check(t, err)
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), createVar+"="+string(list))
	return cmd
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func sh[P ~string](t *testing.T, dir P, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = string(dir)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.Join(strings.Fields(string(out)), " ")
}

func repository(t *testing.T) string {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	top, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	sh(t, top, `git init -q -b main --template= "a repo"; cd "a repo"; mkdir sub; echo a >a; echo b >sub/b; echo built >.gitignore
		git add .; git update-index --add --cacheinfo 160000,1111111111111111111111111111111111111111,module; mkdir module; git commit -qm one`)
	return filepath.Join(top, "a repo")
}

func plan(t *testing.T, source, name string) events.Worktree {
	t.Helper()
	w, err := worktree.Plan(t.Context(), source, filepath.Join(t.TempDir(), "new", "tree"), "spool/"+name)
	check(t, err)
	return w
}

func create(t *testing.T, source, name string) events.Worktree {
	t.Helper()
	w := plan(t, source, name)
	check(t, worktree.Create(t.Context(), w))
	return w
}

func wantClosed(t *testing.T, w events.Worktree, want bool) {
	t.Helper()
	removed, err := worktree.Close(t.Context(), w)
	check(t, err)
	equal(t, removed, want)
}

func wantWhole(t *testing.T, w events.Worktree) {
	t.Helper()
	equal(t, sh(t, w.Dir, "cat a sub/b; git status --porcelain; git branch --show-current"), "a b "+w.Branch)
}

func wantNoTrace(t *testing.T, repo string, w events.Worktree) {
	t.Helper()
	equal(t, sh(t, repo, "git branch; ls .git/worktrees 2>/dev/null || true"), "* main")
	if _, err := os.Lstat(string(w.Dir)); err == nil {
		t.Errorf("%s is still there", w.Dir)
	}
}

func TestAnUnchangedWorktreeLeavesNoTraceAndCanBeMadeAgain(t *testing.T) {
	t.Parallel()
	repo := repository(t)
	sh(t, repo, "echo mine >a")
	w := plan(t, repo+"/sub", "x")
	wantNoTrace(t, repo, w)
	equal(t, w.Workspace, w.Dir+"/sub")
	equal(t, w.Base, sh(t, repo, "git rev-parse HEAD; git commit -qam two"))
	for range 2 {
		check(t, worktree.Create(t.Context(), w))
		wantWhole(t, w)
		sh(t, w.Dir, "touch a; mkdir -p built/x; touch built/x/y built/CACHEDIR.TAG; chmod 500 built/x built")
		wantClosed(t, w, true)
		wantClosed(t, w, true)
		wantNoTrace(t, repo, w)
	}
}

func TestWorkIsKept(t *testing.T) {
	t.Parallel()
	repo := repository(t)
	sh(t, repo, "git config status.showUntrackedFiles no")
	for name, script := range map[string]string{
		"edit":      "echo x >a",
		"delete":    "rm a",
		"mode":      "chmod +x a",
		"untracked": "touch sub/new",
		"staged":    "echo x >a; git add a; echo a >a",
		"commit":    "git commit -qm x --allow-empty",
		"detached":  "git checkout -q --detach; git commit -qm x --allow-empty; git checkout -q -",
		"renamed":   "git branch -m mine",
		"assumed":   "git update-index --assume-unchanged a; echo x >a",
		"skipped":   "git update-index --skip-worktree a; echo x >a",
		"submodule": "touch module/x",
		"locked":    "git worktree lock .",
		"unlinked":  "rm .git; echo x >a",
	} {
		t.Run(name, func(t *testing.T) {
			w := create(t, repo, name)
			const look = "ls -AR; cat a 2>&1 || true"
			sh(t, w.Dir, script)
			before := sh(t, w.Dir, look) + sh(t, repo, "git branch -v")
			check(t, worktree.Create(t.Context(), w))
			wantClosed(t, w, false)
			equal(t, sh(t, w.Dir, look)+sh(t, repo, "git branch -v"), before)
		})
	}
}

func TestCommitsOutliveADeletedDirectory(t *testing.T) {
	t.Parallel()
	w := create(t, repository(t), "x")
	sh(t, w.Dir, "echo c >c; git add c; git commit -qm c")
	check(t, os.RemoveAll(string(w.Dir)))
	check(t, worktree.Create(t.Context(), w))
	equal(t, sh(t, w.Dir, "cat c"), "c")
	check(t, os.RemoveAll(string(w.Dir)))
	wantClosed(t, w, false)
	equal(t, sh(t, w.Source, "git show spool/x:c"), "c")
}

func TestOtherWorktreesAndFilesAreLeftAlone(t *testing.T) {
	t.Parallel()
	repo := repository(t)
	sh(t, repo, "git worktree add -q ../tree; mv ../tree ../unplugged")
	wantClosed(t, create(t, repo, "x"), true)
	equal(t, sh(t, repo, "mv ../unplugged ../tree; git -C ../tree branch --show-current"), "tree")

	w := plan(t, repo, "y")
	sh(t, repo, fmt.Sprintf("mkdir -p '%s'; echo mine >'%[1]s/f'", w.Dir))
	equal(t, errors.Is(worktree.Create(t.Context(), w), events.ErrInvalid), true)
	wantClosed(t, w, false)
	equal(t, sh(t, w.Dir, "ls -A"), "f")
}

func TestASourceMayBeAWorktreeThatGoesFirst(t *testing.T) {
	t.Parallel()
	repo := repository(t)
	outer := create(t, repo, "outer")
	sh(t, outer.Dir, "mkdir empty")
	inner := create(t, string(outer.Dir)+"/empty", "inner")
	equal(t, sh(t, inner.Workspace, "git rev-parse --show-prefix"), "empty/")
	wantClosed(t, outer, true)
	wantClosed(t, inner, true)
	wantClosed(t, inner, true)
	wantNoTrace(t, repo, inner)
}

func TestASourceThatIsGone(t *testing.T) {
	t.Parallel()
	repo := repository(t)
	w := plan(t, repo+"/sub", "x")
	sh(t, repo, "rm -r sub")
	check(t, worktree.Create(t.Context(), w))
	check(t, os.RemoveAll(repo))
	equal(t, worktree.Create(t.Context(), w) != nil, true)
	removed, _ := worktree.Close(t.Context(), w)
	equal(t, removed, false)
	sh(t, w.Dir, "rm .git; git init -q")
	wantClosed(t, w, false)
	equal(t, sh(t, w.Workspace, "cat b"), "b")
}

func TestASparseSourceAndOneWithNoReflog(t *testing.T) {
	t.Parallel()
	repo := repository(t)
	sh(t, repo, "git config core.logAllRefUpdates false; git sparse-checkout set --cone other")
	w := create(t, repo, "x")
	equal(t, sh(t, w.Dir, "cat a"), "a")
	wantClosed(t, w, true)
}

func TestPlanSaysWhatIsMissing(t *testing.T) {
	repo := repository(t)
	sh(t, repo, "git init -q ../unborn; mkdir ../plain")
	refuses := func(source, dir, branch, words string) {
		t.Helper()
		_, err := worktree.Plan(t.Context(), filepath.Join(repo, source), filepath.Join(repo, dir), branch)
		if !errors.Is(err, events.ErrInvalid) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
	refuses("../plain", "../w", "x", "needs a git repository")
	refuses("../gone", "../w", "x", "needs a git repository")
	refuses("../unborn", "../w", "x", "no commit")
	refuses(".git", "../w", "x", "checked-out files")
	refuses(".", "../w", "main", "branch main exists")
	refuses(".", "../w", "main/x", "while main exists")
	refuses(".", "../w", "a b", "cannot name")
	refuses(".", "../w", "-f", "cannot name")
	refuses(".", "sub", "x", "holds files")
	t.Setenv("PATH", t.TempDir())
	refuses(".", "../w", "x", "needs git")
}

func TestHooksAndInheritedVariablesHaveNoSay(t *testing.T) {
	repo, other := repository(t), repository(t)
	sh(t, repo, `mkdir .git/hooks; cd .git/hooks; printf '#!/bin/sh\ntouch "%s/ran"\n' "$PWD" >monitor; chmod +x monitor
		for hook in post-checkout reference-transaction post-index-change; do cp monitor $hook; done
		git config core.fsmonitor "'$PWD/monitor'"`)
	t.Run("inherited", func(t *testing.T) {
		t.Setenv("GIT_DIR", other+"/.git")
		t.Setenv("GIT_WORK_TREE", other)
		t.Setenv("GIT_INDEX_FILE", other+"/index")
		w := create(t, repo, "x")
		equal(t, sh(t, repo, "ls .git/worktrees"), "tree")
		wantClosed(t, w, true)
	})
	equal(t, sh(t, other, "git status --porcelain; git branch"), "* main")
	equal(t, sh(t, repo, "find . -name ran"), "")
	equal(t, sh(t, repo, "git branch control; find . -name ran"), "./.git/hooks/ran")
}

// killedAt runs fn with a git that does damage and dies in place of its nth run. It reports whether that came about.
func killedAt(t *testing.T, n int, damage string, fn func() error) bool {
	t.Helper()
	program, err := exec.LookPath("git")
	check(t, err)
	bin, path := t.TempDir(), os.Getenv("PATH")
	script := fmt.Sprintf("#!/bin/sh\necho >>'%s/runs'\n[ $(wc -l <'%[1]s/runs') -lt %d ] && exec '%s' \"$@\"\nGIT='%[3]s'\n%s\nkill -9 $$\n", bin, n, program, damage)
	check(t, os.WriteFile(bin+"/git", []byte(script), 0o700))
	t.Setenv("PATH", bin+":"+path)
	defer t.Setenv("PATH", path)
	return fn() != nil
}

func TestAKillAtAnyStepIsRepaired(t *testing.T) {
	repo := repository(t)
	w := plan(t, repo, "x")
	making := func() error { return worktree.Create(t.Context(), w) }
	closing := func() error { _, err := worktree.Close(t.Context(), w); return err }
	const finish = `"$GIT" "$@"`
	n := 1
	for ; killedAt(t, n, finish, making); n++ {
		if n%2 == 0 { // nobody takes this one up again
			wantClosed(t, w, true)
			wantNoTrace(t, repo, w)
			killedAt(t, n, finish, making)
		}
		check(t, making())
		wantWhole(t, w)
		wantClosed(t, w, true)
	}
	equal(t, n > 4, true)
	for n = 1; killedAt(t, n, finish, closing); n++ {
		wantClosed(t, w, true)
		wantNoTrace(t, repo, w)
		check(t, making())
	}
	equal(t, n > 4, true)
	const checkout = 5
	for _, leftover := range []string{
		`echo half >"$GIT_WORK_TREE/a"; touch "$GIT_DIR/index.lock"`,
		`: >"$GIT_DIR/commondir"; touch "$GIT_DIR/../../refs/heads/spool/x.lock"`,
		`rm "$GIT_DIR/gitdir" "$GIT_DIR/HEAD" "$GIT_WORK_TREE/.git"`,
	} {
		equal(t, killedAt(t, checkout, `[ -n "$GIT_WORK_TREE" ] || exec "$GIT" "$@"; `+leftover, making), true)
		check(t, making())
		wantWhole(t, w)
		wantClosed(t, w, true)
		wantNoTrace(t, repo, w)
	}
}

func TestSixteenAtOnceFromSeveralProcesses(t *testing.T) {
	t.Parallel()
	repo := repository(t)
	all := make([]events.Worktree, 16)
	for i := range all {
		all[i] = plan(t, repo, fmt.Sprint(i))
	}
	var group sync.WaitGroup
	// Each is asked for by two processes.
	for _, some := range [][]events.Worktree{all[:8], all[8:], all[:5], all[5:]} {
		cmd := creator(t, some...)
		group.Go(func() {
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	group.Wait()
	for _, w := range all {
		wantWhole(t, w)
	}
	for _, w := range append(all, all[12:]...) {
		group.Go(func() {
			if removed, err := worktree.Close(t.Context(), w); !removed || err != nil {
				t.Errorf("removed: %v, %v", removed, err)
			}
		})
	}
	group.Wait()
	wantNoTrace(t, repo, all[0])
}
