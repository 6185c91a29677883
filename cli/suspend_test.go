package cli_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/runners/model/scripted"
)

func (p *process) isSuspended() bool { return state(p.pid()) == "T" }

func (p *process) suspend() {
	p.m.Helper()
	p.m.check(p.cmd.Process.Signal(syscall.SIGSTOP))
	p.m.await("the process is suspended", p.isSuspended)
}

// lendsStore has another process take the store from a suspended host, and waits until that has stopped again.
func (p *process) lendsStore() {
	p.m.Helper()
	p.m.spool("ls")
	p.m.await("the host is suspended again", p.isSuspended)
}

func (m *machine) configure(text string) {
	m.Helper()
	dir := filepath.Join(m.root, "home", ".config", "spool")
	m.check(os.MkdirAll(dir, 0o700))
	m.check(os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(text), 0o600))
}

func TestASuspendedRunDoesNothingWithAReplyThatHasCome(t *testing.T) {
	m := newMachine(t).released()
	const run = ledger(3)
	held, answered := newGate(), make(chan struct{}, run)
	var requests atomic.Int64
	script := scripted.Script(func(req scripted.Request) scripted.Reply {
		requests.Add(1)
		if req.Turn == 1 {
			held.pass(req)
		}
		return run.reply(req)
	})
	m.serve(http.HandlerFunc(func(out http.ResponseWriter, req *http.Request) {
		script.ServeHTTP(out, req)
		answered <- struct{}{}
	}))
	host := m.startLedger("host")
	m.await("the request is open", held.holds(1))
	host.suspend()
	held.open()
	<-answered

	host.lendsStore()
	started := m.spool("events", "host", "--type", "tool.started")
	if effects := m.words("host"); len(effects) > 0 || requests.Load() != 1 || started != "" {
		t.Errorf("while suspended, the run had the effects %q, made %d requests, and recorded %q", effects, requests.Load(), started)
	}
	m.check(host.cmd.Process.Signal(syscall.SIGCONT))
	run.finishes(host, "host")
}

func TestASuspendedRunStartsNoFurtherHook(t *testing.T) {
	m := newMachine(t).released()
	m.configure(`hooks:
  session_start:
    - command: echo waits >> hooks; until [ -e go ]; do sleep 0.02; done; echo ends >> hooks
    - command: echo second >> hooks
`)
	m.serve(scripted.Script(ledger(1).reply))
	host := m.startLedger("host")
	m.await("the first hook runs", func() bool { return len(m.words("hooks")) == 1 })
	host.suspend()
	m.touch("go")
	m.await("the first hook has ended", func() bool { return len(m.words("hooks")) == 2 })

	host.lendsStore()
	if diff := cmp.Diff([]string{"waits", "ends"}, m.words("hooks")); diff != "" {
		t.Errorf("the hooks of a suspended run (-want +got):\n%s", diff)
	}
	m.check(host.cmd.Process.Signal(syscall.SIGCONT))
	host.exits(0)
	if diff := cmp.Diff([]string{"waits", "ends", "second"}, m.words("hooks")); diff != "" {
		t.Errorf("the hooks afterwards (-want +got):\n%s", diff)
	}
}

// The user's SIGCONT comes at moments from the guest's request until after the host has stopped again.
func TestLong_SIGCONTWhileTheHostGivesUpTheStore(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("elsewhere a SIGCONT that comes together with the guest's cannot be told from it")
	}
	for _, delay := range []time.Duration{0, 100 * time.Microsecond, time.Millisecond, 5 * time.Millisecond, 15 * time.Millisecond, 22 * time.Millisecond, 30 * time.Millisecond} {
		t.Run(delay.String(), func(t *testing.T) {
			m := newMachine(t).released()
			held := newGate()
			m.serve(scripted.Script(func(req scripted.Request) scripted.Reply {
				held.pass(req)
				return scripted.Reply{Text: "done"}
			}))
			host := m.startLedger("host")
			m.await("the request is open", held.holds(1))
			host.suspend()
			held.open()

			guest := m.start("ls")
			request := filepath.Join(m.root, "data", "nats", fmt.Sprint("yield-", host.pid()))
			for !guest.ended() {
				if _, err := os.Stat(request); err == nil {
					break
				}
				time.Sleep(50 * time.Microsecond)
			}
			time.Sleep(delay)
			m.check(host.cmd.Process.Signal(syscall.SIGCONT))
			host.exits(0)
			guest.exits(0)
		})
	}
}
