package cli_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

// received is the bodies that a scripted model has been sent.
type received struct {
	mu     sync.Mutex
	bodies []string
}

// record serves a script that is also told how many requests it has had, since
// after a compaction the request no longer says.
func (m *machine) record(script func(n int, req scripted.Request) scripted.Reply) *received {
	r := &received{}
	m.serve(scripted.Script(func(req scripted.Request) scripted.Reply {
		r.mu.Lock()
		r.bodies = append(r.bodies, string(req.Body))
		n := len(r.bodies)
		r.mu.Unlock()
		return script(n, req)
	}))
	return r
}

func (r *received) all() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.bodies
}

var done = scripted.Reply{Text: "done"}

// The scripted model refuses a request whose calls and results do not pair up.
func TestParallelCallsStayPairedThroughPasses(t *testing.T) {
	t.Parallel()
	for keep := range 7 {
		t.Run(fmt.Sprint("keep ", keep), func(t *testing.T) {
			m := newMachine(t).released()
			sent := m.record(func(n int, _ scripted.Request) scripted.Reply {
				if n > 6 {
					return done
				}
				return calls(shell("seq 600"), shell("seq 601"), shell("seq 602"))
			})
			p := m.start("run", "--session", "s", "--context-window", "8000", "--keep-recent", strconv.Itoa(keep), "the very first request")
			p.exits(0)
			if passes := strings.Count(p.stderr.String(), "compacted the context (threshold): "); passes < 2 {
				t.Errorf("%d passes were shown:\n%s", passes, &p.stderr)
			}
			if last := sent.all()[6]; !strings.Contains(last, "the very first request") || strings.Count(last, `"content":"[COMPACTED CONTEXT]`) != 1 {
				t.Errorf("the last request is %s", last)
			}
		})
	}
}

func TestSystemPromptThatFillsTheWindow(t *testing.T) {
	m := newMachine(t).released()
	sent := m.record(func(int, scripted.Request) scripted.Reply { return done })
	for _, args := range [][]string{
		{"run", "--session", "s", "--context-window", "8000", "--system", strings.Repeat("word ", 6000), "go"},
		{"resume", "s"},
	} {
		p := m.start(args...)
		p.exits(4)
		if said := p.stderr.String(); strings.Count(said, "\n") != 1 || !strings.Contains(said, "system prompt take about") || !strings.Contains(said, "8000") {
			t.Errorf("%s says %q", args[0], said)
		}
	}
	if s := m.summary("s"); s.Error == nil || s.Error.Code != events.CodeContextTooLarge || len(sent.all()) > 0 {
		t.Errorf("the error is %+v, after %d requests", s.Error, len(sent.all()))
	}
	if answer := m.spool("resume", "s", "--context-window", "20000"); answer != "done\n" {
		t.Errorf("with a larger window the answer is %q", answer)
	}
}

func TestHugeResultIsShortenedBeforeItIsSent(t *testing.T) {
	m := newMachine(t).released()
	sent := m.record(func(n int, _ scripted.Request) scripted.Reply {
		if n == 1 {
			return calls(shell("seq 1 400000"))
		}
		return done
	})
	m.spool("run", "--session", "s", "--context-window", "8000", "go")
	if second := sent.all()[1]; len(second) > 4*8000 || !strings.Contains(second, `1\n2\n3\n`) || !strings.Contains(second, `399999\n400000`) {
		t.Errorf("the second request has %d bytes: %s", len(second), second)
	}
	if shown := m.spool("show", "s"); !strings.Contains(shown, "shell: ok  [shortened by compaction 1]") {
		t.Errorf("show says:\n%s", shown)
	}
	result := decode[transcript](m, m.spool("show", "s", "--turn", "2", "--json"))[0].Messages[2]
	if result.Role != projections.RoleTool || result.ShortenedBy == 0 || !strings.Contains(string(result.Content), "recall") {
		t.Errorf("the model had no pointer to the rest in %+v", result)
	}
}

func TestMaxTokensIsLoweredToFit(t *testing.T) {
	m := newMachine(t).released()
	sent := m.record(func(int, scripted.Request) scripted.Reply { return done })
	m.spool("run", "--session", "s", "--context-window", "16000", "--max-tokens", "16000", "go")
	var body struct {
		Old int `json:"max_tokens"`
		New int `json:"max_completion_tokens"`
	}
	m.check(json.Unmarshal([]byte(sent.all()[0]), &body))
	if asked, passes := body.Old+body.New, m.transcript("s").Compactions; asked < 8000 || asked >= 16000 || len(passes) > 0 {
		t.Errorf("it asked for %d tokens, after %d passes", asked, len(passes))
	}
}

func TestTooManyTokensPerMinuteIsNoOverflow(t *testing.T) {
	m := newMachine(t).released()
	sent := m.record(func(n int, _ scripted.Request) scripted.Reply {
		if n == 1 {
			return scripted.Reply{Status: http.StatusTooManyRequests, Text: "Too many tokens, please wait before trying again."}
		}
		return done
	})
	m.spool("run", "--session", "s", "go")
	if bodies, passes := sent.all(), m.transcript("s").Compactions; len(bodies) != 2 || bodies[0] != bodies[1] || len(passes) > 0 {
		t.Errorf("%d passes, and the requests %q", len(passes), bodies)
	}
}

func TestCompactGivesUpOnAStepThatDoesNotEnd(t *testing.T) {
	m := newMachine(t).released()
	asked := newGate()
	m.record(func(n int, req scripted.Request) scripted.Reply {
		if n == 1 {
			asked.pass(req)
			return calls(shell("true"))
		}
		return done
	})
	run := m.start("run", "--session", "s", "go")
	m.await("the model is asked", asked.holds(1))
	compact := m.start("compact", "s", "--timeout", "100ms", "--json")
	if said := compact.exits(4); !strings.Contains(said, `"code":"timeout"`) {
		t.Errorf("compact says %s", said)
	}
	asked.open()
	if answer := run.exits(0); answer != "done\n" {
		t.Errorf("the run answers %q", answer)
	}
}
