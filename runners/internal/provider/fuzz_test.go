package provider_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spool-runtime/spool/bench/mutate"
	"github.com/spool-runtime/spool/runners/model"
)

// Whatever a server sends is a reply that can be sent back as JSON, or else one short line of error.
func FuzzStream(f *testing.F) {
	apis := []api{anthropicAPI, chatAPI, responsesAPI}
	for i, a := range apis {
		bodies := []string{a.body(sample()), marshal(a.document(sample())), stream(`{"error":{"message":"` + testKey + `"}}`)}
		for _, body := range mutate.Corpus(bodies, 300) {
			f.Add(uint8(i), body)
		}
	}
	var sent atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, sent.Load().(string)) }))
	defer server.Close()
	f.Fuzz(func(t *testing.T, which uint8, body string) {
		sent.Store(body)
		a := apis[int(which)%len(apis)]
		m := a.at(t, server.URL, testKey)
		reply, err := ask(t, m)
		if failure, ok := errors.AsType[*model.Error](err); ok {
			wantFailure(t, reply, err, failure.Code, failure.Retryable)
			if failure.Code == "" || strings.Contains(failure.Message, testKey) {
				t.Fatalf("it failed with %+v", failure)
			}
			return
		} else if err != nil {
			t.Fatalf("it failed with a %T: %v", err, err)
		}
		if next := after(t, m, a.ref(), a.ref(), reply); !json.Valid([]byte(next)) {
			t.Fatalf("the next request is %s", next)
		}
	})
}
