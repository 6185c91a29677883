package provider_test

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/provider"
	"github.com/spool-runtime/spool/runners/model"
)

const testKey = "sk-test/0123456789+abcdef"

type obj = map[string]any

// api is a provider together with the server's side of its wire format.
type api struct {
	provider string
	// stream returns the events of a reply, with its text in several pieces.
	stream func(model.Reply) []string
	// document returns the reply as a server that does not stream gives it.
	document func(model.Reply) obj
}

var (
	anthropicAPI = api{"anthropic", anthropicStream, anthropicDocument}
	chatAPI      = api{"openai", chatStream, chatDocument}
	responsesAPI = api{"openai-responses", responsesStream, responsesDocument}
)

func eachAPI(t *testing.T, test func(*testing.T, api)) {
	for _, a := range []api{anthropicAPI, chatAPI, responsesAPI} {
		t.Run(a.provider, func(t *testing.T) { test(t, a) })
	}
}

func (a api) ref() events.ModelRef { return events.ModelRef(a.provider + "/m") }

func (a api) body(reply model.Reply) string { return strings.Join(a.stream(reply), "") }

// at returns a client of the server at base.
func (a api) at(t *testing.T, base, key string) model.Renderer {
	t.Helper()
	m, err := newClient(a.ref(), func(name string) string {
		if strings.HasSuffix(name, "_API_KEY") {
			return key
		}
		return base
	})
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func newClient(ref events.ModelRef, getenv func(string) string) (*provider.Client, error) {
	registry, err := provider.NewRegistry(nil, getenv)
	if err != nil {
		return nil, err
	}
	return registry.Client(ref)
}

// serve returns a client of a new loopback server.
func (a api) serve(t *testing.T, handler http.HandlerFunc) model.Renderer {
	t.Helper()
	return a.at(t, listen(t, handler), testKey)
}

func listen(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func respond(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// answer returns what a client makes of a 200 response.
func (a api) answer(t *testing.T, body string) (model.Reply, error) {
	t.Helper()
	return ask(t, a.serve(t, respond(http.StatusOK, body)))
}

func ask(t *testing.T, m model.Model) (model.Reply, error) {
	return m.Generate(t.Context(), hello(), func(model.Delta) {})
}

func hello() model.Request {
	return model.Request{Model: "any/m", Messages: []projections.Message{{Role: projections.RoleUser, Content: "hello"}}}
}

// after renders the request that follows a reply and a result for each of its calls.
func after(t *testing.T, m model.Renderer, from, to events.ModelRef, reply model.Reply) string {
	t.Helper()
	req := hello()
	req.Model = to
	req.Messages = append(req.Messages, projections.Message{Role: projections.RoleAssistant, Model: from, Blocks: reply.Blocks})
	for _, c := range reply.Blocks.Calls() {
		req.Messages = append(req.Messages, projections.Message{Role: projections.RoleTool, CallID: c.ID, Content: "done", Outcome: events.OutcomeOK})
	}
	body, err := m.Render(req)
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}

func text(s string) events.Block { return events.Block{Kind: events.BlockText, Text: events.Text(s)} }

func call(id, tool string, arguments events.JSON) events.Block {
	return events.Block{Kind: events.BlockCall, ID: id, Tool: tool, Arguments: arguments}
}

func thinking(s string, opaque events.JSON) events.Block {
	return events.Block{Kind: events.BlockThinking, Text: events.Text(s), Opaque: opaque}
}

func tokens(in, out int64) events.Usage { return events.Usage{InputTokens: in, OutputTokens: out} }

func ended(usage events.Usage, blocks ...events.Block) model.Reply {
	return model.Reply{Blocks: blocks, Stop: events.StopEnd, Usage: usage}
}

func sample() model.Reply {
	usage := events.Usage{InputTokens: 100, OutputTokens: 20, CacheReadTokens: 60, CacheWriteTokens: 30}
	return ended(usage, text("Café <b>\n\n\"two\" 🧵"), call("a", "read_file", `{"path": "é.txt"}`), call("b", "shell", `{"command":"ls"}`))
}

func wantReply(t *testing.T, got model.Reply, err error, want model.Reply) {
	t.Helper()
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %+v, error %v\nwant %+v", got, err, want)
	}
}

func wantFailure(t *testing.T, got model.Reply, err error, code events.Code, retryable bool, words ...string) model.Error {
	t.Helper()
	failure, ok := errors.AsType[*model.Error](err)
	if !ok || !reflect.DeepEqual(got, model.Reply{}) {
		t.Fatalf("got %.200v and error %v, want only a *model.Error", got, err)
	}
	if failure.Code != code || failure.Retryable != retryable {
		t.Errorf("got %s, retryable %t (%s); want %s, retryable %t", failure.Code, failure.Retryable, failure, code, retryable)
	}
	if len(failure.Message) > 1000 || strings.ContainsAny(failure.Message, "\r\n\x1b") {
		t.Errorf("the message is not one short line: %q", failure.Message)
	}
	wantInOrder(t, failure.Message, words...)
	return *failure
}

func wantInOrder(t *testing.T, s string, parts ...string) {
	t.Helper()
	rest := s
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%s\nis missing or out of order in\n%s", part, s)
		}
	}
}

func marshal(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

// stream makes each piece of data an event.
func stream(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

// sharedData returns the path of public test data, which is kept beside the repository.
func sharedData(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join("..", "..", "..", "..", "shared", "data", name)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		t.Skipf("no test data at %s", path)
	}
	return path
}
