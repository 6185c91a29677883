package sandbox

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
)

func TestConfinedWrites(t *testing.T) {
	t.Parallel()
	s := newSite(t, "mkdir other home/granted data/run; put data/store/log; ln -s ../other ws/out")
	s.set(events.Settings{Sandbox: events.Sandbox{Writable: []string{"~/granted", s.at("data/run")}}})
	s.succeed(`touch a ~/granted/a $ROOT/data/run/a $XDG_CACHE_HOME/a; echo kept >$TMPDIR/spool-kept`)
	s.refuse(each(writing, "../a ../other/a out/a ~/a $ROOT/data/a $ROOT/data/builds/registries/a $npm_config_userconfig")...)
	s.refuse("cat $ROOT/data/store/log")
	s.succeed("grep -q kept $TMPDIR/spool-kept")
	if got, want := s.outside("find . -name a | sed 's|builds/[0-9a-f]*/|builds/|' | LC_ALL=C sort"), "./data/builds/files/a\n./data/run/a\n./home/granted/a\n./ws/a\n"; got != want {
		t.Errorf("the files written are %q", got)
	}
	if _, err := os.Stat("/tmp/spool-kept"); err == nil {
		t.Error("the temporary directory is the machine's")
	}
}

func TestConfinedHiddenFiles(t *testing.T) {
	t.Parallel()
	const files = "ws/.mcp.json ws/.spool/config.yaml ws/vault/key ws/.env ws/a/b/.env data/secret nats.creds home/.config/spool/config.yaml " +
		"home/.ssh/id home/.aws/credentials home/.netrc home/.npmrc home/.cargo/credentials.toml home/notes/a home/keys/a.pem"
	s := newSite(t, "put "+files+" home/keys/a.pub home/.config/spool/skills/a/run home/.kube/config ws/gen/a.go; ln -s ../home/.ssh/id ws/link; ln ws/.mcp.json ws/hard")
	s.outside("echo _authToken=" + secret + " >home/.npmrc")
	s.set(events.Settings{
		Sandbox:     events.Sandbox{Hidden: []string{"~/notes"}, Readable: []string{"~/keys", "~/notes"}, Writable: []string{"~/.kube"}},
		Permissions: events.Permissions{Deny: []events.Rule{"Read(vault/**)", "Read(.env)", "Read(~/keys/*.pem)", "Edit(gen/*.go)"}},
	})
	s.refuse(slices.Concat(each("cat $ROOT/%s", files), each(reading, "link hard"), each(writing, ".env gen/a.go vault/new"),
		[]string{"mv a/b a/c", "ln .env copy", "grep _auth $npm_config_userconfig"})...)
	s.Notes()
	s.succeed("cat ~/keys/a.pub ~/.config/spool/skills/a/run ~/.kube/config gen/a.go; touch gen/a.txt a/b/new")
	s.wantNote("")

	s.outside(fmt.Sprintf("mkdir ws/0; cd ws/0; mkdir .env; cd ../gen; touch $(seq -f %%g.go %d)", maxDenied+1))
	s.refuse("cat a/b/.env", "echo x >>gen/a.go", "touch 0/.env/a")
	s.wantNote("applied to only some files")
}

func TestConfinedProtectedPaths(t *testing.T) {
	t.Parallel()
	s := newSite(t, "put ws/docs/rules.md ws/.claude/agents/a.md ws/.claude/skills/a; ln -s docs/rules.md ws/AGENTS.md")
	const state = "cd ws; find . | sort; cat AGENTS.md .claude/agents/a.md"
	before := s.outside(state)
	s.refuse(append(each(writing, "AGENTS.md docs/rules.md CLAUDE.md .mcp.json .claude/agents/a.md .claude/skills/b .spool/config.yaml .agents/skills/a"),
		"rm AGENTS.md", "mv docs moved", "mv .claude moved", "ln -s docs .agents", "chmod 777 docs/rules.md")...)
	s.succeed("cat AGENTS.md; touch new; if mv new CLAUDE.md; then false; fi; rm new")
	if after := s.outside(state); after != before {
		t.Errorf("the workspace went from\n%s\nto\n%s", before, after)
	}
	s.set(events.Settings{Permissions: events.Permissions{Unprotect: []string{"CLAUDE.md", ".claude/skills"}}})
	s.succeed("touch CLAUDE.md .claude/skills/b")
	s.refuse("touch .claude/agents/b.md")
}

func TestConfinedEnvironment(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.env = s.env.with(each("%s="+secret, "ANTHROPIC_API_KEY OPENAI_API_KEY SPOOL_NATS GITHUB_TOKEN CFLAGS")...).
		with("GOPROXY=https://me:"+secret+"@registry.test", "ASKED=yes", "LANG=C")
	s.options.Secrets = []string{"CFLAGS"}
	s.set(events.Settings{Sandbox: events.Sandbox{Env: []string{"ASKED", "ANTHROPIC_API_KEY"}}})
	// The runner's own process has the keys too.
	out := s.succeed(fmt.Sprintf(`env; ! grep -qs -e "-tes[t]\." /proc/%d/cmdline`, os.Getpid()))
	if strings.Contains(out, secret) || !strings.Contains(out, "ASKED=yes\n") || !strings.Contains(out, "LANG=C\n") {
		t.Errorf("the environment is\n%s", out)
	}
}

const gitControl = "hooks/pre-commit config config.worktree commondir worktrees/new/commondir"

func TestConfinedGit(t *testing.T) {
	t.Parallel()
	need(t, "git")
	s := newSite(t, "git init -q lib; git -C lib commit -qm lib --allow-empty")
	s.succeed("git init -q")
	s.outside("cd ws; git -c protocol.file.allow=always submodule -q add ../lib deps/lib")
	s.succeed("git -C deps/lib commit -qm inner --allow-empty; touch a; git add .; git commit -qm outer; touch .git/modules/deps/config")
	s.refuse(slices.Concat(each(writing, "deps/lib/.git"), []string{"git config core.pager x", "mv .git moved", "mv .git/modules .git/moved"},
		each("cd .git; "+writing, gitControl), each("cd .git/modules/deps/lib; "+writing, gitControl))...)
	if got := s.outside("cd ws; git log -1 --format=%s; git -C deps/lib log -1 --format=%s"); got != "outer\ninner\n" {
		t.Errorf("the commits are %q", got)
	}
	s.set(events.Settings{Permissions: events.Permissions{Unprotect: []string{".git/config"}}})
	s.succeed("git config core.pager x")
	s.refuse("touch .git/hooks/pre-commit")

	s.options.Workspace = s.at("ws/deps/lib")
	s.set(events.Settings{})
	s.succeed("git commit -qm alone --allow-empty")
	s.refuse("git config core.pager x")

	s.options.Workspace = s.at("ws/deps")
	s.set(events.Settings{})
	s.succeed("touch b; git add b; git commit -qm above")
	s.refuse("git init", "touch ../.git/hooks/pre-commit")
}

func TestConfinedGitWorktree(t *testing.T) {
	t.Parallel()
	need(t, "git")
	s := newSite(t, "git init -q main; cd main; put pkg/a; git add .; git commit -qm first; git worktree add -q ../data/one; git worktree add -q ../data/two")
	// To point at a work tree's git directory is not to own it.
	s.outside("echo gitdir: $PWD/main/.git/worktrees/one >ws/.git")
	s.refuse(each("touch $ROOT/main/.git/%s", "new worktrees/one/new")...)

	for _, dir := range []string{"data/one", "data/one/pkg"} {
		s.options.Workspace = s.at(dir)
		s.set(events.Settings{})
		if out := s.succeed("echo x >>b; git add b; git commit -qm second; git tag spare; git update-ref -d refs/tags/spare"); out != "" {
			t.Errorf("git says %s", out)
		}
		s.refuse(slices.Concat(each(writing, ".git $ROOT/main/pkg/a"), []string{"ls $ROOT/data/two/pkg"},
			each("cd $ROOT/main/.git; "+writing, gitControl+" HEAD index worktrees/two/HEAD worktrees/one/commondir worktrees/one/gitdir worktrees/one/config.worktree"))...)
	}
	if got := s.outside("git -C main log --format=%s one"); got != "second\nsecond\nfirst\n" {
		t.Errorf("the commits are %q", got)
	}
}

func TestConfinedGoTest(t *testing.T) {
	t.Parallel()
	need(t, "go")
	s := newSite(t, `cd ws; echo 'module m' >go.mod; echo 'package m' >m.go
		echo 'package m; import ("os"; "testing"); func TestWrite(t *testing.T) { if os.WriteFile(t.TempDir()+"/a", nil, 0o600) != nil { t.Fail() } }' >m_test.go`)
	s.succeed(`go build; test -n "$(find $ROOT/data/builds/*/files/go-build -name '*-d')"`)
	if os.Getenv(demoted) != "" {
		t.Skip("go build works; go test would have to compile the standard library for this user")
	}
	// The cache that built this test has the standard library, for the same flags.
	warm, err := exec.Command("go", "env", "GOCACHE").Output()
	must(t, err)
	cache := strings.TrimSpace(string(warm))
	s.set(events.Settings{Sandbox: events.Sandbox{Writable: []string{cache}}})
	info, _ := debug.ReadBuildInfo()
	flag := func(key string) string {
		return fmt.Sprintf(" %s=%t", key, slices.Contains(info.Settings, debug.BuildSetting{Key: key, Value: "true"}))
	}
	if out := s.succeed("go test -v -vet=off -count=1"+flag("-race")+flag("-trimpath"), "GOCACHE="+cache, "GORACE=atexit_sleep_ms=0"); !strings.Contains(out, "--- PASS: TestWrite") {
		t.Errorf("go test says %s", out)
	}
}

func TestConfinedNPMTest(t *testing.T) {
	t.Parallel()
	need(t, "npm", "node")
	s := newSite(t, `put home/.npmrc; cd ws; echo '{"scripts":{"test":"node t.js"}}' >package.json; echo 'console.log(6*7)' >t.js`)
	if out := s.succeed("npm test"); !strings.HasSuffix(out, "\n42\n") {
		t.Errorf("npm test says %s", out)
	}
}

func TestConfinedProgram(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	script := t.TempDir() + "/server"
	must(t, os.WriteFile(script, []byte(`read -r line; touch "$0" 2>/dev/null || echo "confined $line"`), 0o644))
	s.options.Workspace, s.options.Cache = "", ""
	s.set(events.Settings{})
	child, err := s.Spawn(t.Context(), Program{Argv: []string{"sh", script}})
	must(t, err)
	defer child.Close()
	fmt.Fprintln(child.Stdin, "hello")
	if out, err := io.ReadAll(child.Stdout); string(out) != "confined hello\n" || err != nil {
		t.Errorf("the program says %q, %v", out, err)
	}
	caches := s.shared.caches.temporary
	s.Close()
	if _, err := os.Stat(caches); caches == "" || err == nil {
		t.Errorf("the temporary caches %q are left", caches)
	}
}

func TestConfinedCommandsEnd(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	if _, exit := s.try("sleep 600 >/dev/null 2>&1 & exit 3"); exit != (Exit{Code: 3, Killed: 1}) {
		t.Errorf("the exit is %+v", exit)
	}
	b, err := s.Start(t.Context(), "bg", "sleep 600", 0)
	must(t, err)
	s.shared.box.Close()
	<-b.Done()
	s.succeed("touch a")
	s.wantNote("started again")
}
