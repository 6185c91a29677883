package guard_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
)

func wantLines(t *testing.T, p *guard.Policy, want guard.Action, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if v := p.Decide(call("shell", line)); v.Action != want {
			t.Errorf("%.80q: got %+v, want %s", line, v, want)
		}
	}
}

func TestEveryCommandOfALineMustBeAllowed(t *testing.T) {
	t.Parallel()
	p := policy(t, events.ModeAsk, "+Bash(go test *)", "+Bash(npm run test:*)", "+Bash(echo *)", "+Bash(git  status)", "+Bash(printf *)",
		`+Bash(git commit -m "a b")`, "+Bash(CI=1 make *)", "+Bash(find *)", "+Bash(sudo apt *)", "+Bash(xargs *)", "+Bash(make a && make b)", "+Bash(cat *)", "+Bash(read *)")
	wantLines(t, p, guard.Allow,
		"go test", " go\ttest  ./... \n", `"go" 'test' -run 'A|B; c'`, "go \\\n test", "npm run test", "npm run test -- -u", "npm run test:unit",
		"go test 2>&1 >/dev/null | echo; (git status) && { echo $(go test); } &", "go test $pkg *.go # rm x", "git commit -m 'a b'",
		`for f in a b; do echo "${f%.go}" $((1+2)); done`, "x=1; echo $x", "if [[ -f a ]]; then time go test; fi", "CI=1 make all",
		"timeout -s KILL 60 nice -n 5 go test", `find . -exec echo {} \;`, "sudo apt update", "echo a | xargs go test", "make a && make b",
		"echo <<'E'\n$(rm x)\nE", "cat < go.mod", "while read -r line; do echo $line; done < go.mod",
	)
	wantLines(t, p, guard.Ask,
		"", "# nothing", "go testx", "go", "npm run testing", "git status -s", "git status $x", `"go test" x`, "git commit -m a b", "./go test", "make a",
		"go test; rm x", "go test && rm x", "go test | rm x", "go test & rm x", "go test\nrm x", "(rm x)", "echo $(rm x)", "echo `rm x`", `echo "$(rm x)"`,
		"echo <(rm x)", "echo <<E\n$(rm x)\nE", "echo <<< $(rm x)", "echo ${a:-$(rm x)}", "echo ${a/b/$(rm x)}", "x=$(rm x)", "go() { rm x; }; go test",
		"while echo; do rm x; done", "case $(rm x) in a) echo;; esac", "[[ $(rm x) ]]; echo", "x=($(rm x)); echo",
		"echo > f", "echo >> f", "echo &> f", "echo >| f", "echo <> f", "echo >& f", "echo >&$x", "{ echo; } > f", "> f; echo", "echo {PATH}>/dev/null", "cat < $f",
		"PATH=. go test", "LD_PRELOAD=x go test", "PATH=.; go test", "export PATH=.; go test", "for PATH in .; do go test; done", "echo ${PATH:=.}",
		"env go test", "PATH=. timeout 5 go test", "timeout $t go test", "./timeout 5 go test", "CI=2 make", "https_proxy=x; go test", "printf -v PATH .; go test",
		"x=-v; printf $x PATH .; go test", "read PATH <<< .; go test",
		"$go test", "go $test", "go t*t", "{go,rm} test", "eval go test", "go test 'a", "go test\r#; rm x", "coproc PATH { echo; }",
		"echo $((x))", "echo ${x@P}", "echo ${!x}", "echo ${a[x]}", "[[ x -eq 1 ]]; echo",
		`find . -exec rm {} +`, "echo a | xargs rm", "sudo rm x", "sh -c 'go test'", "make a && make b; rm x",
	)
}

// The lines that a deny rule must catch, and those that it must at least hold for a question. Each runs a program named zap.
var (
	plainlyRun = []string{
		"zap x", "zap", `"zap" x`, `z'a'\p x`, "./zap x", "true && zap x", "echo $(zap x)", "f() { zap x; }; f", "A=1 zap x", "! zap x",
		"env -u B A=1 zap x", "env -- ./zap x", "nice -n 5 zap x", "nice -5 nohup zap x", "command zap x", "exec -a b zap x", "time zap x",
		"echo a | xargs zap", "echo a | xargs -n 1 -I {} zap {}", "sh -c 'zap x'", `bash -o errexit -xc "env sh -c 'zap x'"`, "eval 'zap x'",
		`find . -name zap -exec zap {} \;`, "trap 'zap x' EXIT", "cat <<E\n$(zap x)\nE", "builtin command zap x", "x=1; sh -c \"zap $x\"",
	}
	covertlyRun = []string{
		"x=zap; $x y", "$(echo zap) x", "./za? x", "./za[p] x", "{zap,x}", `$'\x7aap' x`, "echo 'zap x' | sh", "sh <<< 'zap x'",
		`x='zap y'; sh -c "$x"`, "echo zap | xargs env", "echo zap | xargs -I % sh -c %", "zap x\n)", "true\r#; zap x",
		"x='a[$(zap y)]'; echo $((x))", `x='$(zap y)'; echo ${x:0:$(zap y)}`, `echo "${x:-'$(zap y)'}"`, "true # \\\nzap x", "echo `echo \\`zap x\\``",
	}
)

func TestRestrictionsSeeThroughDisguises(t *testing.T) {
	t.Parallel()
	p := policy(t, events.ModeAuto, "-Bash(zap *)", "-Bash(git push *)", "-Bash(curl * | tee *)", "-Bash(chmod 777 $HOME)", "-Bash(*DROP TABLE*)")
	wantLines(t, p, guard.Deny, plainlyRun...)
	wantLines(t, p, guard.Deny, "sudo -u root --chdir / ZAP x", "timeout --signal KILL 5 /bin/zap", "git -C a --no-pager push", "git 'push' $x",
		"ls; curl x  | tee y; ls", "chmod 777 $HOME", `psql -c "DROP TABLE"\ t`)

	p = policy(t, events.ModeAuto, "-Bash(zap *)", "-Bash(git push *)", "-Bash(make install)")
	for _, line := range covertlyRun {
		if v := p.Decide(call("shell", line)); v.Action == guard.Allow {
			t.Errorf("%q: got %+v", line, v)
		}
	}
	wantLines(t, p, guard.Ask, "git $x", "git pu$x", "git $x push", "echo push | xargs git", "make install $x", "make $x", "env -S 'zap x'", "source <(cat f)")
	wantLines(t, p, guard.Allow, "echo zap x", "zapper", "git log $x -- push", "command -v zap", "xargs grep zap", "sudo -u zap ls", "bash build.sh",
		"echo $((i+1)) > f", "make test $x", "git commit -m \"$(cat <<'E'\nzap x\nE\n)\"", "[ -f a ] && ls *.go", ". venv/bin/activate")
	wantLines(t, policy(t, events.ModeAuto, "-Read(.env)"), guard.Allow, covertlyRun...)
}

// The lines above are worth catching only if bash runs them as they claim.
func TestBashRunsTheDisguisedLines(t *testing.T) {
	t.Parallel()
	bash, err := exec.LookPath("bash")
	if err != nil {
		t.Skip("there is no bash")
	}
	dir := t.TempDir()
	for _, line := range append(plainlyRun[:len(plainlyRun):len(plainlyRun)], covertlyRun...) {
		cmd := exec.CommandContext(t.Context(), bash, "-c", `printf '#!/bin/sh\necho RAN >&2' >zap; chmod +x zap`+"\n"+line)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir + string(filepath.ListSeparator) + os.Getenv("PATH")}
		if out, _ := cmd.CombinedOutput(); !strings.Contains(string(out), "RAN") {
			t.Errorf("%q: %s", line, out)
		}
	}
}

func TestLong_LinesPastTheLimitsAsk(t *testing.T) {
	t.Parallel()
	lines := []string{
		"ls " + strings.Repeat("a", 70_000), strings.Repeat("ls;", 1001), strings.Repeat("ls &&", 300) + "ls", strings.Repeat("nice ", 20) + "ls",
		strings.Repeat("( ", 5000) + "ls" + strings.Repeat(" )", 5000), strings.Repeat("eval ", 5000) + "ls", "ls " + strings.Repeat("$((", 5000),
	}
	wantLines(t, policy(t, events.ModeAsk, "+Bash(ls *)"), guard.Ask, lines...)
	wantLines(t, policy(t, events.ModeAuto, "-Bash(rm *)"), guard.Ask, lines...)
}

func TestWithoutASandboxRedirectionsRespectProtectedPaths(t *testing.T) {
	t.Parallel()
	s := settings(events.ModeAuto)
	s.Sandbox.Confine = events.Off
	wantLines(t, policyIn(t, s, place), guard.Deny, "echo x >> AGENTS.md", "echo x > ~/.config/spool/config.yaml")
	wantLines(t, policyIn(t, s, place), guard.Allow, "echo x > a", "cd docs && echo x > AGENTS.md")
}
