package scripted_test

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/runners/model/scripted"
)

func post(path, body string) *httptest.ResponseRecorder {
	req, response := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)), httptest.NewRecorder()
	req.Header.Set("Anthropic-Version", "2023-06-01")
	scripted.Script(func(scripted.Request) scripted.Reply { return scripted.Reply{Text: "hi"} }).ServeHTTP(response, req)
	return response
}

// A change to a request that is accepted must be refused in these words.
type change struct{ old, now, words string }

func checkChanges(t *testing.T, path, accepted string, changes []change) {
	t.Helper()
	if response := post(path, accepted); response.Code != http.StatusOK {
		t.Fatalf("the unchanged request got %s", response.Body)
	}
	for _, c := range changes {
		response := post(path, strings.Replace(accepted, c.old, c.now, 1))
		if response.Code != http.StatusBadRequest || !strings.Contains(response.Body.String(), c.words) {
			t.Errorf("with %s for %s: got %d %.200s, want %q", c.now, c.old, response.Code, response.Body, c.words)
		}
	}
}

func TestMessagesRefuses(t *testing.T) {
	const head = `{"model":"claude-opus-5-6","max_tokens":100,"stream":true,"system":[{"type":"text","text":"Be brief."}],
		"tools":[{"name":"ls","input_schema":{"type":"object","properties":{}}}],
		"messages":[{"role":"user","content":[{"type":"text","text":"Go."}]}`
	signature := regexp.MustCompile(`"signature":"([^"]+)"`).FindStringSubmatch(post("/messages", head+"]}").Body.String())[1]
	accepted := head + `,{"role":"assistant","content":[{"type":"thinking","thinking":"","signature":"` + signature + `"},
		{"type":"tool_use","id":"a","name":"ls","input":{}}]},{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"x"}]}]}`
	checkChanges(t, "/messages", strings.Replace(accepted, `"Go."`, `"Go.","cache_control":{"type":"ephemeral"}`, 1), []change{
		{"Be brief.", "Be long.", "bound to a different conversation"},
		{"Go.", "Stop.", "bound to a different conversation"},
		{`"name":"ls"`, `"name":"dir"`, "bound to a different conversation"},
		{`"thinking":""`, `"thinking":"Another."`, "invalid `signature`"},
		{`"tool_use_id":"a"`, `"tool_use_id":"b"`, "does not pair"},
		{`"id":"a"`, `"id":"a.1"`, "ids must be unique and match"},
		{"Be brief.", " ", "non-whitespace"},
		{`:100`, `:128001`, "128001"},
		{`"max_tokens":100,`, ``, "required"},
		{`"stream":true`, `"thinking":{"type":"enabled","budget_tokens":2000}`, "not supported for this model"},
		{`"stream":true`, `"thinking":{"type":"disabled"}`, "not supported"},
		{`"stream":true`, `"prompt_cache_key":"k"`, "unknown field"},
	})
}

func TestChatRefuses(t *testing.T) {
	checkChanges(t, "/chat/completions", `{"model":"m","tools":[{"type":"function","function":{"name":"ls","parameters":{"type":"object","properties":{}}}}],
		"messages":[{"role":"system","content":"A"},{"role":"system","content":"B"},{"role":"user","content":"Go."},
		{"role":"assistant","tool_calls":[{"id":"a","type":"function","function":{"name":"ls","arguments":"{}"}}]},
		{"role":"tool","tool_call_id":"a","content":"x"}]}`, []change{
		{`"m"`, `"gpt-6.2-sol"`, "/v1/responses"},
		{`"m"`, `"gemini-3.8-flash"`, "thought_signature"},
		{`"m"`, `"deepseek-v4-pro"`, "reasoning_content"},
		{`"m"`, `"qwen3"`, "at the beginning"},
		{`"m"`, `"mistral-large"`, "must match"},
		{`"tools":[`, `"tools":[` + strings.Repeat(`{"function":{"parameters":{"type":"object","properties":{}}}},`, 128), "1 to 128"},
		{`,"properties":{}`, ``, "invalid schema"},
		{`"name":"ls"`, `"name":"l s"`, "does not match"},
		{`"arguments":"{}"`, `"arguments":"{"`, "JSON"},
		{`"role":"tool"`, `"role":"user"`, "does not pair"},
	})
}

func TestResponsesRefuses(t *testing.T) {
	checkChanges(t, "/responses", `{"model":"gpt-6.2-sol","max_output_tokens":16,"reasoning":{"effort":"low"},
		"tools":[{"type":"function","name":"ls","strict":false,"parameters":{"type":"object","properties":{}}}],
		"input":[{"role":"user","content":"Go."},{"type":"function_call","call_id":"a","name":"ls","arguments":"{}"},
		{"type":"function_call_output","call_id":"a","output":"x"}]}`, []change{
		{`:16`, `:15`, "below minimum"},
		{`gpt-6.2-sol`, `gpt-4.1`, "'reasoning' is not supported"},
		{`"low"`, `"huge"`, "not supported"},
		{`"strict":false,`, ``, "strict by default"},
		{`"type":"function_call",`, `"type":"function_call","id":"fc_r",`, "without its required 'reasoning' item"},
		{`"Go."},`, `"Go."},{"type":"reasoning","id":"rs","summary":[],"encrypted_content":"another model's"},`, "could not be verified"},
		{`"call_id":"a"`, `"call_id":"b"`, "does not pair"},
	})
}
