package cli_test

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

// onNATS puts the machine's processes on an external server.
func (m *machine) onNATS() (stop func()) {
	address, stop, err := startNATS(m.TempDir())
	m.check(err)
	m.Cleanup(stop)
	m.env = append(m.env, "SPOOL_NATS=nats://ann:"+natsPassword+"@"+address)
	return stop
}

var listeningAt = regexp.MustCompile(`url=(http://127\.0\.0\.1:\d+)\n`)

// reports waits until a route of the process's own listener has a status and some lines.
func (p *process) reports(route string, status int, lines ...string) {
	p.m.Helper()
	var body []byte
	if !eventually(func() bool {
		url := listeningAt.FindStringSubmatch(p.stderr.String())
		if url == nil {
			return false
		}
		response, err := http.Get(url[1] + route)
		p.m.check(err)
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
		p.m.check(err)
		for _, line := range lines {
			if !strings.Contains("\n"+string(body), "\n"+line) {
				return false
			}
		}
		return response.StatusCode == status
	}) {
		p.m.Fatalf("%s never gave %d with %q:\n%s", route, status, lines, body)
	}
}

func (p *process) terminate() {
	p.m.Helper()
	p.m.check(p.cmd.Process.Signal(syscall.SIGTERM))
}

func TestADrainingRunnerFinishesItsCallAndHandsOn(t *testing.T) {
	m := newMachine(t)
	stopNATS := m.onNATS()
	m.serve(scripted.Script(func(req scripted.Request) scripted.Reply {
		if req.Turn > 1 {
			return scripted.Reply{Text: "done"}
		}
		return calls(shell("echo once >> effect; until [ -e go ]; do sleep 0.05; done"))
	}))
	m.env = append(m.env, "SPOOL_LISTEN=0", "SPOOL_SLOTS=1", "SPOOL_DRAIN_TIMEOUT=10m")
	first := m.start("runner", "--data", t.TempDir())
	m.spool("run", "--detach", "--session", "s", "go")
	m.await("the call is in hand", func() bool { return len(m.words("effect")) > 0 })
	m.spool("run", "--detach", "--session", "queued", "--mode", "plan", "go")
	first.reports("/readyz", http.StatusOK)
	first.reports("/metrics", http.StatusOK, "spool_runner_sessions 1\n", "spool_runner_slots 1\n", `spool_pool_waiting{pool="default"} 1`, "go_goroutines ")

	first.terminate()
	first.reports("/readyz", http.StatusServiceUnavailable, "draining")
	first.reports("/healthz", http.StatusOK)
	m.touch("go")
	first.exits(0)

	second := m.start("runner", "--data", t.TempDir(), "--slots", "2", "--roles", "Agent, workflow")
	m.spool("wait", "s", "queued")
	if receipts := m.receipts("s"); len(receipts) != 1 || receipts[0].Outcome != events.OutcomeOK || len(m.words("effect")) != 1 {
		t.Errorf("the call had its effect %d times, with the receipts %+v", len(m.words("effect")), receipts)
	}
	second.reports("/metrics", http.StatusOK, "spool_runner_slots 2\n", `spool_runner_runs_total{status="completed"} 2`, "spool_runner_takeovers_total 0\n")
	stopNATS()
	second.reports("/readyz", http.StatusServiceUnavailable, "not connected")
	second.reports("/metrics", http.StatusOK, "spool_nats_connected 0\n")
}

func TestEightSessionsOnTwoRunnersStayWithinTheBudget(t *testing.T) {
	const sessions, limit, perReply = 8, 3.0, 0.125
	m := newMachine(t).released()
	m.onNATS()
	// A reply is 125 tokens at a tenth of a cent each, and at most 200.
	file := filepath.Join(m.root, "home", ".config", "spool", "config.yaml")
	m.check(os.MkdirAll(filepath.Dir(file), 0o700))
	m.check(os.WriteFile(file, []byte("max_tokens: 200\nprices:\n  openai/scripted: {input: 0, output: 1000}\n"), 0o600))
	var replies atomic.Int64
	var enough atomic.Bool
	together := newGate()
	m.serve(scripted.Script(func(req scripted.Request) scripted.Reply {
		together.pass(req)
		replies.Add(1)
		if enough.Load() {
			return scripted.Reply{Text: "done"}
		}
		return scripted.Reply{Text: strings.Repeat("x", 125*projections.BytesPerToken-2), Calls: []scripted.Call{{Tool: "list_files", Arguments: "{}"}}}
	}))
	m.spool("budget", "set", "--usd", fmt.Sprint(limit), "--per", "month")
	var fleet []*process
	for range 2 {
		fleet = append(fleet, m.start("runner", "--data", t.TempDir(), "--slots", fmt.Sprint(sessions/2)))
	}
	wait := []string{"wait", "--json"}
	for n := range sessions {
		wait = append(wait, strings.TrimSpace(m.spool("run", "--detach", "--session", fmt.Sprint("s", n), "go")))
	}
	m.await("every session has a request in flight", together.holds(sessions))
	together.open()

	var cost float64
	for _, s := range decode[projections.Summary](m, m.start(wait...).exits(4)) {
		cost += *s.CostUSD
		if s.Error == nil || s.Error.Code != events.CodeNamespaceBudget || !strings.Contains(string(s.Error.Message), "the window ends at") {
			t.Errorf("session %s ended with %v", s.Session, s.Error)
		}
	}
	for _, runner := range fleet {
		runner.terminate()
		runner.exits(0)
	}
	budget := decode[runners.Budget](m, m.spool("budget", "--json"))[0]
	if billed := float64(replies.Load()) * perReply; billed > limit || billed <= limit-0.2 || math.Abs(cost-billed) > 1e-6 || budget.Spent != billed || budget.Reserved != 0 {
		t.Errorf("the model billed $%g of $%g, the logs have $%g, and the budget is %+v", billed, limit, cost, budget)
	}

	enough.Store(true)
	if out := m.start("run", "--json", "--model", "openai/unpriced", "go").exits(4); !strings.Contains(out, "the price of openai/unpriced is not known") {
		t.Errorf("a model with no price: %s", out)
	}
	m.spool("budget", "clear")
	if out := m.spool("resume", "s0"); !strings.Contains(out, "done") {
		t.Errorf("resume printed %q", out)
	}
}

func TestOtherProcessesWorkWhileServeHoldsTheProjections(t *testing.T) {
	m := newMachine(t)
	m.serve(scripted.Script(func(scripted.Request) scripted.Reply { return scripted.Reply{Text: "an answer"} }))
	serve := m.start("serve", "--listen", "127.0.0.1:0")
	serve.reports("/readyz", http.StatusOK)
	m.spool("run", "--session", "s", "go")
	if all := decode[projections.Summary](m, m.spool("ls", "--json")); len(all) != 1 || all[0].Status != events.StatusCompleted {
		t.Errorf("ls gave %+v", all)
	}
	serve.reports("/metrics", http.StatusOK, `spool_queries_total{result="answered"} 1`, `spool_sessions{status="completed"} 1`, "spool_projection_lag_seconds ")
	if out := m.spool("rebuild"); !strings.Contains(out, "rebuilt 1 session") {
		t.Errorf("rebuild printed %q", out)
	}
	serve.kill()
	if s := m.summary("s"); s.Result != "an answer" {
		t.Errorf("with serve gone, show gave %+v", s)
	}
}
