package web

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
)

const key = "key-0123456789"

func (n *internet) use(backend events.SearchBackend, address, keyEnv string) {
	n.Settings.Search = events.Search{Backend: backend, URL: address, KeyEnv: keyEnv}
	n.Getenv = func(name string) string { return map[string]string{"KEY": key + "\n", "BROKEN": "a\nb"}[name] }
}

func TestSearXNG(t *testing.T) {
	var credentials []string
	var n *internet
	n = newInternet(t, func(w http.ResponseWriter, r *http.Request) {
		n.note(&credentials, r.Header.Get("Authorization"))
		_, _ = io.WriteString(w, `{"query": "a", "unresponsive_engines": [["slow", "timeout"]], "results": [
			{"title": "One &amp;\n two", "url": "https://a.example/1", "content": "The  first.", "score": 1.5},
			{"title": "No address", "url": "nowhere"},
			{"title": "Three", "url": "https://a.example/3", "content": null}]}`)
	})
	for _, address := range []string{"http://127.0.0.1:8888/x", "http://127.0.0.1:8888/x/", "http://127.0.0.1:8888/x/search"} {
		n.use(events.SearXNG, address, "")
		equal(t, n.find(" a&b é "), "1. One & two\n   https://a.example/1\n   The first.\n\n2. Three\n   https://a.example/3")
		n.saw(&n.requests, "127.0.0.1:8888/x/search?format=json&q=a%26b+%C3%A9")
		n.saw(&credentials, "")
	}
	n.use(events.SearXNG, "http://me:pw@search.example?language=de", "")
	n.find("a")
	n.saw(&n.requests, "search.example/search?format=json&language=de&q=a")
	n.use(events.SearXNG, "http://search.example", "KEY")
	n.find("a")
	n.saw(&credentials, "Basic bWU6cHc= Bearer "+key)
}

func TestBrave(t *testing.T) {
	n := newInternet(t, func(w http.ResponseWriter, r *http.Request) {
		hit := fmt.Sprintf(`{"title": "It&#x27;s", "url": "https://a.example/", "description": "sent %s %s"}`, r.Header.Get("X-Subscription-Token"), strings.Repeat("a", 600))
		_, _ = fmt.Fprintf(w, `{"type": "search", "query": {"original": "a"}, "web": {"results": [%s%s]}}`, strings.Repeat(hit+",", 11), hit)
	})
	for _, address := range []string{"http://brave.example", "http://brave.example/res/v1/", "http://brave.example/res/v1/web/search"} {
		n.use(events.Brave, address, "KEY")
		items := strings.Split(n.find("a"), "\n\n")
		equal(t, items[len(items)-1], "10. It's\n   https://a.example/\n   sent [key] "+strings.Repeat("a", 489)+"…")
		n.saw(&n.requests, "brave.example/res/v1/web/search?count=10&q=a&text_decorations=false")
	}
	n.use(events.Brave, "", "KEY")
	n.answer = func(string, int) string { return "127.0.0.1" }
	contains(t, n.find("a"), "api.search.brave.com is private")
}

func TestSearchesThatFindNothingOrFail(t *testing.T) {
	n := newInternet(t, func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query().Get("q")
		if code, err := strconv.Atoi(query); err == nil {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(code)
		}
		_, _ = io.WriteString(w, query)
	})
	for _, c := range []struct {
		backend             events.SearchBackend
		keyEnv, query, want string
	}{
		{events.SearXNG, "", `{"results": []}`, "Nothing was found."},
		{events.Brave, "KEY", `{"type": "search"}`, "Nothing was found."},
		{events.SearXNG, "", `{"results": [], "unresponsive_engines": [["slow", "timeout"]]}`, "Error: nothing was found, but some engines did not answer: [[slow timeout]]"},
		{events.SearXNG, "", "<html>", "not that backend's JSON"},
		{events.SearXNG, "", `{"error": "unknown path"}`, "not that backend's JSON"},
		{events.Brave, "KEY", `{"results": []}`, "not that backend's JSON"},
		{events.SearXNG, "", "403", "search.formats"},
		{events.Brave, "KEY", "422", "the key or the query was refused"},
		{events.Brave, "KEY", "429", "wait before"},
		{events.Brave, "KEY", "302", "follows no redirect"},
		{events.Brave, "KEY", "500", "the search with brave failed: it answered 500 Internal Server Error"},
		{events.Brave, "UNSET", "a", "does not hold a key"},
		{events.Brave, "BROKEN", "a", "does not hold a key"},
		{events.Brave, "KEY", " ", "1 to 400 characters"},
		{events.Brave, "KEY", strings.Repeat("é", 401), "1 to 400 characters"},
		{"", "", "a", "no search backend"},
	} {
		n.use(c.backend, "http://search.example", c.keyEnv)
		contains(t, n.find(c.query), c.want)
	}
}
