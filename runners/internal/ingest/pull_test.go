package ingest

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/internal/web"
	"github.com/spool-runtime/spool/sandbox/dial"
)

// rig is a job whose every connection, whatever its address, ends at a server on loopback.
type rig struct {
	Job
	env    map[string]string
	stored strings.Builder

	mu       sync.Mutex
	requests []string
}

func newRig(t *testing.T, handler http.HandlerFunc) *rig {
	t.Parallel()
	r := &rig{env: map[string]string{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.mu.Lock()
		r.requests = append(r.requests, strings.Join(strings.Fields(fmt.Sprintln(req.Method, req.Host+req.URL.Path, string(must(io.ReadAll(req.Body))),
			req.Header.Get("Authorization"), req.Header.Get("X-Key"), req.Header.Get("If-None-Match"))), " "))
		r.mu.Unlock()
		handler(w, req)
	}))
	t.Cleanup(server.Close)
	r.Job = Job{
		Manifest: must(Parse("m.yaml", strings.Replace(sample, "https://example.com/a.json", "http://example.com/", 1))), Timeout: time.Minute,
		Getenv: func(name string) string { return r.env[name] },
		Put: func(_ context.Context, blob []byte) (events.Hash, error) {
			r.stored.Write(blob)
			return events.Sum(blob), nil
		},
		Client: web.New(dial.Dialer{
			Resolve: func(_ context.Context, host string) ([]netip.Addr, error) {
				if host == "inside.test" {
					return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
				}
				return []netip.Addr{netip.MustParseAddr("203.0.113.1")}, nil
			},
			Dial: func(context.Context, netip.AddrPort) (net.Conn, error) {
				return net.Dial("tcp", server.Listener.Addr().String())
			},
		}),
	}
	return r
}

// expect pulls, and checks the outcome or the failure's code, and the requests that the server had.
func (r *rig) expect(t *testing.T, want, requests string) events.SourcePulled {
	t.Helper()
	end := must(r.Pull(t.Context()))
	got := string(end.Outcome)
	if end.Error != nil {
		got = string(end.Error.Code)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if made := strings.Join(r.requests, "; "); got != want || requests != "*" && made != requests {
		t.Errorf("got %s (%v) after %q, want %s after %q", got, end.Error, made, want, requests)
	}
	r.requests = nil
	return end
}

func feed(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("ETag", `"1"`)
	fmt.Fprint(w, `{"items":[1]}`)
}

func TestOnlyTheDeclaredSignalCounts(t *testing.T) {
	r := newRig(t, feed)
	r.Signal = r.expect(t, "changed", "GET example.com/").Signal
	r.expect(t, "unchanged", `GET example.com/ "1"`)
	r.Manifest.Fetch.Method, r.Manifest.Fetch.Body = "POST", "{}"
	r.expect(t, "unchanged", "POST example.com/ {}")
	r.Manifest.Detection = events.DetectLastModified
	if end := r.expect(t, "no_change_signal", "*"); !strings.Contains(end.Error.Error(), "Last-Modified") || r.stored.String() != "1\n" {
		t.Errorf("got %v, and stored %q", end.Error, r.stored.String())
	}
}

func TestTheSignalsLimit(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("ETag", req.URL.RawQuery)
		fmt.Fprint(w, `{"items":[]}`)
	})
	r.Manifest.Fetch.URL += events.Text("?" + strings.Repeat("a", maxSignal))
	r.expect(t, "changed", "*")
	r.Manifest.Fetch.URL += "a"
	r.expect(t, "no_change_signal", "*")
}

func TestCredentials(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
		token := strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")
		w.Header().Set("ETag", token+".")
		fmt.Fprintf(w, `{"items":["%s","%s"]}`, token, strings.ReplaceAll(token, "/", `\/`))
	})
	r.Manifest.Fetch.Credential, r.env["feed"] = "feed", "just-a-variable"
	if end := r.expect(t, "auth", ""); !strings.Contains(end.Error.Error(), "SPOOL_CREDENTIAL_FEED") {
		t.Error(end.Error)
	}
	r.Settings.Secrets = []string{"feed"}
	r.expect(t, "changed", "GET example.com/ Bearer just-a-variable")
	r.env["SPOOL_CREDENTIAL_FEED"] = "secret/value\n"
	end := r.expect(t, "changed", "GET example.com/ Bearer secret/value")
	if end.Signal != "[REDACTED:feed]." || r.stored.String() != strings.Repeat("\"[REDACTED:feed]\"\n", 4) {
		t.Errorf("recorded %s and %s", end.Signal, r.stored.String())
	}
	r.env["SPOOL_CREDENTIAL_FEED"] = "Basic YW5uOmI="
	r.expect(t, "changed", "GET example.com/ Basic YW5uOmI=")
	r.Manifest.Fetch.CredentialHeader, r.env["SPOOL_CREDENTIAL_FEED"] = "X-Key", "k"
	r.expect(t, "changed", "GET example.com/ k")
}

func TestRedirects(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
		to := map[string]string{
			"/a": "/b", "/b": "http://other.test/c", "/c": "http://example.com/", "/port": "http://example.com:81/",
			"/in": "http://inside.test/", "/file": "file:///feed",
		}[req.URL.Path]
		if n, _ := strconv.Atoi(req.URL.Path[1:]); n > 0 {
			to = fmt.Sprint("/", n-1)
		}
		switch to {
		case "":
			feed(w, req)
		case "/b":
			http.Redirect(w, req, to, http.StatusTemporaryRedirect)
		default:
			http.Redirect(w, req, to, http.StatusFound)
		}
	})
	from := func(path, want, requests string) {
		t.Helper()
		r.Manifest.Fetch.URL = events.Text("http://example.com" + path)
		r.expect(t, want, requests)
	}
	from("/10", "changed", "*")
	from("/11", "address_refused", "*")
	from("/file", "address_refused", "GET example.com/file")
	from("/in", "address_refused", "GET example.com/in")
	r.Settings.Web.AllowPrivate = []string{"inside.test"}
	from("/in", "changed", "GET example.com/in; GET inside.test/")
	r.Manifest.Fetch.Credential, r.env["SPOOL_CREDENTIAL_K"] = "K", "k"
	from("/port", "changed", "GET example.com/port Bearer k; GET example.com:81/")
	r.Manifest.Fetch.Method, r.Manifest.Fetch.Body = "POST", "q"
	from("/a", "changed", "POST example.com/a q Bearer k; POST example.com/b q Bearer k; GET other.test/c; GET example.com/")
}

func TestAResponseThatStallsTimesOut(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
		feed(w, req)
		w.(http.Flusher).Flush()
		<-req.Context().Done()
	})
	r.Timeout = 50 * time.Millisecond
	r.expect(t, "pull_timeout", "*")
	stopped, stop := context.WithCancel(t.Context())
	stop()
	if _, err := r.Pull(stopped); err == nil {
		t.Error("a runner that stops blames the source")
	}
}

func TestGzip(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Etag"], w.Header()["Content-Encoding"] = []string{"1"}, []string{"gzip"}
		zipped := gzip.NewWriter(w)
		defer zipped.Close()
		fmt.Fprint(zipped, `{"items":[7]}`)
	})
	r.expect(t, "changed", "*")
	if r.stored.String() != "7\n" {
		t.Errorf("stored %q", r.stored.String())
	}
}

// endless is a body that goes on for ever, as one that is decompressed may.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestTheBodysLimit(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		declared int64
		body     io.Reader
		fits     bool
	}{{maxBody, io.LimitReader(endless{}, maxBody), true}, {maxBody + 1, nil, false}, {maxBody, endless{}, false}} {
		if _, failure := readBody(&http.Response{ContentLength: test.declared, Body: io.NopCloser(test.body)}); (failure == nil) != test.fits {
			t.Errorf("%d bytes declared: %v", test.declared, failure)
		}
	}
}
