package runners_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/model/scripted"
	"github.com/spool-runtime/spool/runners/tools"
)

// currentModels has a model of each provider. The scripted server applies a provider's rules by the model's name.
var currentModels = []events.ModelRef{
	"anthropic/claude-opus-5-6", "anthropic/claude-haiku-4-5", "openai-responses/gpt-6.2-sol", "openai/devstral-small",
	"gemini/gemini-3.8-flash", "openrouter/anthropic/claude-sonnet-5.6", "deepseek/deepseek-v4-pro", "ollama/qwen3:8b",
}

// promptParts returns what a provider caches and binds thinking to, in order.
func promptParts(body []byte) []any {
	var req struct {
		Tools           any
		System          []map[string]any
		Messages, Input []map[string]any
	}
	must(0, json.Unmarshal(body, &req))
	parts := []any{req.Tools}
	for _, message := range slices.Concat(req.System, req.Messages, req.Input) {
		delete(message, "cache_control")
		blocks, hasBlocks := message["content"].([]any)
		if text, _ := message["content"].(string); message["role"] == "user" && !hasBlocks {
			// For models whose roles must alternate, a later prompt goes on the end of the last.
			for paragraph := range strings.SplitSeq(text, "\n\n") {
				parts = append(parts, paragraph)
			}
		} else if !hasBlocks {
			parts = append(parts, message)
		}
		for _, block := range blocks {
			delete(block.(map[string]any), "cache_control")
			parts = append(parts, []any{message["role"], block})
		}
	}
	return parts
}

// numberedServer is a real MCP server that has as many tools as its query says.
func numberedServer(t *testing.T) string {
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		s := mcp.NewServer(&mcp.Implementation{Name: "numbered", Version: "1"}, nil)
		for n := range must(strconv.Atoi(r.URL.RawQuery)) {
			mcp.AddTool(s, &mcp.Tool{Name: fmt.Sprintf("t%03d", n), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
				func(_ context.Context, _ *mcp.CallToolRequest, in struct{ Word string }) (*mcp.CallToolResult, any, error) {
					return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprintf("t%03d heard %s", n, in.Word)}}}, nil, nil
				})
		}
		return s
	}, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(server.Close)
	return server.URL
}

// callOf calls a tool as a model would: by its name if the request declares it, and otherwise through call_added_tool.
func callOf(req scripted.Request, tool, arguments string) scripted.Call {
	if slices.Contains(req.Tools, tool) {
		return scripted.Call{ID: "c", Tool: tool, Arguments: arguments}
	}
	return scripted.Call{ID: "c", Tool: "call_added_tool", Arguments: fmt.Sprintf(`{"name": %q, "arguments": %s}`, tool, arguments)}
}

// longSession drives one conversation through changes, and checks each request against the one before.
type longSession struct {
	*process
	t        *testing.T
	rng      *rand.Rand
	task     runners.Task
	mcpURL   string
	mcpTools int

	mu sync.Mutex
	// planned has the replies of the run in hand, and previous is the last request that the next must extend.
	planned  []scripted.Script
	previous []any
	latest   scripted.Request
	memory   string
	extended int
}

func (s *longSession) reply(req scripted.Request) scripted.Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	parts := promptParts(req.Body)
	if diff := cmp.Diff(s.previous, parts[:min(len(parts), len(s.previous))]); s.previous != nil && diff != "" {
		s.t.Errorf("a request does not extend the one before:\n%s", diff)
	}
	if s.previous != nil {
		s.extended++
	}
	s.previous, s.latest = parts, req
	reply := scripted.Reply{Text: "done"}
	if len(s.planned) > 0 {
		reply = s.planned[0](req)
		s.planned = s.planned[1:]
	}
	reply.InputTokens, reply.OutputTokens = len(req.Body)/4, 10
	return reply
}

func (s *longSession) locked(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *longSession) planCall(tool, arguments string) {
	s.locked(func() {
		s.planned = append(s.planned, func(req scripted.Request) scripted.Reply {
			return scripted.Reply{Thinking: "Scripted plan.", Calls: []scripted.Call{callOf(req, tool, arguments)}}
		})
	})
}

// run sends a prompt, and checks that the model was told some words.
func (s *longSession) run(told ...string) {
	s.t.Helper()
	s.task.Prompt = "Go on."
	if s.mcpTools > 0 {
		must(0, s.LendMCP(s.task.Session, []runners.MCPServer{{Name: "n", URL: fmt.Sprint(s.mcpURL, "?", s.mcpTools)}}))
	}
	if summary := must(s.Run(s.world.ctx, s.task)); summary.Status != events.StatusCompleted {
		s.t.Fatalf("the run ended with %v", summary.Error)
	}
	s.locked(func() {
		for _, words := range told {
			equal(s.t, "the model was told "+words, strings.Contains(string(s.latest.Body), words), true)
		}
	})
}

func (s *longSession) changes(word string) map[string]func() {
	return map[string]func(){
		"a note": func() {
			s.planCall("remember", fmt.Sprintf(`{"text": %q}`, word))
			s.run()
			s.run(word)
		},
		"an output": func() {
			s.planCall("publish_output", fmt.Sprintf(`{"name": %q, "content": "x"}`, word))
			s.run("Published")
		},
		"instructions": func() {
			put(s.task.Dir, "AGENTS.md", strings.Repeat("An old rule.\n", 300)+word)
			s.run(word)
		},
		"the system prompt": func() {
			s.task.Settings.System = events.Text(word)
			s.run(word)
		},
		"the mode and the effort": func() {
			s.task.Settings.Mode = []events.Mode{events.ModeAsk, events.ModeEdits, events.ModeAuto}[s.rng.IntN(3)]
			s.task.Settings.Effort = events.Efforts()[s.rng.IntN(5)]
			s.run()
		},
		"MCP tools": func() {
			s.mcpTools = 1 + (s.mcpTools+s.rng.IntN(3))%4
			s.planCall(fmt.Sprintf("mcp__n__t%03d", s.mcpTools-1), fmt.Sprintf(`{"Word": %q}`, word))
			s.run(fmt.Sprintf("t%03d heard %s", s.mcpTools-1, word))
		},
		"a retry, with new working memory": func() {
			s.locked(func() {
				s.planned = append(s.planned, func(scripted.Request) scripted.Reply {
					s.memory = word
					return scripted.Reply{Status: http.StatusServiceUnavailable, Header: http.Header{"Retry-After-Ms": {"1"}}}
				})
			})
			s.run()
		},
		"a fork into another directory": func() {
			fork := runners.Task{Session: events.SessionID(word), Dir: must(runners.Workspace(s.t.TempDir()))}
			must(s.Fork(s.world.ctx, s.task.Session, runners.Moment{}, fork))
			s.task.Session, s.task.Dir = fork.Session, fork.Dir
			s.run(fork.Dir)
		},
		"another runner": func() {
			s.stop()
			s.process = s.world.start(s.world.data)
			s.run()
		},
		"a rewind": func() {
			s.task.Settings.Mode = events.ModeAuto
			var before []any
			s.locked(func() { before = s.previous })
			s.planCall("write_file", fmt.Sprintf(`{"path": %q, "content": "x"}`, word))
			s.run()
			must(s.Rewind(s.world.ctx, s.task.Session, runners.Rewind{Scope: events.ScopeBoth}))
			s.locked(func() { s.previous = before })
			s.run()
		},
		"a compaction": func() {
			s.locked(func() { s.previous = nil })
			must(s.Compact(s.world.ctx, runners.Task{Session: s.task.Session}))
			s.run(summaryHeader)
		},
		"another model, and back": func() {
			own := s.task.Settings.Model
			for _, ref := range []events.ModelRef{currentModels[s.rng.IntN(len(currentModels))], own} {
				s.locked(func() { s.previous = nil })
				s.task.Settings.Model = ref
				s.planCall("list_files", "{}")
				s.run()
			}
		},
	}
}

func TestEachRequestExtendsTheOneBefore(t *testing.T) {
	t.Parallel()
	mcpURL := numberedServer(t)
	for i, ref := range currentModels {
		for seed := range uint64(2) {
			t.Run(fmt.Sprint(ref, " seed ", seed), func(t *testing.T) {
				t.Parallel()
				s := &longSession{t: t, rng: rand.New(rand.NewPCG(seed, uint64(i))), mcpURL: mcpURL}
				w := newWorld(t, nil, tools.Builtin()...)
				w.config.Agents, w.config.NoSandbox = true, true
				if seed == 1 {
					w.memory = func(context.Context, events.SessionID, int, int) (text string, _ error) {
						s.locked(func() { text = s.memory })
						return text, nil
					}
				}
				w.serveProviders(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
					recorder := httptest.NewRecorder()
					scripted.Script(s.reply).ServeHTTP(recorder, r)
					if recorder.Code == http.StatusBadRequest && r.Method == http.MethodPost {
						t.Errorf("the server refused a request: %s", recorder.Body)
					}
					rw.Header().Set("Retry-After-Ms", "1")
					rw.WriteHeader(recorder.Code)
					must(io.Copy(rw, recorder.Body))
				}))
				s.process = w.start(w.data)
				s.task = runners.Task{Session: "s", Dir: t.TempDir(), Settings: events.Settings{
					Model: ref, Mode: events.ModeAuto, Permissions: events.Permissions{Allow: []events.Rule{"mcp__n"}},
				}}
				s.run()

				names := slices.Sorted(maps.Keys(s.changes("")))
				names = slices.Concat(names, names)
				s.rng.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
				for step, name := range names {
					t.Log(name)
					s.changes(fmt.Sprintf("word-%d-", step))[name]()
					must(s.Replay(w.ctx, s.task.Session))
				}
				equal(t, "most requests were compared", s.extended > len(names), true)
			})
		}
	}
}
