package sandbox

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
)

const (
	// A test binary with this variable serves HTTP at that address.
	serverAddress = "SANDBOX_TEST_SERVE"
	// demoted is set in the tests that root runs again as another user.
	demoted = "SANDBOX_TEST_DEMOTED"

	secret = "hunter2"
)

func serveIfAsked() {
	if address := os.Getenv(serverAddress); address != "" {
		fmt.Println(http.ListenAndServe(address, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "inside") })))
		os.Exit(1)
	}
}

func needConfinement(t testing.TB) {
	t.Helper()
	if _, err := Confinement(); err != nil {
		t.Skip(err)
	}
}

func TestAsAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("the other tests run as one")
	}
	needConfinement(t)
	const nobody = 65534
	dir, err := os.MkdirTemp("/tmp", "spool-test-")
	must(t, err)
	defer os.RemoveAll(dir)
	self, err := os.Executable()
	must(t, err)
	program, err := os.ReadFile(self)
	must(t, err)
	// A process forked while the copy is open for writing would keep it from running.
	syscall.ForkLock.RLock()
	err = os.WriteFile(dir+"/test", program, 0o755)
	syscall.ForkLock.RUnlock()
	must(t, err)
	if err := os.Chown(dir, nobody, nobody); err != nil {
		t.Skipf("there is no other user here: %v", err)
	}
	cmd := exec.CommandContext(t.Context(), dir+"/test", "-test.run=^TestConfined", "-test.v")
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, demoted + "=1"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	out, err := cmd.CombinedOutput()
	switch {
	case err != nil:
		t.Fatalf("%v:\n%s", err, out)
	case !strings.Contains(string(out), "--- PASS: TestConfinedWrites"):
		t.Skipf("an ordinary user cannot confine here:\n%s", out)
	}
	t.Logf("%s", out)
}

// site is a user's machine in a directory: ws, home, data and whatever else a test puts there.
type site struct {
	*Shell
	t       testing.TB
	root    string
	env     environment
	options ShellOptions
}

// newSite runs setup in the new directory, unconfined.
func newSite(t testing.TB, setup string) *site {
	t.Helper()
	needConfinement(t)
	s := &site{Shell: NewShell(ShellOptions{}), t: t, root: realPath(t.TempDir())}
	t.Cleanup(s.Close)
	s.env = environment{
		"PATH=" + os.Getenv("PATH"), "HOME=" + s.at("home"), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@a.test", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@a.test",
	}
	s.environ = func() []string { return s.env }
	s.outside("mkdir ws home data; " + setup)
	s.options = ShellOptions{Workspace: s.at("ws"), Confined: true, Cache: s.at("data/builds")}
	s.set(events.Settings{})
	return s
}

func (s *site) at(name string) string { return filepath.Join(s.root, name) }

// set puts the settings, and any change of s.options, in force.
func (s *site) set(settings events.Settings) {
	s.t.Helper()
	policy, err := guard.NewPolicy(settings, Locate(guard.Place{
		Workspace: s.options.Workspace, Home: s.at("home"), Roots: []string{s.at("home/.config/spool")}, Private: []string{s.at("data"), s.at("nats.creds")},
	}))
	if err != nil {
		s.t.Fatal(err)
	}
	s.options.Policy, s.options.Settings = policy, settings.Sandbox
	s.Configure(s.options)
}

// prelude gives scripts a way to make a file with its directories.
const prelude = `put() { for f; do mkdir -p "$(dirname "$f")"; echo ` + secret + ` >"$f"; done; }; `

func (s *site) outside(script string) string {
	s.t.Helper()
	cmd := exec.Command("/bin/sh", "-ec", prelude+script)
	cmd.Dir, cmd.Env = s.root, s.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v:\n%s", script, err, out)
	}
	return string(out)
}

func (s *site) try(script string, env ...string) (string, Exit) {
	s.t.Helper()
	var out strings.Builder
	exit, err := s.Run(s.t.Context(), Command{Script: script, Env: append(env, "ROOT="+s.root), Timeout: 5 * time.Minute, Output: &out})
	if err != nil {
		s.t.Fatalf("%s: %v", script, err)
	}
	return out.String(), exit
}

// succeed returns the output of a script in which every command must succeed.
func (s *site) succeed(script string, env ...string) string {
	s.t.Helper()
	out, exit := s.try("set -e; "+script, env...)
	if exit.Code != 0 {
		s.t.Errorf("%s: %+v:\n%s", script, exit, out)
	}
	return out
}

// refuse runs lines that must each fail, and not for want of a program.
func (s *site) refuse(lines ...string) {
	s.t.Helper()
	var script strings.Builder
	for i, line := range lines {
		fmt.Fprintf(&script, "(%s); case $? in 0|127) echo; echo 'line %d was not refused';; esac\n", line, i)
	}
	out, exit := s.try(script.String())
	for i, line := range lines {
		if strings.Contains(out, fmt.Sprintf("line %d was not refused", i)) {
			s.t.Errorf("not refused: %s", line)
		}
	}
	if exit.Code != 0 || strings.Contains(out, secret) {
		s.t.Errorf("%+v:\n%s", exit, out)
	}
}

func (s *site) wantNote(part string) {
	s.t.Helper()
	if notes := strings.Join(s.Notes(), "\n"); !strings.Contains(notes, part) || (part == "") != (notes == "") {
		s.t.Errorf("the notes are %q; want %q", notes, part)
	}
}

func each(format, names string) (lines []string) {
	for name := range strings.FieldsSeq(names) {
		lines = append(lines, fmt.Sprintf(format, name))
	}
	return lines
}

const (
	reading = "cat %s"
	writing = "mkdir -p $(dirname %[1]s) && echo x >>%[1]s"
)

// BenchmarkConfinement runs `true` in a repository. What confinement adds is the difference to "unconfined".
func BenchmarkConfinement(b *testing.B) {
	const setup = "git init -q ws; put ws/AGENTS.md ws/.spool/config.yaml home/.ssh/id home/.aws/credentials home/.config/spool/config.yaml"
	command := Command{Script: "true", Output: io.Discard}
	runOn := func(b *testing.B, s *Shell) {
		if exit, err := s.Run(b.Context(), command); err != nil || exit.Code != 0 {
			b.Fatal(exit, err)
		}
	}
	for _, name := range []string{"unconfined", "confined", "glob rule, 5000 files"} {
		b.Run(name, func(b *testing.B) {
			s := newSite(b, setup)
			var settings events.Settings
			s.options.Confined = name != "unconfined"
			if strings.HasPrefix(name, "glob") {
				s.outside("for d in $(seq 250); do mkdir ws/$d; (cd ws/$d; touch $(seq 20)); done; put ws/1/.env")
				settings.Permissions.Deny = []events.Rule{"Read(.env)"}
			}
			s.set(settings)
			runOn(b, s.Shell)
			for b.Loop() {
				runOn(b, s.Shell)
			}
		})
	}
	b.Run("open, run and close", func(b *testing.B) {
		s := newSite(b, setup)
		for b.Loop() {
			fresh := NewShell(s.options)
			fresh.environ = s.environ
			runOn(b, fresh)
			fresh.Close()
		}
	})
}

// BenchmarkCreate1000Files shows the price of having the supervisor make every change.
func BenchmarkCreate1000Files(b *testing.B) {
	for _, name := range []string{"unconfined", "confined"} {
		b.Run(name, func(b *testing.B) {
			s := newSite(b, "")
			s.options.Confined = name == "confined"
			s.set(events.Settings{})
			for b.Loop() {
				s.succeed("mkdir d; cd d; touch $(seq 1000); rm -r ../d")
			}
		})
	}
}

// BenchmarkRead1000Files shows the price of a tracked file that only git may read, for which the supervisor sees every opening.
func BenchmarkRead1000Files(b *testing.B) {
	for _, name := range []string{"unconfined", "confined"} {
		b.Run(name, func(b *testing.B) {
			s := newSite(b, "cd ws; git init -q; touch .mcp.json $(seq 1000); git add .mcp.json")
			s.options.Confined = name == "confined"
			s.set(events.Settings{})
			for b.Loop() {
				s.succeed("cat $(seq 1000)")
			}
		})
	}
}
