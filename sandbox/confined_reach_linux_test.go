package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spool-runtime/spool/events"
)

func TestConfinedHome(t *testing.T) {
	t.Parallel()
	need(t, "git")
	s := newSite(t, `cd home; put .bashrc other-project/.env other-project/bin/note .local/share/app/token .fly/config.yml server/package.json notes/a
		tool() { mkdir -p $(dirname $1); printf '#!/bin/sh\n%s\n' "$2" >$1; chmod +x $1; }
		tool .pyenv/shims/managed 'cat ~/.python-version'; echo 3.12 >.python-version
		tool opt/sdk/bin/linked 'cat ~/opt/sdk/lib/data'; mkdir -p opt/sdk/lib .local/bin .config/git; echo data >opt/sdk/lib/data; ln -s ../../opt/sdk/bin/linked .local/bin/
		tool .fly/bin/fly 'echo fly'; echo '*.tmp' >.config/git/ignore; echo 'cat ~/server/package.json >/dev/null && echo served' >server/main.sh
		printf '[user]\nname = "A \\"B\\""\n[include]\npath = .more\n[url "https://`+secret+`@host/"]\ninsteadOf = x:\n' >.gitconfig; printf '[user]\nemail = a@b.test\n' >.more`)
	s.env = s.env.with("PATH=" + s.at("home/.pyenv/shims") + ":" + s.at("home/.local/bin") + ":" + s.at("home/.fly/bin") + ":" + s.at("home") + ":" + os.Getenv("PATH"))
	got := s.succeed("managed; linked; fly; git config user.name; git config user.email; git init -q; touch a.tmp; git status --short")
	if want := "3.12\ndata\nfly\nA \"B\"\na@b.test\n"; got != want {
		t.Errorf("the tools and git's identity give %q, want %q", got, want)
	}
	s.wantNote("")
	s.refuse(append(each("cat ~/%s", ".bashrc other-project/.env .local/share/app/token .fly/config.yml .gitconfig"), "git config --list | grep insteadof")...)
	s.Notes()

	for script, note := range map[string]string{
		"cat ~/.bashrc 2>/dev/null":                    fmt.Sprintf(noteHidden, s.at("home/.bashrc")),
		"f=other-project; cat ../home/$f/.env":         fmt.Sprintf(noteHidden, s.at("home/other-project/.env")),
		"dir=/usr; mkdir $dir/spool-test-not-writable": fmt.Sprintf(noteReadOnly, "/usr/spool-test-not-writable"),
		"cat ~/absent /absent":                         "",
	} {
		s.try(script)
		s.wantNote(note)
	}

	s.set(events.Settings{Sandbox: events.Sandbox{Readable: []string{"~/notes"}}})
	s.succeed("test -s ~/notes/a")
	s.refuse("touch ~/notes/b")

	child, err := s.Spawn(t.Context(), Program{Argv: []string{"sh", s.at("home/server/main.sh")}})
	must(t, err)
	defer child.Close()
	if exit := child.Wait(); exit.Code != 0 {
		t.Errorf("a server in the home cannot read its package: %+v", exit)
	}
}

func TestConfinedCachesAreTheProjects(t *testing.T) {
	t.Parallel()
	need(t, "git")
	s := newSite(t, "mkdir other; cd ws; git init -q; put pkg/a; git add .; git commit -qm first; git worktree add -q ../tree")
	planted := strings.TrimSpace(s.succeed("touch $XDG_CACHE_HOME/planted; echo $XDG_CACHE_HOME/planted"))
	for _, dir := range []string{"ws/pkg", "tree"} {
		s.options.Workspace = s.at(dir)
		s.set(events.Settings{})
		s.succeed("test -e $XDG_CACHE_HOME/planted")
	}
	s.options.Workspace = s.at("other")
	s.set(events.Settings{})
	s.refuse("test -e $XDG_CACHE_HOME/planted", "touch "+planted)
}

// Each command stops by itself not far past its limit, so a fault here cannot harm the machine.
func TestConfinedLimits(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.set(events.Settings{Sandbox: events.Sandbox{Memory: 64 << 20, Processes: 64}})
	bystander, err := s.Start(t.Context(), "bg", "sleep 600", 0)
	must(t, err)
	for script, note := range map[string]string{
		"{ head -c 150000000 /dev/zero; sleep 60; } | tail": "over 64 MiB of memory. The user can raise that with --sandbox-memory",
		"for i in $(seq 100); do sleep 60 & done; wait":     "over 64 processes and threads. The user can raise that with --sandbox-processes",
	} {
		if _, exit := s.try(script); exit.Signal != syscall.SIGKILL {
			t.Errorf("%s: %+v", script, exit)
		}
		s.wantNote(note)
	}
	s.refuse("head -c 60000000 /dev/zero >/dev/shm/large")
	if exit, ended := bystander.Exit(); ended {
		t.Errorf("another command has ended too: %+v", exit)
	}
}

// The user's own tools, wherever they are installed, work with the user's own home.
func TestLong_ConfinedToolchains(t *testing.T) {
	t.Parallel()
	for program, script := range map[string]string{
		"cargo":   "cargo new -q --vcs git app; cd app; cargo run -q --offline | grep Hello",
		"python3": "python3 -m venv --without-pip v; v/bin/python -c 'import json'; python3 -m pip --version",
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			need(t, program)
			s := newSite(t, "")
			s.env = environment(os.Environ())
			s.succeed(script)
		})
	}
}

// BenchmarkBuilds runs real builds outside the sandbox and inside in turn, and reports the ratio of the medians.
// Go starts with no build cache. The cache of npm is filled by a first run, which needs its registry.
func BenchmarkBuilds(b *testing.B) {
	source, err := filepath.Abs("..")
	must(b, err)
	out, err := exec.Command("go", "env", "GOMODCACHE").Output()
	must(b, err)
	modules := strings.TrimSpace(string(out))
	for _, build := range []struct{ name, script string }{
		{"go build", "rm -rf $CACHES/go; GOCACHE=$CACHES/go GOMODCACHE=" + modules + " go build -buildvcs=false ./guard/internal/..."},
		{"npm ci", "cd .ci/node; npm ci --ignore-scripts --no-audit --no-fund --prefer-offline --cache $CACHES/npm"},
	} {
		b.Run(build.name, func(b *testing.B) {
			// With a tracked file that only git may read, the sandbox also looks at each file that is opened for reading.
			kinds := []string{"unconfined", "confined", "with-mcp.json"}
			runs, times := map[string]func(){}, map[string][]float64{}
			for _, kind := range kinds {
				s := newSite(b, "cd ws; git -C "+source+" archive HEAD | tar x; git init -q; echo node_modules >>.gitignore")
				if kind == kinds[2] {
					s.outside("cd ws; echo {} >.mcp.json; git add .mcp.json")
				}
				s.env, s.options.Confined = environment(os.Environ()), kind != kinds[0]
				s.set(events.Settings{Sandbox: events.Sandbox{Readable: []string{modules}}})
				caches := "CACHES=$XDG_CACHE_HOME; "
				if kind == kinds[0] {
					caches = "CACHES=$ROOT/data; "
				}
				runs[kind] = func() {
					s.Observe(filepath.Join(b.TempDir(), "journal"), time.Now(), false)
					s.succeed(caches + build.script)
					s.EndObserving()
				}
				if build.name == "npm ci" {
					runs[kind]()
				}
			}
			for b.Loop() {
				for _, kind := range kinds {
					start := time.Now()
					runs[kind]()
					times[kind] = append(times[kind], time.Since(start).Seconds())
				}
			}
			median := func(kind string) float64 { return slices.Sorted(slices.Values(times[kind]))[len(times[kind])/2] }
			b.ReportMetric(median(kinds[0]), "s/unconfined")
			for _, kind := range kinds[1:] {
				b.ReportMetric(median(kind)/median(kinds[0]), "ratio/"+kind)
			}
		})
	}
}
