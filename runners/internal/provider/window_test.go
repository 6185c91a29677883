package provider_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/model"
)

// llamaCpp names itself, and tells its window at /props, as llama-server does.
func llamaCpp(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Server", "llama.cpp")
		if r.URL.Path == "/props" {
			_, _ = io.WriteString(w, `{"default_generation_settings":{"n_ctx":2048}}`)
			return
		}
		_, _ = io.WriteString(w, body)
	}
}

func TestTheWindowOfLlamaCppIsLearned(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		want := ended(tokens(100, 20), text("hi"))
		got, err := ask(t, a.serve(t, llamaCpp(a.body(want))))
		want.Window = 2048
		wantReply(t, got, err, want)
	})
}

// The Responses API of llama-server reports every reply as completed.
func TestACompletedResponseThatReachedALimitIsCutOff(t *testing.T) {
	for _, tc := range []struct {
		usage     events.Usage
		maxTokens int
		want      events.Stop
	}{
		{tokens(100, 49), 50, events.StopEnd},
		{tokens(100, 50), 50, events.StopLength},
		{tokens(2000, 48), 0, events.StopLength},
	} {
		req := hello()
		req.MaxTokens = tc.maxTokens
		server := responsesAPI.serve(t, llamaCpp(responsesAPI.body(ended(tc.usage, text("hi")))))
		if got, err := server.Generate(t.Context(), req, func(model.Delta) {}); err != nil || got.Stop != tc.want {
			t.Errorf("%+v: got %q, error %v", tc, got.Stop, err)
		}
	}
}
