package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/net/http/httpguts"

	"github.com/spool-runtime/spool/events"
	rules "github.com/spool-runtime/spool/guard/web"
)

const (
	// maxQuery is in characters.
	maxQuery = 400
	maxHits  = 10
	braveURL = "https://api.search.brave.com"
)

// findings is the answer of either backend.
type findings struct {
	// SearXNG:
	Results      []hit      `json:"results"`
	Unresponsive [][]string `json:"unresponsive_engines"` // pairs of an engine and its fault
	// Brave, which leaves Web out when nothing was found:
	Type string `json:"type"`
	Web  struct {
		Results []hit `json:"results"`
	} `json:"web"`
}

// from tells an answer with no hits from the JSON of some other service.
func (f findings) from(backend events.SearchBackend) bool {
	if backend == events.Brave {
		return f.Type == "search" || f.Web.Results != nil
	}
	return f.Results != nil
}

type hit struct {
	Title       string `json:"title"`
	URL         string `json:"url"`
	Content     string `json:"content"`     // SearXNG
	Description string `json:"description"` // Brave
}

func (c *Client) search(ctx context.Context, s Session, query string) (string, error) {
	backend := s.Settings.Search
	if backend.Backend == "" {
		return "", errors.New("there is no search backend: the user can name one in web.search")
	}
	query = strings.TrimSpace(query)
	if query == "" || utf8.RuneCountInString(query) > maxQuery {
		return "", fmt.Errorf("the query must have 1 to %d characters", maxQuery)
	}
	var key string
	if backend.KeyEnv != "" {
		if s.Getenv != nil {
			key = strings.TrimSpace(s.Getenv(backend.KeyEnv))
		}
		if key == "" || !httpguts.ValidHeaderFieldValue(key) {
			return "", errors.New("the variable that web.search.key_env names does not hold a key: the user must set it for the runner")
		}
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	found, err := c.ask(ctx, backend, key, query)
	if err != nil {
		return "", fmt.Errorf("the search with %s failed: %s", backend.Backend, hide(key, c.late(ctx, err).Error()))
	}
	return found.list(key)
}

// hide keeps a backend from repeating its key to the model.
func hide(key, text string) string {
	if key == "" {
		return text
	}
	return strings.ReplaceAll(text, key, "[key]")
}

func (c *Client) ask(ctx context.Context, backend events.Search, key, query string) (found findings, err error) {
	u, header, err := searchRequest(backend, key, query)
	if err != nil {
		return found, err
	}
	site, err := rules.SiteOf(u)
	if err != nil {
		return found, fmt.Errorf("web.search.url is not valid: %w", err)
	}
	addrs, err := c.dialer.Lookup(ctx, site.Host, site.Port, backend.URL != "") // the user named it, so it may be private
	if err != nil {
		return found, err
	}
	resp, err := c.get(ctx, u, addrs, header)
	if err != nil {
		return found, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return found, fmt.Errorf("it answered %s%s", status(resp), advice(backend.Backend, resp.StatusCode))
	}
	body, err := readBody(resp)
	if err == nil && (json.Unmarshal(body, &found) != nil || !found.from(backend.Backend)) {
		err = errors.New("its answer is not that backend's JSON: the user must check web.search.url")
	}
	return found, err
}

func searchRequest(backend events.Search, key, query string) (*url.URL, http.Header, error) {
	u, err := url.Parse(cmp.Or(backend.URL, braveURL))
	if err != nil { // it would repeat the URL, and any password in it
		return nil, nil, errors.New("web.search.url is not a valid URL")
	}
	values, header := u.Query(), http.Header{"Accept": {"application/json"}}
	if password, ok := u.User.Password(); ok {
		(&http.Request{Header: header}).SetBasicAuth(u.User.Username(), password)
	}
	values.Set("q", query)
	endpoint := "/search"
	if backend.Backend == events.Brave {
		endpoint = "/res/v1/web/search"
		values.Set("count", fmt.Sprint(maxHits))
		values.Set("text_decorations", "false")
		header.Set("X-Subscription-Token", key)
	} else {
		values.Set("format", "json")
		if key != "" { // for a proxy in front of it, as SearXNG has no keys
			header.Set("Authorization", "Bearer "+key)
		}
	}
	// The user may have given the base, the whole endpoint, or Brave's /res/v1.
	u.Path = strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(u.Path, "/"), endpoint), "/res/v1") + endpoint
	u.RawQuery = values.Encode()
	return u, header, nil
}

func advice(backend events.SearchBackend, code int) string {
	switch {
	case code/100 == 3:
		return ", and a search follows no redirect: the user must set web.search.url to the final address"
	case code == http.StatusTooManyRequests:
		return ": wait before you search again"
	case code == http.StatusForbidden && backend == events.SearXNG:
		return ": the user must list json under search.formats in the instance's settings.yml"
	case code == http.StatusUnauthorized, code == http.StatusForbidden, code == http.StatusUnprocessableEntity:
		return ": the key or the query was refused"
	}
	return ""
}

func (f findings) list(key string) (string, error) {
	line := func(text string) string { return oneLine(hide(key, html.UnescapeString(text))) }
	var items []string
	for _, h := range append(f.Results, f.Web.Results...) {
		u, err := url.Parse(h.URL)
		if err != nil || u.Host == "" || len(h.URL) > maxURL {
			continue
		}
		item := fmt.Sprintf("%d. %s\n   %s\n   %s", len(items)+1, line(h.Title), hide(key, h.URL), line(cmp.Or(h.Content, h.Description)))
		items = append(items, strings.TrimSpace(item))
		if len(items) == maxHits {
			break
		}
	}
	switch {
	case len(items) > 0:
		return strings.Join(items, "\n\n"), nil
	case len(f.Unresponsive) > 0:
		return "", fmt.Errorf("nothing was found, but some engines did not answer: %s", line(fmt.Sprint(f.Unresponsive)))
	}
	return "Nothing was found.", nil
}
