package cli_test

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/runners/model/scripted"
	"github.com/spool-runtime/spool/sandbox"
)

func needSandbox(t *testing.T) {
	t.Helper()
	if _, err := sandbox.Confinement(); err != nil {
		t.Skip(err)
	}
}

// promptedShell is a scripted model that runs its prompt as a command.
var promptedShell = scripted.Script(func(req scripted.Request) scripted.Reply {
	if last := req.Last(); last.Role == "user" && !strings.HasPrefix(last.Content, "[") {
		return scripted.Reply{Calls: []scripted.Call{shell(last.Content)}}
	}
	return scripted.Reply{Text: "done"}
})

// user runs a script in the project, as the person at the machine.
func (m *machine) user(script string) {
	m.Helper()
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir, cmd.Env = m.project, m.env
	if out, err := cmd.CombinedOutput(); err != nil {
		m.Fatalf("%s: %v: %s", script, err, out)
	}
}

// tree maps each file of the project to its mode and content. It leaves out the ignored directory through which a test and a command take turns.
func (m *machine) tree() map[string]string {
	m.Helper()
	files := map[string]string{}
	m.check(filepath.Walk(m.project, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Name() == "turns" {
			return fs.SkipDir
		}
		if err == nil && !info.IsDir() {
			var content []byte
			content, err = os.ReadFile(path)
			files[strings.TrimPrefix(path, m.project+"/")] = fmt.Sprint(info.Mode(), " ", string(content))
		}
		return err
	}))
	return files
}

// runModel is what one run did to each path that it changed.
type runModel map[string]*pathModel

type pathModel struct {
	// start is where the command's last stretch of changes began, and left what it made of the path.
	start, left string
	// overtaken says that the user changed it again before the call had ended.
	overtaken bool
	// skippedLater says that a later run's change to it could not be taken back, so that this one need not be.
	skippedLater bool
}

// randomChange edits, creates, moves or deletes files, in one of the ways that programs do. All content is unique.
func randomChange(random *rand.Rand, who string, serial *int) string {
	pick := func() string { return []string{"a", "b", "c", "d/a", "d/b", "e/a"}[random.IntN(6)] }
	to, from := pick(), pick()
	*serial++
	text := fmt.Sprint(who, *serial)
	return fmt.Sprintf("{ mkdir -p $(dirname %s); ", to) + []string{
		fmt.Sprintf("echo %s >%s", text, to),
		fmt.Sprintf("echo %s >>%s", text, to),
		fmt.Sprintf("echo %s >%s.new; mv %[2]s.new %[2]s", text, to),
		fmt.Sprintf("mv %s %s && echo %s >>%[2]s", from, to, text),
		"rm -f " + to,
		fmt.Sprintf("[ -e %s ] && echo %s >>%[1]s && chmod 600 %[1]s", to, text),
		fmt.Sprintf("rm -rf e; mv d e && echo %s | tee -a $(ls e/*)", text),
		fmt.Sprintf("echo %s >e/a; rm -rf e; mkdir e; echo %[1]s >e/a", text),
	}[random.IntN(8)] + "; } >/dev/null 2>&1; true"
}

// The model knows who made each change, because the two take turns. Spool is told nothing of that.
func TestLong_RewindsWithAUserAtWork(t *testing.T) {
	needSandbox(t)
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := newMachine(t).released()
			m.serve(promptedShell)
			m.user("mkdir d turns; echo turns >.gitignore; for f in a b d/a; do echo start $f >$f; done")
			random, serial := rand.New(rand.NewPCG(seed, 16)), 0
			var runs []runModel
			counts := map[string]int{}
			for step := range 24 {
				if len(runs) > 0 && random.IntN(5) < 2 {
					undoAgainst(m, runs, counts)
					runs = runs[:len(runs)-1]
					continue
				}
				how := []string{"plain", "suspended", "killed"}[step%3]
				if run := runBesideUser(m, how, func(who string) string { return randomChange(random, who, &serial) }); run != nil {
					runs = append(runs, run)
					counts[how]++
				}
			}
			for ; len(runs) > 0; runs = runs[:len(runs)-1] {
				undoAgainst(m, runs, counts)
			}
			for _, kind := range []string{"plain", "suspended", "killed", "restored", "restored to the user's", "spared"} {
				if counts[kind] == 0 {
					t.Errorf("the seed is too tame: %v", counts)
				}
			}
		})
	}
}

// runBesideUser runs a command that changes files three times. The user changes files before each time, and after the last:
// while the command waits, or while Spool is suspended or dead. It returns nil if the run has no checkpoint.
func runBesideUser(m *machine, how string, change func(who string) string) runModel {
	const phases = 3
	m.user("rm -f turns/*; mkfifo turns/go")
	// The command reports through a file that it has open. To open one would make the sandbox look at the files before the user does.
	var script strings.Builder
	for phase := range phases {
		fmt.Fprintf(&script, "echo ready%d >&4; read _ <&3; %s; echo done%[1]d >&4; ", phase, change("agent"))
	}
	reached := func(name string) {
		m.await("the command is at "+name, func() bool {
			progress, _ := os.ReadFile(filepath.Join(m.project, "turns/progress"))
			return strings.Contains(string(progress), name)
		})
	}
	goOn, err := os.OpenFile(filepath.Join(m.project, "turns/go"), os.O_RDWR, 0)
	m.check(err)
	defer goOn.Close()
	before := len(m.checkpointsOrNone())
	p := m.start("run", "--session", "s", "exec 3<turns/go 4>turns/progress; "+script.String()+"read _ <&3; echo ended >&4")

	run := runModel{}
	for phase := range phases {
		reached(fmt.Sprint("ready", phase))
		if how == "suspended" && phase == 1 {
			m.check(p.cmd.Process.Signal(syscall.SIGSTOP))
		}
		m.user(change("user") + "; " + change("user"))
		found := m.tree()
		fmt.Fprintln(goOn)
		reached(fmt.Sprint("done", phase))
		left := m.tree()
		paths := maps.Clone(found)
		maps.Copy(paths, left)
		for path := range paths {
			switch known := run[path]; {
			case found[path] == left[path]:
			case known != nil && known.left == found[path]:
				known.left = left[path]
			default:
				run[path] = &pathModel{start: found[path], left: left[path]}
			}
		}
	}
	defer m.appendAndKeepOpen(run)()
	m.user(change("user"))
	switch how {
	case "killed":
		p.kill()
		m.user(change("user") + "; " + change("user"))
		m.spool("resume", "s")
	case "suspended":
		fmt.Fprintln(goOn)
		reached("ended")
		m.user(change("user") + "; " + change("user"))
		m.check(p.cmd.Process.Signal(syscall.SIGCONT))
		p.exits(0)
	default:
		fmt.Fprintln(goOn)
		p.exits(0)
	}
	if len(m.checkpointsOrNone()) == before {
		return nil
	}
	for path, state := range run {
		state.overtaken = m.tree()[path] != state.left
	}
	return run
}

// appendAndKeepOpen is a program of the user's that writes to one of the command's files, if it has left several.
func (m *machine) appendAndKeepOpen(run runModel) (stop func()) {
	left := slices.DeleteFunc(slices.Sorted(maps.Keys(run)), func(path string) bool { return m.tree()[path] == "" })
	if len(left) < 2 {
		return func() {}
	}
	file, err := os.OpenFile(filepath.Join(m.project, left[len(left)-1]), os.O_WRONLY|os.O_APPEND, 0)
	m.check(err)
	fmt.Fprintln(file, "the user's program")
	return func() { file.Close() }
}

func (m *machine) checkpointsOrNone() []string {
	p := m.start("checkpoints", "s", "--json")
	<-p.done
	return slices.DeleteFunc(strings.Split(p.stdout.String(), "\n"), func(line string) bool { return !strings.Contains(line, "checkpoint_id") })
}

// undoAgainst takes back the last run. Only a path that is as the command left it may change, and only to where the command found it.
func undoAgainst(m *machine, runs []runModel, counts map[string]int) {
	m.Helper()
	want := m.tree()
	output := m.spool("undo", "s", "--scope", "files", "--skip-unsafe")
	got := m.tree()
	for path, known := range runs[len(runs)-1] {
		if want[path] != known.left || known.overtaken || known.skippedLater && got[path] == want[path] {
			counts["spared"]++
			for _, earlier := range runs {
				if earlier[path] != nil {
					earlier[path].skippedLater = true
				}
			}
			// The next undo goes past this run too, and may find the path as this one left it after all.
			if n := len(runs); n > 1 && runs[n-2][path] == nil {
				runs[n-2][path] = known
			}
			continue
		}
		counts["restored"]++
		if strings.Contains(known.start, "user") {
			counts["restored to the user's"]++
		}
		want[path] = known.start
	}
	maps.DeleteFunc(want, func(_, state string) bool { return state == "" })
	if diff := cmp.Diff(want, got); diff != "" {
		m.Fatalf("after\n%s(-want +got):\n%s", output, diff)
	}
}
