package provider_test

import (
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/model"
)

func TestErrorResponses(t *testing.T) {
	const page = "<html><head><style>p{}</style></head>\n<body><h1>Bad &amp; gateway</h1></body></html>"
	eachAPI(t, func(t *testing.T, a api) {
		for _, tc := range []struct {
			name      string
			status    int
			body      string
			code      events.Code
			retryable bool
			words     string
		}{
			{"wrong key", 401, `{"error":{"type":"invalid_request_error","message":"No."}}`, events.CodeAuth, false, "_API_KEY"},
			{"wrong key as 400", 400, `[{"error":{"code":400,"message":"API key not valid."}}]`, events.CodeAuth, false, "API key not valid"},
			{"no quota", 429, `{"error":{"code":"insufficient_quota","message":"Pay up"}}`, events.CodeQuota, false, "Pay up"},
			{"no credit", 400, `{"error":{"message":"Your credit balance is too low"}}`, events.CodeQuota, false, "too low"},
			{"spending cap", 429, `{"error":{"type":"rate_limit_error","message":"Stop","details":{"error_code":"enforced_spend_limit_reached"}}}`, events.CodeQuota, false, "Stop"},
			{"contract's cap", 429, `{"error":{"type":"contract_spend_limit_reached","message":"Stop"}}`, events.CodeQuota, false, "Stop"},
			{"over a minute's tokens", 429, `{"error":{"message":"Request too large for m on tokens per min (TPM): Limit 30000, Requested 40000"}}`, events.CodeRateLimit, false, "--context-window"},
			{"tools on the wrong API", 400, `{"error":{"message":"Function tools are not supported. Please use /v1/responses instead."}}`, events.CodeInvalidRequest, false, "api: responses"},
			{"quota per minute", 429, `{"error":{"status":"RESOURCE_EXHAUSTED","message":"You exceeded your current quota"}}`, events.CodeRateLimit, true, "quota"},
			{"too many tokens", 429, `{"message":"Too many tokens"}`, events.CodeRateLimit, true, "Too many tokens"},
			{"text", 400, `{"error":"no tools here"}`, events.CodeInvalidRequest, false, "400 Bad Request: no tools here"},
			{"validation", 422, `{"detail":[{"msg":"field required"}]}`, events.CodeInvalidRequest, false, "field required"},
			{"no such model", 404, "404 page not found\n", events.CodeInvalidRequest, false, "_BASE_URL"},
			{"overloaded", 529, `{"error":{"type":"overloaded_error","message":"Overloaded"}}`, events.CodeUnavailable, true, "529: Overloaded"},
			{"timeout", 408, "", events.CodeUnavailable, true, "408"},
			{"proxy", 502, page, events.CodeUnavailable, true, ": Bad & gateway"},
			{"long and unprintable", 500, strings.Repeat("é\x1b[2J\xff\n", 5000), events.CodeUnavailable, true, "…"},
			{"wrapped overflow", 400, `{"error":{"message":"Provider returned error","metadata":{"raw":"{\"error\":{\"message\":\"prompt is too long\"}}"}}}`, events.CodeContextOverflow, false, "error: prompt is too long"},
			{"overflow as 500", 500, `{"error":"Input EXCEEDS the model's context"}`, events.CodeContextOverflow, false, "EXCEEDS"},
			{"overflow by code alone", 400, `{"error":{"code":"context_length_exceeded"}}`, events.CodeContextOverflow, false, "context_length_exceeded"},
			{"Go's context", 500, `{"error":"limit exceeded: context deadline exceeded"}`, events.CodeUnavailable, true, "deadline"},
			{"status alone", 413, "", events.CodeInvalidRequest, false, "413"},
			{"200 with text", 200, `{"error":"model is odd"}`, events.CodeModel, false, "model is odd"},
			{"200 with an array", 200, `[{"error":{"code":503,"message":"Busy"}}]`, events.CodeUnavailable, true, "Busy"},
			{"200 with a page", 200, page, events.CodeBrokenStream, true, "Bad & gateway"},
			{"200 with plain text", 200, "Ollama is running", events.CodeBrokenStream, true, "Ollama is running"},
			{"200 with other JSON", 200, `{"ok":true}`, events.CodeBrokenStream, true, `{"ok":true}`},
			{"200 with nothing", 200, "", events.CodeBrokenStream, true, "stopped"},
		} {
			t.Run(tc.name, func(t *testing.T) {
				got, err := ask(t, a.serve(t, respond(tc.status, tc.body)))
				if failure := wantFailure(t, got, err, tc.code, tc.retryable, tc.words); failure.Status != tc.status {
					t.Errorf("status %d", failure.Status)
				}
			})
		}
	})
}

func TestErrorsInsideAStream(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		all := a.stream(sample())
		for _, tc := range []struct {
			name, event string
			code        events.Code
			retryable   bool
		}{
			{"named event", typed("error", obj{"error": obj{"type": "overloaded_error", "message": "their words"}}), events.CodeUnavailable, true},
			{"flat event", typed("error", obj{"code": "rate_limit_exceeded", "message": "their words"}), events.CodeRateLimit, true},
			{"status as code", stream(`{"error":{"code":402,"message":"their words"}}`), events.CodeQuota, false},
			{"text", stream(`{"error":"their words"}`), events.CodeModel, false},
			{"array", stream(`[{"error":{"code":429,"message":"their words"}}]`), events.CodeRateLimit, true},
			{"error field", `error: {"type":"exceed_context_size_error","message":"their words"}` + "\n\n", events.CodeContextOverflow, false},
			{"bare JSON", "[{\n  \"error\": {\n    \"code\": 500,\n    \"message\": \"their words\"\n  }\n}\n]", events.CodeUnavailable, true},
			{"not JSON", stream("their words"), events.CodeBrokenStream, true},
		} {
			t.Run(tc.name, func(t *testing.T) {
				got, err := a.answer(t, strings.Join(all[:len(all)-1], "")+tc.event)
				wantFailure(t, got, err, tc.code, tc.retryable, "their words")
			})
		}
	})
}

func TestOverflowReports(t *testing.T) {
	data, err := os.ReadFile(sharedData(t, "overflow-errors.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	eachAPI(t, func(t *testing.T, a api) {
		for line := range strings.Lines(string(data)) {
			var row struct {
				Status   int
				Body     string
				Overflow bool
			}
			if err := json.Unmarshal([]byte(line), &row); err != nil {
				t.Fatal(err)
			}
			for _, h := range []http.HandlerFunc{respond(row.Status, row.Body), respond(http.StatusOK, "event: error\n"+stream(row.Body))} {
				_, err := ask(t, a.serve(t, h))
				failure, ok := errors.AsType[*model.Error](err)
				if !ok || (failure.Code == events.CodeContextOverflow) != row.Overflow || row.Overflow && failure.Retryable {
					t.Errorf("got %#v for %s", err, line)
				}
			}
		}
	})
}

func TestRetryAfter(t *testing.T) {
	const now = "Mon, 01 Jan 2024 00:00:00 GMT"
	eachAPI(t, func(t *testing.T, a api) {
		for _, tc := range []struct {
			seconds, millis string
			want            time.Duration
		}{
			{"", "", 0},
			{"7", "", 7 * time.Second},
			{"0.5", "", 500 * time.Millisecond},
			{"7", "250", 250 * time.Millisecond},
			{"Mon, 01 Jan 2024 00:01:30 GMT", "", 90 * time.Second},
			{"Sun, 31 Dec 2023 00:00:00 GMT", "", 0},
			{"-1", "NaN", 0},
			{"1e30", "", 24 * time.Hour},
		} {
			got, err := ask(t, a.serve(t, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Date", now)
				w.Header().Set("Retry-After", tc.seconds)
				w.Header().Set("Retry-After-Ms", tc.millis)
				w.WriteHeader(http.StatusTooManyRequests)
			}))
			if failure := wantFailure(t, got, err, events.CodeRateLimit, true); failure.RetryAfter != tc.want {
				t.Errorf("%+v: got %v", tc, failure.RetryAfter)
			}
		}
	})
}

func TestSecretsStayOutOfErrors(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		for name, h := range map[string]http.HandlerFunc{
			"message":     respond(401, marshal(obj{"error": obj{"message": "bad key " + testKey}})),
			"in a stream": respond(200, stream(marshal(obj{"error": "bad key " + testKey}))),
			"escaped":     respond(500, `{"seen":"`+strings.ReplaceAll(testKey, "/", `\/`)+` `+url.QueryEscape(testKey)+`"}`),
			"at the cut":  respond(500, strings.Repeat("x", 588)+testKey),
			"URL": func(w http.ResponseWriter, r *http.Request) {
				respond(404, "hunter2 "+r.RequestURI+r.Header.Get("Authorization"))(w, r)
			},
		} {
			base := strings.Replace(listen(t, h), "//", "//me:hunter2@", 1) + "?token=swordfish"
			_, err := ask(t, a.at(t, base, testKey))
			wantInOrder(t, err.Error(), "[redacted]")
			for _, secret := range []string{"sk-test", "hunter2", "swordfish", "bWU6aHVudGVyMg"} {
				if strings.Contains(err.Error(), secret) {
					t.Errorf("%s: %v", name, err)
				}
			}
		}
	})
}

func TestDummyKeyLeavesWordsWhole(t *testing.T) {
	got, err := ask(t, chatAPI.at(t, listen(t, respond(400, "key x: prompt exceeds context")), "x"))
	wantFailure(t, got, err, events.CodeContextOverflow, false, "key [redacted]: prompt exceeds context")
}

func TestRedirectIsNotFollowed(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		elsewhere := listen(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
		got, err := ask(t, a.serve(t, http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect).ServeHTTP))
		wantFailure(t, got, err, events.CodeInvalidRequest, false, "redirects", "_BASE_URL")
	})
}

func TestConnectionFailures(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		got, err := ask(t, a.serve(t, func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			panic(http.ErrAbortHandler)
		}))
		wantFailure(t, got, err, events.CodeBrokenStream, true)

		server := httptest.NewUnstartedServer(http.NotFoundHandler())
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.StartTLS()
		m := a.at(t, server.URL, testKey)
		got, err = ask(t, m)
		server.Close()
		wantFailure(t, got, err, events.CodeUnreachable, false, "certificate")

		got, err = ask(t, m)
		wantFailure(t, got, err, events.CodeUnreachable, true, "refused", "_BASE_URL")
	})
}

func TestAWaitInTheBody(t *testing.T) {
	for body, want := range map[string]time.Duration{
		`[{"error":{"code":429,"message":"Slow down","details":[{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"37s"}]}}]`: 37 * time.Second,
		`{"error":{"message":"Rate limit reached. Please try again in 1m2.5s."}}`:                                                            62500 * time.Millisecond,
	} {
		got, err := ask(t, chatAPI.serve(t, respond(http.StatusTooManyRequests, body)))
		if failure := wantFailure(t, got, err, events.CodeRateLimit, true); failure.RetryAfter != want {
			t.Errorf("got %v for %s", failure.RetryAfter, body)
		}
	}
}

func TestTheServerMaySayWhetherToRetry(t *testing.T) {
	for _, tc := range []struct {
		status    int
		header    string
		code      events.Code
		retryable bool
	}{
		{500, "false", events.CodeUnavailable, false},
		{400, "true", events.CodeInvalidRequest, true},
		{401, "true", events.CodeAuth, false},
	} {
		got, err := ask(t, anthropicAPI.serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Should-Retry", tc.header)
			w.WriteHeader(tc.status)
		}))
		wantFailure(t, got, err, tc.code, tc.retryable)
	}
}
