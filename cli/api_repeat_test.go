package cli_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

const recordingWithATool = `[
	{"role": "user", "content": "look"},
	{"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": {"name": "telescope", "arguments": "{}"}}]},
	{"role": "tool", "tool_call_id": "1", "content": "stars"},
	{"role": "assistant", "content": "seen"}
]`

// postsOnce makes a request twice at the same moment, and checks that both succeed and that one is marked as a repeat.
func (s *site) postsOnce(status int, path, body string) {
	s.m.Helper()
	var both sync.WaitGroup
	var mu sync.Mutex
	got := map[string]int{}
	// A site notes the operations that it has seen, so each request has its own.
	for _, own := range []*site{s.m.siteAt(s.process, s.url, s.token), s.m.siteAt(s.process, s.url, s.token)} {
		both.Go(func() {
			_, response := own.request("POST /v1"+path, body)
			defer response.Body.Close()
			if answer, _ := io.ReadAll(response.Body); response.StatusCode != status {
				s.m.Errorf("%s gave %d: %s", path, response.StatusCode, answer)
			}
			mu.Lock()
			defer mu.Unlock()
			got[response.Header.Get("Idempotent-Replayed")]++
		})
	}
	both.Wait()
	if diff := cmp.Diff(map[string]int{"": 1, "true": 1}, got); diff != "" {
		s.m.Errorf("%s: the marks of a repeat (-want +got):\n%s", path, diff)
	}
}

func TestEveryChangeCanBeRepeatedWithItsKey(t *testing.T) {
	m := newMachine(t).released()
	m.serve(scripted.Script(func(req scripted.Request) scripted.Reply {
		switch {
		case req.Last().Content == "delegate":
			return calls(tool("agent", `{"prompt": "write child.txt"}`))
		case req.Last().Role == "tool" && prompt(req) == "delegate":
			return scripted.Reply{Text: "done"}
		}
		return actionsModel(req)
	}))
	s := m.startServe("--run", "--mode", "ask", "--allow", "agent")
	// One key serves for all of them, since each kind of request has its own.
	const key = `"idempotency_key": "k"`
	const onlyKey = "{" + key + "}"
	waiting := func(session string) string {
		approval := dig(s.rests(session, "waiting"), "approvals", 0)
		return fmt.Sprintf("/sessions/%s/approvals/%s", dig(approval, "session"), dig(approval, "approval_id"))
	}

	s.postsOnce(202, "/sessions", `{"prompt": "ask a", "session": "s", `+key+`}`)
	first := waiting("s")
	s.postsOnce(200, first+"/approve", `{"always": true, `+key+`}`)
	s.refuses(409, "approval_not_open", "POST /v1"+first+"/deny", onlyKey)
	s.postsOnce(200, waiting("s")+"/deny", onlyKey)
	s.rests("s", "waiting")
	s.postsOnce(200, "/sessions/s/cancel", onlyKey)
	s.postsOnce(202, "/sessions/s/resume", onlyKey)
	s.postsOnce(202, "/sessions/s/messages", `{"text": "steer", "idempotency_key": "another"}`)
	s.refuses(409, "command_replay_conflict", "POST /v1/sessions/s/messages", `{"text": "other", "idempotency_key": "another"}`)
	s.refuses(409, "command_replay_conflict", "POST /v1/sessions", `{"prompt": "ask a", "session": "s", "max_turns": 3, `+key+`}`)
	m.equal("after a late repeat of the cancel", dig(s.gives(200, "POST /v1/sessions/s/cancel", onlyKey), "status"), "running")
	s.gives(200, "POST /v1/sessions/s/cancel", "")
	m.equal("after a late repeat of the resume", dig(s.gives(202, "POST /v1/sessions/s/resume", onlyKey), "status"), "cancelled")
	s.postsOnce(201, "/sessions/s/fork", onlyKey)
	s.postsOnce(201, "/sessions/s/fork", `{"session": "named", `+key+`}`)
	s.refuses(400, "invalid_input", "POST /v1/sessions/s/fork", `{"session": "named", "idempotency_key": "another"}`)
	s.postsOnce(200, "/sessions/s/rewind", fmt.Sprintf(`{"preview_token": %q, %s}`, dig(s.get("/sessions/s/rewind"), "preview_token"), key))

	want := map[events.Type]int{
		events.TypeUserMessage: 2, events.TypeApprovalDecided: 2, events.TypeApprovalIgnored: 0,
		events.TypeCancelRequested: 2, events.TypeSessionResumed: 1, events.TypeRewindRequested: 1,
	}
	got := map[events.Type]int{events.TypeApprovalIgnored: 0}
	for _, e := range decode[event](m, m.spool("events", "s", "--json")) {
		if _, counted := want[e.Type]; counted {
			got[e.Type]++
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the events (-want +got):\n%s", diff)
	}
	m.equal("the session and its forks", dig(s.get("/sessions"), "total"), 3)

	// A child's answer is recorded by its root.
	s.postsOnce(202, "/sessions", `{"prompt": "delegate", "session": "parent", `+key+`}`)
	s.postsOnce(200, waiting("parent")+"/approve", onlyKey)
	s.rests("parent", "completed")
	m.equal("the chains", dig(s.get("/verify"), "ok"), true)
}

func TestAJobThatNoRunnerCouldTakeIsRefused(t *testing.T) {
	m := newMachine(t).released()
	m.serve(scripted.Script(actionsModel))
	m.save(".spool/agents/typo.md", "---\ndescription: Searches\ntools: Read, Grepp\n---\nSearch.\n")
	m.save("w.js", testMeta+"return agent('x')")
	m.save("../recording.json", recordingWithATool)
	m.spool("import", "../recording.json", "--session", "imported")
	m.spool("run", "--session", "s", "--model", "recorded/../recording.json")
	s := m.startServe("--run")

	s.refuses(400, "invalid_input", "POST /v1/sessions", `{"prompt": "x", "agent": "typo"}`)
	s.refuses(400, "invalid_input", "POST /v1/sessions/s/resume", `{"model": "opnai/x"}`)
	for _, args := range [][]string{
		{"run", "--detach", "--model", "opnai/x", "x"}, {"run", "--detach", "--fallback-model", "opnai/x", "x"},
		{"run", "--detach", "--agent", "typo", "x"}, {"workflow", "run", "w.js", "--detach", "--model", "opnai/x"},
		{"fork", "s", "--model", "opnai/x"},
	} {
		m.start(args...).exits(2)
	}
	m.equal("the sessions", dig(s.get("/sessions"), "total"), 2)

	// Imports and forks of a recording have its tools, which no runner needs.
	s.gives(201, "POST /v1/sessions/s/fork", `{"session": "early", "turn": 0, "model": "openai/scripted"}`)
	m.spool("fork", "s", "--session", "late", "--model", "openai/scripted")
	m.spool("run", "--detach", "--session", "late", "go on")
	for _, id := range []string{"imported", "early"} {
		s.gives(202, "POST /v1/sessions/"+id+"/messages", `{"text": "go on"}`)
	}
	for _, id := range []string{"imported", "early", "late"} {
		m.equal("the reply in "+id, strings.HasSuffix(dig(s.rests(id, "completed"), "result").(string), "go on"), true)
	}

	// A provider that only a runner has is good for that runner's pool.
	const job = `{"prompt": "x", "session": "own", "model": "own/x", "pool": "gpu"}`
	s.refuses(400, "invalid_input", "POST /v1/sessions", job)
	model := httptest.NewServer(scripted.Script(actionsModel))
	defer model.Close()
	m.save("../runner/spool/config.yaml", "providers:\n  own: {api: chat, base_url: "+model.URL+"/v1}\n")
	runner := m.command("runner", "--pool", "gpu")
	runner.cmd.Env = append(slices.Clone(m.env), "XDG_CONFIG_HOME="+filepath.Join(m.root, "runner"))
	runner.start()
	m.await("the runner's provider is accepted", func() bool {
		_, response := s.request("POST /v1/sessions", job)
		defer response.Body.Close()
		return response.StatusCode == http.StatusAccepted
	})
	m.equal("its reply", dig(s.rests("own", "completed"), "result"), "heard x")
	s.refuses(400, "invalid_input", "POST /v1/sessions", `{"prompt": "x", "model": "own/x"}`)
}
