package cli_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/spool-runtime/spool/runners/model/scripted"
)

// loseTheEndOfARun leaves session "s" with an effect that its log no longer has.
func (m *machine) loseTheEndOfARun() {
	block := m.withOneLog()
	m.serve(scripted.Script(ledger(3).reply))
	m.touch("hold")
	killed := m.start("run", "--session", "s", "s")
	m.await("the command has had its effect", func() bool { return len(m.words("held")) > 0 })
	killed.kill()
	m.check(os.Remove(filepath.Join(m.project, "hold")))
	m.alter(block, func(content []byte) []byte { return content[:bytes.LastIndex(content, []byte("tool.started"))] })
}

func TestTheConsoleExplainsDamageAndOffersAWayOut(t *testing.T) {
	needsNode(t, "chromium")
	m := newMachine(t).released()
	m.loseTheEndOfARun()
	m.node("console_damage.mjs", m.startServe().url, testToken)
}

func TestTheAPIExplainsDamageAndOffersAWayOut(t *testing.T) {
	m := newMachine(t).released()
	m.loseTheEndOfARun()
	site := m.startServe()
	const cause, nextStep = "gone from the store's files", "spool fork ID --turn N"
	session := site.get("/sessions/s")
	m.wantWithin(fmt.Sprint(dig(session, "damage")), cause)
	m.wantWithin(fmt.Sprint(dig(session, "next_step")), nextStep)
	for _, request := range []struct{ path, body string }{{"messages", `{"text":"go on"}`}, {"resume", "{}"}, {"fork", "{}"}} {
		refusal := dig(site.gives(http.StatusConflict, "POST /v1/sessions/s/"+request.path, request.body), "error")
		m.wantEqual("the code for "+request.path, dig(refusal, "code"), "log_damaged")
		m.wantWithin(fmt.Sprint(dig(refusal, "message")), cause)
		m.wantWithin(fmt.Sprint(dig(refusal, "message")), nextStep)
	}
	site.gives(http.StatusOK, "POST /v1/sessions/s/cancel", "{}")
	site.gives(http.StatusCreated, "POST /v1/sessions/s/fork", `{"turn":0}`)
	m.wantEqual("effects", m.words("s"), []string{"1"})
}
