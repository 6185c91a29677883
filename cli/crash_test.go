package cli_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

func TestKilledAgainAndAgain(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { killUntilDone(newMachine(t).released(), rand.New(rand.NewPCG(seed, 0))) })
	}
}

func killUntilDone(m *machine, random *rand.Rand) {
	const run = ledger(20)
	hold, held := filepath.Join(m.project, "hold"), filepath.Join(m.project, "held")
	args := []string{"run", "--session", "s", "--stream-json", "s"}
	var printed []string
	kills := 0
	for ; ; kills++ {
		// A life gets few replies, so that a late kill still finds it mid-run.
		var replies atomic.Int32
		stall, allowance := newGate(), int32(2)
		var p *process
		var due func() bool
		switch kills % 3 {
		case 0: // after the Nth event
			n := 1 + random.IntN(9)
			due = func() bool { return strings.Count(p.stdout.String(), "\n") >= n }
		case 1: // during the Nth model request
			allowance, due = random.Int32N(2), stall.holds(1)
		case 2: // inside a shell call, after its effect
			m.touch("hold")
			due = func() bool { return len(m.words("held")) > 0 }
		}
		m.serve(scripted.Script(func(req scripted.Request) scripted.Reply {
			if replies.Add(1) > allowance {
				stall.pass(req)
			}
			return run.reply(req)
		}))
		p = m.start(args...)
		m.await("it is time for the kill", func() bool { return due() || p.ended() })
		time.Sleep(time.Duration(random.IntN(8000)) * time.Microsecond)
		killed := p.kill()
		printed = slices.AppendSeq(printed, strings.Lines(p.stdout.String()))
		if !killed {
			p.exits(0)
			break
		}
		m.check(os.RemoveAll(hold))
		m.check(os.RemoveAll(held))
		args = []string{"resume", "s", "--stream-json"}
	}

	if s := m.summary("s"); s.Status != events.StatusCompleted || s.Result != "done" || s.Turns != int(run) {
		m.Errorf("the run ended as %+v", s)
	}
	unknown := run.verify(m, "s")
	if kills < 12 || unknown < 4 {
		m.Errorf("only %d kills, %d of them inside a call", kills, unknown)
	}
	log := m.spool("events", "s", "--json")
	for _, line := range printed {
		if !strings.Contains(log, line) {
			m.Errorf("an event was printed and then lost: %s", line)
		}
	}
	for i, e := range decode[event](m, log) {
		// The scripted model fails a request whose calls and results do not pair up.
		if e.Seq != i+1 || e.Type == events.TypeModelFailed {
			m.Errorf("event %d is %+v", i+1, e)
		}
	}
	m.Logf("%d kills, %d of them inside a call", kills, unknown)
}

// sleep is a command that does not end by itself. Its argument tells it from all
// other processes, since the ids that a confined command sees are not the machine's.
type sleep struct {
	m       *machine
	command string
}

var sleeps atomic.Int32

func newSleep(m *machine) sleep {
	return sleep{m, fmt.Sprintf("sleep 600.%08d%03d", os.Getpid(), sleeps.Add(1))}
}

func (s sleep) begins() {
	s.m.await("the command sleeps", func() bool { return slices.Contains(s.m.commandLines(), s.command) })
}

// ends also waits for the shell that has the command in its script.
func (s sleep) ends() {
	s.m.await("the command is gone", func() bool {
		return !slices.ContainsFunc(s.m.commandLines(), func(line string) bool { return strings.Contains(line, s.command) })
	})
}

// reportResults makes the calls, and then answers with the results that it was given.
func reportResults(first ...scripted.Call) scripted.Script {
	return func(req scripted.Request) scripted.Reply {
		if req.Turn == 1 {
			return calls(first...)
		}
		var text string
		for _, m := range req.Messages {
			if m.Role == "tool" {
				text += m.CallID + ": " + strings.TrimSpace(m.Content) + "\n"
			}
		}
		return scripted.Reply{Text: text}
	}
}

func TestKilledDuringTheSecondCall(t *testing.T) {
	m := newMachine(t).released()
	sleep := newSleep(m)
	a, b := shell("echo a >> log; echo result of a"), shell("echo b >> log; "+sleep.command)
	a.ID, b.ID = "a", "b"
	m.serve(reportResults(a, b))
	p := m.start("run", "--session", "s", "go")
	sleep.begins()
	p.kill()
	sleep.ends()

	answer := m.spool("resume", "s")
	if !strings.HasPrefix(answer, "a: result of a\nb: Outcome unknown") {
		t.Errorf("the model was told:\n%s", answer)
	}
	before := m.spool("events", "s", "--json")
	if again := m.spool("resume", "s"); again != answer {
		t.Errorf("a second resume answers %q", again)
	}
	if after := m.spool("events", "s", "--json"); after != before {
		t.Errorf("a second resume added:\n%s", strings.TrimPrefix(after, before))
	}
	if log := m.words("log"); !slices.Equal(log, []string{"a", "b"}) {
		t.Errorf("the effects are %q", log)
	}
}

func TestCtrlCDuringACall(t *testing.T) {
	m := newMachine(t).released()
	sleep := newSleep(m)
	m.serve(reportResults(shell("echo one >> log; " + sleep.command)))
	p := m.start("run", "--session", "s", "go")
	sleep.begins()
	m.check(syscall.Kill(-p.pid(), syscall.SIGINT)) // a terminal signals the whole job
	p.exits(130)
	sleep.ends()
	if !strings.Contains(p.stderr.String(), "`spool resume s` carries on") {
		t.Error("there is no hint to resume")
	}

	receipts := m.receipts("s")
	if len(receipts) != 1 || receipts[0].Outcome != events.OutcomeInterrupted ||
		!strings.Contains(string(receipts[0].Output), "this call started") || !strings.Contains(string(receipts[0].Output), "may have had") {
		t.Fatalf("the receipts are %+v", receipts)
	}
	if answer := m.spool("resume", "s"); !strings.Contains(answer, string(receipts[0].Output)) {
		t.Errorf("the model was told %q", answer)
	}
	if log := m.words("log"); !slices.Equal(log, []string{"one"}) {
		t.Errorf("the effects are %q", log)
	}
}
