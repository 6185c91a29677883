package cli_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

func (m *machine) startLedger(session string) *process {
	return m.start("run", "--session", session, session)
}

// finishes checks a run that nothing should have disturbed.
func (l ledger) finishes(p *process, session string) {
	p.m.Helper()
	if answer := p.exits(0); answer != "done\n" {
		p.m.Errorf("session %s answers %q", session, answer)
	}
	if unknown := l.verify(p.m, session); unknown > 0 {
		p.m.Errorf("session %s has %d calls of unknown outcome, though its runner lived", session, unknown)
	}
}

func TestHostKilledAmongSix(t *testing.T) {
	m := newMachine(t).released()
	const run = ledger(10)
	first, last := newGate(), newGate()
	m.serve(scripted.Script(func(req scripted.Request) scripted.Reply {
		switch req.Turn {
		case 2:
			first.pass(req)
		case int(run) - 1:
			last.pass(req)
		}
		return run.reply(req)
	}))
	processes := map[string]*process{}
	for i := range 6 {
		session := fmt.Sprint("s", i)
		processes[session] = m.startLedger(session)
	}
	m.await("all six are mid-run", first.holds(6))
	var victim string
	for session, p := range processes {
		if p.hosts() {
			victim = session
		}
	}
	if victim == "" {
		t.Fatal("none of the six is the host")
	}
	first.open()
	m.await("commits are under way", func() bool { return len(m.words(victim)) >= 3 })
	if !processes[victim].kill() {
		t.Fatal("the host had already ended")
	}
	last.open()

	delete(processes, victim)
	for session, p := range processes {
		run.finishes(p, session)
	}
	if answer := m.spool("resume", victim); answer != "done\n" {
		t.Errorf("the sixth answers %q", answer)
	}
	if unknown := run.verify(m, victim); unknown > 1 {
		t.Errorf("one kill left %d calls unknown", unknown)
	}
}

func TestHostSuspended(t *testing.T) {
	m := newMachine(t)
	const run = ledger(5)
	midway := newGate()
	m.serve(scripted.Script(func(req scripted.Request) scripted.Reply {
		if req.Turn == 3 {
			midway.pass(req)
		}
		return run.reply(req)
	}))
	host := m.startLedger("host")
	m.await("the host is mid-run", midway.holds(1))
	guest := m.startLedger("guest")
	m.await("the guest is mid-run", midway.holds(2))
	if !host.hosts() {
		t.Fatal("the first process is not the host")
	}
	suspended := func() bool { return state(host.pid()) == "T" }
	m.check(host.cmd.Process.Signal(syscall.SIGSTOP))
	m.await("the host has given up the store", func() bool { return guest.hosts() && suspended() })
	midway.open()

	run.finishes(guest, "guest")
	run.finishes(m.startLedger("late"), "late")
	if lines := m.words("host"); !suspended() || len(lines) != 2 {
		t.Fatalf("the host did not stay suspended: its state is %s and its effects are %q", state(host.pid()), lines)
	}
	m.check(host.cmd.Process.Signal(syscall.SIGCONT))
	run.finishes(host, "host")
}

func TestSendSteersAnotherProcess(t *testing.T) {
	m := newMachine(t)
	m.serve(scripted.Script(func(req scripted.Request) scripted.Reply {
		if req.Turn == 1 {
			return calls(shell("echo yes > started; until [ -e sent ]; do sleep 0.05; done"))
		}
		return scripted.Reply{Text: req.Last().Role + " said " + req.Last().Content}
	}))
	p := m.start("run", "--session", "s", "go")
	m.await("the call has started", func() bool { return len(m.words("started")) > 0 })
	m.spool("send", "s", "use", "tabs")
	m.touch("sent")
	if answer := p.exits(0); answer != "user said use tabs\n" {
		t.Errorf("the answer is %q", answer)
	}
	if s := m.summary("s"); s.Turns != 2 {
		t.Errorf("the run took %d turns: the message did not join the next one", s.Turns)
	}
}

func TestCancelStopsAnotherProcess(t *testing.T) {
	m := newMachine(t)
	sleep := newSleep(m)
	m.serve(reportResults(shell(sleep.command+"; echo late >> log"), shell("echo next >> log")))
	p := m.start("run", "--session", "s", "--json", "go")
	sleep.begins()
	if said := m.spool("cancel", "s"); said != "s cancelled\n" {
		t.Errorf("cancel says %q", said)
	}
	if result := p.exits(130); !strings.Contains(result, `"status":"cancelled"`) {
		t.Errorf("the run says %s", result)
	}
	sleep.ends()
	receipts := m.receipts("s")
	if len(receipts) != 2 || receipts[0].Outcome != events.OutcomeInterrupted || receipts[1].Attempts != 0 || len(m.words("log")) > 0 {
		t.Errorf("the receipts are %+v and the effects %q", receipts, m.words("log"))
	}
}
