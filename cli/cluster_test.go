package cli_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spool-runtime/spool/runners/model/scripted"
)

// awaitReason waits until a runner has left a session to another, and checks why.
func (m *machine) awaitReason(session, want string) {
	m.Helper()
	var reason string
	m.await("the session has a reason to wait", func() bool {
		if shown := m.start("show", session, "--json"); !shown.succeeds() {
			return false
		}
		reason = string(m.summary(session).Lack)
		return reason != ""
	})
	if !strings.Contains(reason, want) {
		m.Errorf("session %s waits because %q, want %q", session, reason, want)
	}
}

func (p *process) succeeds() bool {
	<-p.done
	return p.cmd.ProcessState.Success()
}

func TestARunnerOfAnExternalServerNeedsItsOperatorsWord(t *testing.T) {
	m := newMachine(t).released()
	if !confined() {
		t.Skip("with no sandbox here, every runner of the tests has --no-sandbox")
	}
	address, stop, err := startNATS(t.TempDir())
	m.check(err)
	t.Cleanup(stop)
	m.env = append(m.env, "SPOOL_NATS=nats://ann:"+natsPassword+"@"+address)
	const run = ledger(2)
	m.serve(scripted.Script(run.reply))

	m.spool("run", "--detach", "--no-sandbox", "--session", "s", "s")
	m.start("runner")
	m.awaitReason("s", "does not allow --no-sandbox")
	m.env = append(m.env, "SPOOL_ALLOW_UNCONFINED=true")
	m.start("runner")
	run.finishes(m.start("wait", "s"), "s")
}

// countedModel answers "done", and counts its requests.
func countedModel(t *testing.T) (url string, requests *atomic.Int64) {
	requests = new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, req *http.Request) {
		requests.Add(1)
		scripted.Script(ledger(1).reply).ServeHTTP(out, req)
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

func TestADetachedRunKeepsItsProjectsProvider(t *testing.T) {
	m := newMachine(t).released()
	gateway, atGateway := countedModel(t)
	own, atOwn := countedModel(t)
	corrected, atCorrected := countedModel(t)
	m.env = append(m.env, "OPENAI_BASE_URL="+gateway+"/v1")
	configure := func(url string) {
		m.check(os.MkdirAll(filepath.Join(m.project, ".spool"), 0o700))
		m.check(os.WriteFile(filepath.Join(m.project, ".spool", "config.yaml"), []byte("providers:\n  openai: {base_url: "+url+"/v1}\n"), 0o600))
	}
	configure(own)
	elsewhere := t.TempDir()
	m.start("runner", "-C", elsewhere)

	m.spool("run", "--detach", "--trust", "--session", "private", "go")
	m.awaitReason("private", "expects provider openai at "+own)
	m.spool("run", "--detach", "-C", elsewhere, "--session", "any", "go")
	m.spool("wait", "any")

	// The user can still correct the address.
	configure(corrected)
	m.spool("resume", "private", "--trust")
	if got := [3]int64{atGateway.Load(), atOwn.Load(), atCorrected.Load()}; got != [3]int64{1, 0, 1} {
		t.Errorf("the gateway, the first address and the corrected one had %v requests, want [1 0 1]", got)
	}
}
