package provider_test

import (
	"errors"
	"flag"
	"io"
	"net/http"
	"os"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/model"
)

func TestMain(m *testing.M) {
	// Runs repeat unless the command line gives another seed.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestSendsTheBodyExactly(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		req := hello()
		req.Body = []byte("{ \"as\" : \"rendered\" }\n")
		m := a.serve(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if string(body) != string(req.Body) || r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/json" {
				t.Errorf("got %s %q with %v", r.Method, body, r.Header)
			}
			respond(http.StatusOK, a.body(sample()))(w, r)
		})
		got, err := m.Generate(t.Context(), req, func(model.Delta) {})
		wantReply(t, got, err, sample())
	})
}

func TestFraming(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		body := a.body(sample())
		for name, variant := range map[string]string{
			"CRLF":            strings.ReplaceAll(body, "\n", "\r\n"),
			"byte order mark": "\uFEFF" + body,
			"no space":        strings.ReplaceAll(body, "data: ", "data:"),
			"no last newline": strings.TrimRight(body, "\n"),
			"unknown event":   stream(`{"type":"novelty"}`) + body,
			"ping as text":    "event: ping\ndata: ping\n\n" + body,
		} {
			t.Run(name, func(t *testing.T) {
				got, err := a.answer(t, variant)
				wantReply(t, got, err, sample())
			})
		}
	})
}

func TestServerThatDoesNotStream(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		want := ended(sample().Usage, text("hi"), call("a", "shell", `{"n":1}`), call("", "shell", `{"n":2}`))
		body := marshal(a.document(want))
		got, err := a.answer(t, body)
		wantReply(t, got, err, want)

		got, err = a.answer(t, body[:len(body)-1])
		wantFailure(t, got, err, events.CodeBrokenStream, true)
	})
}

func TestRepeatedIDIsLeftForTheLoop(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		got, err := a.answer(t, a.body(ended(tokens(1, 1), call("a", "x", "{}"), call("a", "y", "{}"))))
		wantReply(t, got, err, ended(tokens(1, 1), call("a", "x", "{}"), call("", "y", "{}")))
	})
}

func TestRenamedToolIsCalledByItsOwnName(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		const own, sent = "files.read", "files_read_"
		req := hello()
		req.Tools = []events.ToolSpec{{Name: own}}
		m := a.serve(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			_, rest, _ := strings.Cut(string(body), sent)
			hash, _, _ := strings.Cut(rest, `"`)
			respond(http.StatusOK, a.body(ended(tokens(1, 1), call("a", sent+hash, "{}"))))(w, r)
		})
		got, err := m.Generate(t.Context(), req, func(model.Delta) {})
		wantReply(t, got, err, ended(tokens(1, 1), call("a", own, "{}")))
	})
}

// The server sends each ping only once the one before has been reported.
func TestPingsCountAsLife(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		alive := make(chan struct{}, 1024)
		m := a.serve(t, func(w http.ResponseWriter, r *http.Request) {
			for range 5 {
				_, _ = io.WriteString(w, ": ping\n")
				w.(http.Flusher).Flush()
				select {
				case <-alive:
				case <-r.Context().Done():
				}
			}
			_, _ = io.WriteString(w, a.body(sample()))
		})
		got, err := m.Generate(t.Context(), hello(), func(d model.Delta) {
			if d == (model.Delta{}) {
				alive <- struct{}{}
			}
		})
		wantReply(t, got, err, sample())
	})
}

func TestReplyDoesNotWaitForTheServerToHangUp(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		got, err := ask(t, a.serve(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			_, _ = io.WriteString(w, a.body(sample()))
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}))
		wantReply(t, got, err, sample())
	})
}

func TestConnectionIsUsedAgain(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		peers := make(chan string, 2)
		base := listen(t, func(w http.ResponseWriter, r *http.Request) {
			peers <- r.RemoteAddr
			respond(http.StatusOK, a.body(sample()))(w, r)
		})
		for range cap(peers) {
			got, err := ask(t, a.at(t, base, testKey))
			wantReply(t, got, err, sample())
		}
		if first, second := <-peers, <-peers; first != second {
			t.Errorf("two clients came from %s and %s", first, second)
		}
	})
}

func TestLong_ReplyOverTheLimit(t *testing.T) {
	piece := strings.Repeat("x", 1<<20)
	for name, event := range map[string]string{
		"bytes":  stream(`{"type":"content_block_start","content_block":{"type":"text","text":"` + piece + `"}}`),
		"blocks": strings.Repeat(stream(`{"type":"content_block_start","content_block":{"type":"text"}}`), 1000),
	} {
		t.Run(name, func(t *testing.T) {
			got, err := anthropicAPI.answer(t, strings.Repeat(event, events.MaxTextSize/len(piece)+1))
			wantFailure(t, got, err, events.CodeModel, false, "16 MiB")
		})
	}
}

// A cut may leave a whole reply, when all that is lost is framing or Chat's
// usage. Anything else must be a retryable failure.
func TestLong_CutStreamIsNeverAPartialReply(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		ctx := t.Context()
		var handler atomic.Pointer[http.HandlerFunc]
		m := a.serve(t, func(w http.ResponseWriter, r *http.Request) { (*handler.Load())(w, r) })
		check := func(t rapid.TB, want model.Reply, cut int, abort bool) {
			h := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				_, _ = io.WriteString(w, a.body(want)[:cut])
				if abort {
					w.(http.Flusher).Flush()
					panic(http.ErrAbortHandler)
				}
			})
			handler.Store(&h)
			got, err := m.Generate(ctx, hello(), func(model.Delta) {})
			failure, failed := errors.AsType[*model.Error](err)
			switch {
			case failed && failure.Retryable && failure.Code == events.CodeBrokenStream && got.Blocks == nil:
			case err == nil && reflect.DeepEqual(got.Blocks, want.Blocks) && got.Stop == want.Stop:
			default:
				t.Fatalf("cut at %d: got %+v and error %v", cut, got, err)
			}
		}

		small := model.Reply{Blocks: events.Blocks{text("é"), call("a", "x", `{"n":1}`)}, Stop: events.StopLength}
		for cut := range len(a.body(small)) {
			check(t, small, cut, false)
		}

		rapid.Check(t, func(t *rapid.T) {
			want := ended(tokens(3, 4), text(rapid.StringN(1, 20, -1).Draw(t, "text")))
			for i, s := range rapid.SliceOfN(rapid.String(), 0, 3).Draw(t, "arguments") {
				want.Blocks = append(want.Blocks, call(string(rune('a'+i)), "x", events.JSON(marshal(obj{"s": s}))))
			}
			size := len(a.body(want))
			check(t, want, size-rapid.IntRange(1, size).Draw(t, "bytes lost"), rapid.Bool().Draw(t, "abort"))
		})
	})
}
