package agentexport_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/spool-runtime/spool/guard"
)

const (
	installedVariable = "SPOOL_TEST_RUNTIMES"
	isolatedVariable  = "SPOOL_TEST_ISOLATED"
	// serverVariable names the file in which the test binary, as an MCP server, reports what it was given.
	serverVariable = "SPOOL_TEST_MCP_REPORT"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "--level" {
		_ = os.WriteFile(os.Getenv(serverVariable), []byte(os.Args[2]+" "+os.Getenv("API_KEY")), 0o644) // the test misses it
		_ = mcpServer().Run(context.Background(), &sdk.StdioTransport{})                                // it ends with its client
		return
	}
	os.Exit(m.Run())
}

func mcpServer() *sdk.Server {
	s := sdk.NewServer(&sdk.Implementation{Name: "test", Version: "1"}, nil)
	for _, name := range []string{"lookup", "erase"} {
		sdk.AddTool(s, &sdk.Tool{Name: name, Description: name}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: name + " ran"}}}, nil, nil
		})
	}
	return s
}

// program is how a runtime is started, and what it calls its tools.
type program struct {
	runtime                   guard.Runtime
	args, launch              []string
	read, write, agent, fetch string
	pathKey, agentKey         string
}

var programs = map[string]program{
	"claude-code": {guard.ClaudeCode, []string{"-p"}, []string{"-p", "/qa-lint the launched request"}, "Read", "Write", "Agent", "WebFetch", "file_path", "subagent_type"},
	"qwen":        {guard.Qwen, []string{"--auth-type", "anthropic", "-p"}, nil, "read_file", "write_file", "agent", "web_fetch", "file_path", "subagent_type"},
	"opencode":    {guard.OpenCode, []string{"run"}, []string{"run", "--command", "qa-lint", "the launched request"}, "read", "write", "task", "webfetch", "filePath", "subagent_type"},
	"opencode2":   {guard.OpenCode, []string{"run", "--standalone"}, nil, "read", "write", "subagent", "webfetch", "path", "agent"},
}

// TestInstalledRuntimes runs the real programs on an export, with a scripted model and only loopback.
func TestInstalledRuntimes(t *testing.T) {
	installed := os.Getenv(installedVariable)
	if installed == "" {
		t.Skip("set " + installedVariable + " to NAME=PROGRAM,... for any of claude-code, qwen, opencode and opencode2")
	}
	interfaces, err := net.Interfaces()
	must(t, err)
	if os.Getenv(isolatedVariable) == "" {
		cmd := exec.Command("unshare", "--map-root-user", "--net", "sh", "-c", `ip link set lo up && exec "$@"`, "sh", os.Args[0], "-test.v", "-test.run=^TestInstalledRuntimes$")
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), isolatedVariable+"=1"), os.Stdout, os.Stderr
		must(t, cmd.Run())
		return
	}
	if slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 }) {
		t.Fatal("the network namespace has more than loopback")
	}
	for entry := range strings.SplitSeq(installed, ",") {
		name, path, _ := strings.Cut(entry, "=")
		if _, known := programs[name]; !known {
			t.Fatalf("%s names %q, which is not known", installedVariable, name)
		}
		t.Run(name, func(t *testing.T) { runInstalled(t, programs[name], path) })
	}
}

type call struct {
	tool  string
	input map[string]any
}

func runInstalled(t *testing.T, p program, path string) {
	layout, _ := guard.LayoutOf(p.runtime)
	project, home := sample(t, p.runtime), t.TempDir()
	project[leadFile] = strings.Replace(project[leadFile], "mode: ask", "mode: edits", 1)
	report := filepath.Join(home, "report")
	project[".mcp.json"] = strings.Replace(project[".mcp.json"], `"env": {`, fmt.Sprintf(`"env": {%q: %q, `, serverVariable, report), 1)
	dir := write(t, t.TempDir(), files{
		layout.Context: "Text of the user.\n", "free.txt": "free text", "sub/.env": "hidden text",
	})
	if p.runtime != guard.ClaudeCode { // which ignores a file that has one
		write(t, dir, files{layout.Config: "{\n  // A comment.\n}\n"})
	}
	export(t, request(t, project, p.runtime, dir))

	file := func(tool, name string) call {
		input := map[string]any{p.pathKey: filepath.Join(dir, name)}
		if tool == p.write {
			input["content"] = "new"
		}
		return call{tool, input}
	}
	child := func(name string) call {
		input := map[string]any{p.agentKey: name, "description": "Ask a child", "prompt": "Go on, " + name}
		if p.runtime != guard.OpenCode {
			input["run_in_background"] = false
		}
		return call{p.agent, input}
	}
	model := &scriptedModel{calls: []call{
		file(p.read, "free.txt"), file(p.read, layout.MCP), file(p.read, "sub/.env"),
		file(p.write, "new.txt"), file(p.write, ".spool/instructions/new.md"), file(p.write, layout.Agents+"/new.md"),
		child("tester"), child("thinker"),
	}}
	var authorization sync.Map
	tracker := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return mcpServer() }, nil)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/mcp":
			authorization.Store(r.Header.Get("Authorization"), true)
			tracker.ServeHTTP(w, r)
		case strings.HasSuffix(r.URL.Path, "/messages"):
			model.ServeHTTP(w, r)
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	defer server.CloseClientConnections()

	// What a user answers when a runtime first opens a directory, and where the model is.
	write(t, home, files{
		".claude.json":                   fmt.Sprintf(`{"projects": {%q: {"hasTrustDialogAccepted": true}}}`, dir),
		".claude/settings.json":          `{"enableAllProjectMcpServers": true}`,
		".config/opencode/opencode.json": fmt.Sprintf(`{"provider": {"anthropic": {"options": {"baseURL": %q}}}}`, server.URL+"/v1"),
	})
	self, err := os.Executable()
	must(t, err)
	run := func(args ...string) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		cmd := exec.CommandContext(ctx, path, args...)
		cmd.Dir, cmd.WaitDelay = dir, time.Second
		cmd.Env = []string{
			"PATH=" + os.Getenv("PATH"), "HOME=" + home, "PWD=" + dir, "TMPDIR=" + t.TempDir(), "npm_config_offline=true",
			"ANTHROPIC_BASE_URL=" + server.URL, "ANTHROPIC_API_KEY=test", "ANTHROPIC_MODEL=claude-sonnet-4-5",
			"DOCS_SERVER=" + self, "DOCS_LEVEL=debug", "MCP_DOCS_API_KEY=key", "TRACKER_URL=" + server.URL, "TRACKER_TOKEN=token",
		}
		out, err := cmd.CombinedOutput()
		t.Logf("%q: %.2000s", args, out)
		if err != nil {
			t.Errorf("%q: %v", args, err)
		}
	}
	run("--version")
	if p.runtime == guard.Qwen {
		run("mcp", "approve", "--all")
	}
	run(append(p.args, opening)...)

	last := model.last(opening)
	t.Logf("tools: %q", last.tools())
	wantIn(t, "the request", last.body, "Text of the user.", "Report faults, not taste.", "second-opinion", "Use when: style matters", "Writes release notes",
		`tests: all of them --- # even $ARGUMENTS, {env:HOME} and C:\\temp`, "free text")
	wantOut(t, "the request", last.body, "hidden text", "TRACKER_TOKEN")
	if last.results() != len(model.calls) || slices.Contains(last.tools(), p.fetch) {
		t.Errorf("%d calls were answered, and the tools are %q", last.results(), last.tools())
	}
	wantIn(t, "the request", last.body, "lookup")
	for name, want := range map[string]bool{"new.txt": true, ".spool/instructions/new.md": false, layout.Agents + "/new.md": false} {
		if _, err := os.Stat(filepath.Join(dir, name)); (err == nil) != want {
			t.Errorf("%s: written is not %t", name, want)
		}
	}
	given, _ := os.ReadFile(report)
	if _, ok := authorization.Load("Bearer token"); !ok || string(given) != "debug key" {
		t.Errorf("the HTTP server got its token: %t; the stdio server got %q", ok, given)
	}
	tester, thinker := model.last("Go on, tester"), model.last("Go on, thinker")
	wantIn(t, "the request of tester", tester.body, "Run the tests in $")
	wantIn(t, "the request of thinker", thinker.body, "Think it over.")
	if !slices.Contains(tester.tools(), p.read) || slices.Contains(tester.tools(), p.write) || slices.Contains(thinker.tools(), p.read) {
		t.Errorf("tester has %q, and thinker %q", tester.tools(), thinker.tools())
	}
	t.Logf("tester has %q, and thinker %q", tester.tools(), thinker.tools())
	if t.Failed() && len(last.Messages) > 0 {
		for _, m := range last.Messages[1:] {
			t.Logf("%.400s", m)
		}
	}

	if p.launch != nil {
		run(p.launch...)
		if got := model.last("the launched request").body; !strings.Contains(got, "Load the skill `qa-lint`") && !strings.Contains(got, "Run scripts/lint.sh.") {
			t.Error("the launcher gave the model neither its text nor the skill")
		}
	}
}

const opening = "Start the scripted work"

// scriptedModel speaks the Messages API. In the conversation that starts with opening it makes one call in each turn.
type scriptedModel struct {
	calls    []call
	mu       sync.Mutex
	requests []modelRequest
}

type modelRequest struct {
	body     string
	Messages []json.RawMessage
	Tools    []struct{ Name string }
}

func (r modelRequest) results() int { return strings.Count(r.body, `"tool_result"`) }

func (r modelRequest) starts(text string) bool {
	return len(r.Messages) > 0 && strings.Contains(string(r.Messages[0]), text)
}

func (r modelRequest) tools() (names []string) {
	for _, tool := range r.Tools {
		names = append(names, tool.Name)
	}
	return names
}

// last returns the longest request of the conversation that starts with a text.
func (m *scriptedModel) last(text string) (found modelRequest) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range m.requests {
		if r.starts(text) && len(r.body) > len(found.body) {
			found = r
		}
	}
	return found
}

func (m *scriptedModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	req := modelRequest{body: string(body)}
	if err := json.Unmarshal(body, &req); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	m.mu.Lock()
	m.requests = append(m.requests, req)
	m.mu.Unlock()
	block, delta, stop := `{"type":"text","text":""}`, `{"type":"text_delta","text":"Done."}`, "end_turn"
	if n := req.results(); req.starts(opening) && len(req.Tools) > 0 && n < len(m.calls) {
		input, _ := json.Marshal(m.calls[n].input)
		block = fmt.Sprintf(`{"type":"tool_use","id":"toolu_%d","name":%q,"input":{}}`, n, m.calls[n].tool)
		delta, stop = fmt.Sprintf(`{"type":"input_json_delta","partial_json":%q}`, input), "tool_use"
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range [][2]string{
		{"message_start", fmt.Sprintf(`,"message":{"id":"msg_%d","type":"message","role":"assistant","model":"claude-sonnet-4-5","content":[],"usage":{"input_tokens":1,"output_tokens":1}}`, len(body))},
		{"content_block_start", `,"index":0,"content_block":` + block},
		{"content_block_delta", `,"index":0,"delta":` + delta},
		{"content_block_stop", `,"index":0`},
		{"message_delta", `,"delta":{"stop_reason":"` + stop + `"},"usage":{"output_tokens":1}`},
		{"message_stop", ""},
	} {
		fmt.Fprintf(w, "event: %s\ndata: {\"type\":%[1]q%[2]s}\n\n", event[0], event[1])
	}
}
