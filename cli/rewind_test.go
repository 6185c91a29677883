package cli_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

func TestRewindOfACallThatWasKilled(t *testing.T) {
	m := newMachine(t).released()
	sleep := newSleep(m)
	m.check(os.WriteFile(filepath.Join(m.project, "log"), []byte("mine\n"), 0o600))
	m.serve(reportResults(shell("echo agent > log; echo made > new; " + sleep.command)))
	p := m.start("run", "--session", "s", "go")
	sleep.begins()
	p.kill()
	sleep.ends()

	if refusal := m.start("undo", "--json").exits(1); !strings.Contains(refusal, `"code":"checkpoint_outcome_unknown"`) {
		t.Errorf("before the call is settled, undo gives %s", refusal)
	}
	if answer := m.spool("resume", "s"); !strings.Contains(answer, "Outcome unknown") || !slices.Equal(m.words("log"), []string{"agent"}) {
		t.Fatalf("the model was told %q, and the log is %q", answer, m.words("log"))
	}
	checkpoints := decode[projections.Checkpoint](m, m.spool("checkpoints", "s", "--json"))
	if len(checkpoints) != 1 || checkpoints[0].Status != projections.CheckpointCompleted {
		t.Fatalf("the checkpoints are %+v", checkpoints)
	}
	m.spool("rewind", "s", "--to", string(checkpoints[0].ID), "--yes")
	if left, err := os.ReadDir(m.project); err != nil || len(left) != 1 || !slices.Equal(m.words("log"), []string{"mine"}) {
		t.Errorf("the project has %v (%v), and the log is %q", left, err, m.words("log"))
	}
}

func TestForkOfASessionWithNoWorkspace(t *testing.T) {
	m := newMachine(t).released()
	m.serve(scripted.Script(ledger(1).reply))
	m.spool("run", "--session", "s", "go")
	m.spool("export", "s", "--output", "../s.json")
	// Only the Go API makes such a session.
	rt, err := runners.Open(t.Context(), runners.Config{Data: filepath.Join(m.root, "data")})
	m.check(err)
	_, _, err = rt.Import(t.Context(), filepath.Join(m.root, "s.json"), runners.Task{Session: "bare"})
	rt.Close()
	m.check(err)

	m.start("fork", "bare", "--tree", "tree").exits(2)
	if fork := m.spool("fork", "bare", "--json"); strings.Contains(fork, `"tree"`) || !strings.Contains(fork, `"workspace":""`) {
		t.Errorf("the fork is %s", fork)
	}
}

func TestDiffsOnATerminal(t *testing.T) {
	m := newMachine(t).released()
	m.serve(reportResults(scripted.Call{Tool: "write_file", Arguments: `{"path":"a","content":"one\u001b[2J\r\n"}`}, shell(`printf '\0' > binary`)))
	for _, args := range [][]string{{"run", "--session", "s", "go"}, {"diff", "s"}} {
		shown := m.startOnTerminal(true, args...).finalScreen(0)
		if !strings.Contains(shown, `+one\x1b[2J\r`+"\x1b[0m") || strings.Contains(shown, "\x1b[2J") || strings.Contains(shown, "literal 1") {
			t.Errorf("%s shows %q", args[0], shown)
		}
	}
}

func TestWarningOfACallThatCannotBeRewound(t *testing.T) {
	m := newMachine(t).released()
	m.serve(reportResults(shell("echo a > log; rm -r ../data/cache; touch ../data/cache")))
	p := m.start("run", "-q", "--no-sandbox", "go")
	p.exits(0)
	if warnings := p.stderr.String(); !strings.Contains(warnings, "spool: a call has no checkpoint: ") {
		t.Errorf("the warnings are %q", warnings)
	}
}
