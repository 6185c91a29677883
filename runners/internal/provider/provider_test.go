package provider_test

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/internal/provider"
	"github.com/spool-runtime/spool/runners/internal/provider/render"
	"github.com/spool-runtime/spool/runners/model"
)

type env map[string]string

func (e env) get(name string) string { return e[name] }

func TestNewSaysWhatToSet(t *testing.T) {
	for _, tc := range []struct {
		ref  events.ModelRef
		env  env
		want string
	}{
		{"google/pro", nil, "gemini, ollama, openai, openai-responses, openrouter or recorded"},
		{"gemini/m", nil, "GEMINI_API_KEY is not set"},
		{"gpt-5", nil, "PROVIDER/NAME"},
		{"openai/", nil, "openai/NAME"},
		{"anthropic/m", env{"ANTHROPIC_BASE_URL": "http://127.0.0.1"}, "ANTHROPIC_API_KEY is not set"},
		{"openai/m", nil, "OPENAI_API_KEY is not set"},
		{"openai-responses/m", env{"OPENAI_BASE_URL": "https://api.openai.com/v1"}, "OPENAI_API_KEY is not set"},
		{"openai/m", env{"OPENAI_API_KEY": "hunter2\nmore"}, "OPENAI_API_KEY holds"},
		{"anthropic/m", env{"ANTHROPIC_API_KEY": "“hunter2”"}, "ANTHROPIC_API_KEY holds"},
		{"openai/m", env{"OPENAI_BASE_URL": "localhost:11434/v1"}, "OPENAI_BASE_URL is not"},
		{"openai/m", env{"OPENAI_BASE_URL": "http://"}, "OPENAI_BASE_URL is not"},
		{"openai/m", env{"OPENAI_BASE_URL": "http://me:hunter2@bad host/"}, "OPENAI_BASE_URL is not"},
		{"openai/m", env{"OPENAI_BASE_URL": "http://me:12/hunter2@localhost/"}, "OPENAI_BASE_URL is not"},
		{"anthropic/m", env{"ANTHROPIC_API_KEY": "k", "ANTHROPIC_BASE_URL": "ftp://localhost"}, "ANTHROPIC_BASE_URL is not"},
	} {
		m, err := newClient(tc.ref, tc.env.get)
		if m != nil || !errors.Is(err, events.ErrInvalid) || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s with %q: got %v, want %q", tc.ref, tc.env, err, tc.want)
		}
	}
}

func TestVersionStandsForTheEnvironment(t *testing.T) {
	for _, tc := range []struct {
		ref  events.ModelRef
		base string
		want events.Renderer
	}{
		{"anthropic/m", "", "anthropic/2"},
		{"openai/m", "", "openai-responses/3"},
		{"openai/m", "https://EU.api.openai.com/v1/", "openai-responses/3"},
		{"openai/m", "https://mine.openai.azure.com/openai/v1", "openai-responses/3"},
		{"openai/m", "https://mine.services.ai.azure.com/openai/v1", "openai-responses/3"},
		{"openai/m", "https://mine.openai.azure.com/openai/deployments/d?api-version=1", "openai-chat/2"},
		{"openai/m", "https://mine.services.ai.azure.com/models", "compatible-chat/2"},
		{"openai/m", "https://api.openai.com.example/v1", "compatible-chat/2"},
		{"openai/m", "http://localhost:11434/v1", "compatible-chat/2"},
		{"openai/m", "https://openrouter.ai/api/v1", "openrouter-chat/1"},
		{"openai/m", "https://api.deepseek.com", "deepseek-chat/1"},
		{"openai-responses/m", "http://localhost:8080/v1", "openai-responses/3"},
		{"ollama/m", "", "compatible-chat/2"},
	} {
		m, err := newClient(tc.ref, env{"ANTHROPIC_API_KEY": "k", "OPENAI_API_KEY": "k", "OPENAI_BASE_URL": tc.base}.get)
		if err != nil || m.Version() != tc.want {
			t.Fatalf("%s at %q: got error %v or a version other than %s", tc.ref, tc.base, err, tc.want)
		}
		live, err1 := m.Render(hello())
		rebuilt, err2 := render.Body(tc.want, hello())
		if err := errors.Join(err1, err2); err != nil || string(live) != string(rebuilt) {
			t.Errorf("%s: sent %s, rebuilt %s, error %v", tc.want, live, rebuilt, err)
		}
	}
}

func TestAddressAndCredentials(t *testing.T) {
	for _, tc := range []struct {
		api                         api
		base, key, uri, header, has string
	}{
		{anthropicAPI, "", "k\n", "/v1/messages", "X-Api-Key", "k"},
		{anthropicAPI, "/", "k", "/v1/messages", "Anthropic-Version", "2023-06-01"},
		{anthropicAPI, "/v1", "k", "/v1/messages", "Authorization", ""},
		{anthropicAPI, "/gateway/v1/", "k", "/gateway/v1/messages", "X-Api-Key", "k"},
		{chatAPI, "/v1", "k", "/v1/chat/completions", "Authorization", "Bearer k"},
		{chatAPI, "/v1/", "", "/v1/chat/completions", "Authorization", ""},
		{responsesAPI, "/v1/?api-version=2", "k", "/v1/responses?api-version=2", "Authorization", "Bearer k"},
	} {
		base := listen(t, func(w http.ResponseWriter, r *http.Request) {
			if r.RequestURI != tc.uri || r.Header.Get(tc.header) != tc.has {
				t.Errorf("%s at %q: got %s with %v", tc.api.provider, tc.base, r.RequestURI, r.Header)
			}
			respond(http.StatusOK, tc.api.body(sample()))(w, r)
		})
		got, err := ask(t, tc.api.at(t, base+tc.base, tc.key))
		wantReply(t, got, err, sample())
	}
}

func TestWhichPartsOfHeadersAreSecret(t *testing.T) {
	headers := map[string]string{"Cookie": "session=${TOKEN}; theme=dark", "X-Cost-Code": "engineering", "X-Author": "somebody", "Authorization": "Basic literal"}
	registry, err := provider.NewRegistry(map[string]model.Provider{"p": {BaseURL: "http://localhost/v1", Headers: headers}}, func(name string) string {
		return map[string]string{"TOKEN": "substituted"}[name]
	})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"literal", "substituted", "theme=dark"}, slices.Sorted(maps.Values(registry.Secrets()))); diff != "" {
		t.Error(diff)
	}
}
