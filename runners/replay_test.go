package runners_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/model/scripted"
	"github.com/spool-runtime/spool/runners/tools"
)

// The logs in testdata stand for those that users already have, so nothing rewrites them.
var addGolden = flag.Bool("add", false, "create the golden logs that do not exist yet")

// dialects writes a scripted reply as each API streams it: signed thinking, text, and a call if tool is set.
var dialects = map[string]func(tool, arguments string) []string{
	"anthropic": func(tool, arguments string) []string {
		stream := []string{
			`{"type":"message_start","message":{"content":[]}}`,
			`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":" a<b \n","signature":"c2ln"}}`,
			`{"type":"content_block_stop","index":0}`,
			`{"type":"content_block_start","index":1,"content_block":{"type":"text","text":"On it: é \u2028 \b"}}`,
			`{"type":"content_block_stop","index":1}`,
		}
		if tool != "" {
			stream = append(stream,
				`{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"same","name":"`+tool+`","input":`+arguments+`}}`,
				`{"type":"content_block_stop","index":2}`)
		}
		return append(stream, `{"type":"message_delta","delta":{"stop_reason":"end_turn"}}`, `{"type":"message_stop"}`)
	},
	"openai": func(tool, arguments string) []string {
		stream := []string{`{"choices":[{"delta":{"reasoning_content":" a<b \n","content":"On it: é \u2028 \b"}}]}`}
		if tool != "" {
			stream = append(stream, fmt.Sprintf(`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"same","function":{"name":%q,"arguments":%q}}]}}]}`, tool, arguments))
		}
		return append(stream, `{"choices":[{"delta":{},"finish_reason":"stop"}]}`, `[DONE]`)
	},
	"openai-responses": func(tool, arguments string) []string {
		items := []string{
			`{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"c2ln"}`,
			`{"type":"message","role":"assistant","content":[{"type":"output_text","text":"On it: é \u2028 \b"}]}`,
		}
		if tool != "" {
			items = append(items, fmt.Sprintf(`{"type":"function_call","call_id":"same","name":%q,"arguments":%q}`, tool, arguments))
		}
		var stream []string
		for i, item := range items {
			stream = append(stream, fmt.Sprintf(`{"type":"response.output_item.done","output_index":%d,"item":%s}`, i, item))
		}
		return append(stream, `{"type":"response.completed","response":{"status":"completed","output":[`+strings.Join(items, ",")+`]}}`)
	},
}

// saga runs session "s" through a retry, a crash and compactions, and then its
// fork "f". It returns the bodies that the server received for each.
func saga(w *world, api, dir string) map[events.SessionID][][]byte {
	g := newGate()
	w.tools = []tools.Tool{wordy, g.tool(tools.Once)}
	var mu sync.Mutex
	var bodies [][]byte
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		bodies = append(bodies, must(io.ReadAll(r.Body)))
		tool, arguments := "wordy", "{}"
		switch min(len(bodies), 22) {
		case 2:
			rw.Header().Set("Retry-After-Ms", "1")
			http.Error(rw, "busy", http.StatusServiceUnavailable)
			return
		case 3:
			tool, arguments = "remember", `{"text": "Ports <1024 need root."}`
		case 9:
			tool = "gate"
		case 15, 22:
			tool = ""
		}
		rw.Header().Set("Content-Type", "text/event-stream")
		for _, data := range dialects[api](tool, arguments) {
			fmt.Fprintf(rw, "data: %s\n\n", data)
		}
	}))
	defer server.Close()
	ref := events.ModelRef(api + "/scripted")
	w.models[ref] = clientAt(ref, server.URL)
	defer delete(w.models, ref)

	victim := w.start(w.data)
	go func() { <-g.entered; victim.crash() }()
	settings := events.Settings{Model: ref, Mode: events.ModeAuto, System: "Be brief.", ContextWindow: 3500}
	if _, err := victim.Run(w.ctx, runners.Task{Session: "s", Prompt: "Port it. \xff", Dir: dir, Settings: settings}); err == nil {
		w.t.Fatal("the run did not reach its crash")
	}
	victim.stop()
	heir := w.start(w.data)
	equal(w.t, "status", must(heir.Resume(w.ctx, runners.Task{Session: "s"})).Status, events.StatusCompleted)
	must(heir.Fork(w.ctx, "s", runners.Moment{Turn: new(10)}, runners.Task{Session: "f"}))
	equal(w.t, "the fork's status", heir.run("f", events.Settings{Compaction: events.StrategyVerified}).Status, events.StatusCompleted)
	for _, id := range []events.SessionID{"s", "f"} {
		if len(payloads[events.CompactionCompleted](heir.log(id))) == 0 {
			w.t.Errorf("%s was never compacted", id)
		}
	}
	return map[events.SessionID][][]byte{"s": bodies[:15], "f": bodies[15:]}
}

func TestReplayGivesTheBytesThatWereSent(t *testing.T) {
	t.Parallel()
	for api := range dialects {
		t.Run(api, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, nil)
			dir := filepath.Join(t.TempDir(), "project")
			must(0, os.Mkdir(dir, 0o700))
			must(0, os.WriteFile(filepath.Join(dir, "AGENTS.md"), []byte("Use tabs."), 0o600))
			sent := saga(w, api, dir)
			must(0, os.RemoveAll(dir))
			w.tools = nil
			p := w.start("")
			for id, bodies := range sent {
				equal(t, "requests", must(p.Replay(w.ctx, id)), len(bodies))
				for n, body := range bodies {
					equal(t, fmt.Sprint(id, " request ", n+1), string(must(p.Request(w.ctx, id, n+1)).Body), string(body))
					equal(t, "it has the instruction file", bytes.Contains(body, []byte("Use tabs.")), true)
				}
				if _, err := p.Request(w.ctx, id, len(bodies)+1); !errors.Is(err, events.ErrInvalid) {
					t.Errorf("a request too many: got %v", err)
				}
			}
		})
	}
}

// golden is a store's log messages, and the hashes of the bodies that the server received.
type golden struct {
	Received map[events.SessionID][]events.Hash
	Messages []goldenMessage
}

type goldenMessage struct {
	Subject string
	Data    []byte
}

func recordGolden(t *testing.T, api string) []byte {
	w := newWorld(t, nil)
	g := golden{Received: map[events.SessionID][]events.Hash{}}
	for id, bodies := range saga(w, api, "") {
		for _, body := range bodies {
			g.Received[id] = append(g.Received[id], events.Sum(body))
		}
	}
	js := must(jetstream.New(w.start("").conn))
	for info := range js.ListStreams(w.ctx, jetstream.WithStreamListSubject("spool.log.>")).Info() {
		for seq := range info.State.Msgs {
			msg := must(must(js.Stream(w.ctx, info.Config.Name)).GetMsg(w.ctx, seq+1))
			g.Messages = append(g.Messages, goldenMessage{msg.Subject, msg.Data})
		}
	}
	return must(json.MarshalIndent(g, "", " "))
}

func TestGoldenLogsReplayAndGoOn(t *testing.T) {
	t.Parallel()
	for api := range dialects {
		t.Run(api, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join("testdata", "format1", api+".json")
			if _, err := os.Stat(path); err != nil && *addGolden {
				must(0, os.WriteFile(path, recordGolden(t, api), 0o644))
			}
			var g golden
			must(0, json.Unmarshal(must(os.ReadFile(path)), &g))
			w := newWorld(t, func(req scripted.Request) scripted.Reply { return scripted.Reply{Text: req.Messages[2].Content} })
			p := w.start("")
			// Other sessions come first, so the log has moved and its snapshot hints are wrong.
			for n := range 16 {
				must2(p.Import(w.ctx, tinyRecording(t), runners.Task{Session: events.SessionID(fmt.Sprint("other", n))}))
			}
			js := must(jetstream.New(p.conn))
			for _, msg := range g.Messages {
				must(js.Publish(w.ctx, msg.Subject, msg.Data))
			}
			equal(t, "sessions", len(g.Received), 2)
			for id, hashes := range g.Received {
				equal(t, "requests", must(p.Replay(w.ctx, id)), len(hashes))
				for n, hash := range hashes {
					equal(t, fmt.Sprint(id, " request ", n+1), events.Sum(must(p.Request(w.ctx, id, n+1)).Body), hash)
				}
				if summary := p.run(id, events.Settings{Model: scriptedModel, Compaction: events.StrategyStructured}); !strings.Contains(string(summary.Result), "Port it.") {
					t.Errorf("%s goes on as %+v", id, summary)
				}
			}
		})
	}
}

func TestReplayNamesTheRequestThatDiffers(t *testing.T) {
	t.Parallel()
	w := newWorld(t, turns())
	p := w.start("")
	p.run("s", auto)
	log := must(p.Store().Log("s"))
	must(0, log.Read(w.ctx, func(events.Commit) error { return nil }))
	must(0, log.Append(w.ctx, "forger", 0, []events.Event{{Turn: 2, Data: events.ModelRequested{Model: scriptedModel, Renderer: "plain/1"}}}))
	_, err := p.Replay(w.ctx, "s")
	mismatch, _ := errors.AsType[*runners.MismatchError](err)
	if mismatch == nil || mismatch.Request != 2 || mismatch.Seq != log.Head().Seq || mismatch.Turn != 2 {
		t.Errorf("got %v", err)
	}
}

func TestReplayFindsACallThatIsRecordedTwice(t *testing.T) {
	t.Parallel()
	w := newWorld(t, turns())
	p := w.start("")
	receipt := events.ToolFinished{Tool: "t", Outcome: events.OutcomeOK, Output: "a"}
	reply := events.AssistantMessage{Blocks: events.Blocks{{Kind: events.BlockCall, ID: "c", Tool: "t", Arguments: "{}"}}}
	for want, after := range map[events.Code][]events.Payload{
		"":                         {receipt, reply, events.ToolStarted{}, events.ToolFinished{Output: "b"}},
		events.CodeAlreadyRecorded: {events.ToolStarted{}},
		events.CodeReceiptConflict: {events.ToolFinished{Tool: "t", Outcome: events.OutcomeOK, Output: "b"}},
	} {
		id := events.SessionID("s" + want)
		var list []events.Event
		for _, data := range append([]events.Payload{events.SessionStarted{Kind: events.KindAgent}, reply, events.ToolStarted{}, receipt}, after...) {
			list = append(list, events.Event{Data: data})
		}
		must(0, must(p.Store().Log(id)).Append(w.ctx, "forger", 0, list))
		_, err := p.Replay(w.ctx, id)
		if failure, _ := errors.AsType[*events.Failure](err); want == "" && err != nil || want != "" && (failure == nil || failure.Code != want) {
			t.Errorf("got %v, want code %q", err, want)
		}
	}
}
