package ingest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/spool-runtime/spool/events"
	rules "github.com/spool-runtime/spool/guard/web"
	"github.com/spool-runtime/spool/sandbox/dial"
)

const (
	maxRedirects = 10
	// credentialPrefix marks the variables that are meant for sources, so that a manifest cannot name just any.
	credentialPrefix = "SPOOL_CREDENTIAL_"
)

// credential returns the value of the manifest's credential, if it names one.
func (j Job) credential() (string, *events.Failure) {
	name := j.Manifest.Fetch.Credential
	if name == "" {
		return "", nil
	}
	variable := credentialPrefix + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
	value := cmp.Or(j.Getenv(variable), j.Getenv(credentialPrefix+name))
	if value == "" && slices.Contains(j.Settings.Secrets, name) {
		value = j.Getenv(name)
	}
	value = strings.TrimSpace(value)
	switch {
	case value == "":
		return "", events.Failuref(events.CodeAuth, "the runner has no credential %s: set %s in its environment", name, variable)
	case strings.ContainsFunc(value, unicode.IsControl):
		return "", events.Failuref(events.CodeAuth, "credential %s has a line break or a control character: correct it", name)
	default:
		return value, nil
	}
}

// request follows redirects, and returns the first response that is not one. Each hop passes the web guard.
func (j Job) request(ctx context.Context, secret string) (*http.Response, *events.Failure) {
	fetch := j.Manifest.Fetch
	for range 1 + maxRedirects {
		req, err := j.build(ctx, fetch, secret)
		if err != nil {
			return nil, events.Failuref(events.CodeInvalidRequest, "the request cannot be made (%v): check the manifest's fetch", err)
		}
		resp, err := j.Client.Do(req, j.Settings.Web.AllowPrivate)
		if errors.Is(err, dial.ErrPrivate) {
			return nil, events.Failuref(events.CodeAddressRefused, "%v, and running `spool source pull`", err)
		} else if err != nil {
			return nil, events.Failuref(events.CodeUnreachable, "%.200s did not answer (%.500s): check fetch.url and the network", req.URL.Host, err.Error())
		}
		switch resp.StatusCode {
		case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther:
			fetch.Method, fetch.Body = http.MethodGet, ""
		case http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		default:
			return resp, nil
		}
		resp.Body.Close()
		next, err := resp.Location()
		if err == nil {
			_, err = rules.SiteOf(next)
		}
		switch {
		case err != nil || next.User != nil:
			return nil, events.Failuref(events.CodeAddressRefused, "the server redirects to no valid http or https URL: check fetch.url")
		case req.URL.Scheme == "https" && next.Scheme != "https":
			return nil, events.Failuref(events.CodeAddressRefused, "the server redirects from https to http: check fetch.url")
		case !sameSite(req.URL, next):
			secret = "" // for good, since the other host chooses where the next hop leads
		}
		fetch.URL = events.Text(next.String())
	}
	return nil, events.Failuref(events.CodeAddressRefused, "the server redirects more than %d times: check fetch.url", maxRedirects)
}

// sameSite allows for the step from http to https on their usual ports.
func sameSite(from, to *url.URL) bool {
	a, _ := rules.SiteOf(from) // both have been checked
	b, _ := rules.SiteOf(to)
	return a == b || a.Host == b.Host && a.Port == 80 && b.Port == 443 && to.Scheme == "https"
}

func (j Job) build(ctx context.Context, fetch events.Fetch, secret string) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, fetch.Method, string(fetch.URL), strings.NewReader(string(fetch.Body)))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json, */*;q=0.8")
	if json.Valid([]byte(fetch.Body)) {
		req.Header.Set("Content-Type", "application/json")
	}
	for _, h := range fetch.Headers {
		req.Header.Set(h.Name, string(h.Value))
	}
	// On a POST a condition would ask the server not to act, and not for a 304.
	if _, condition := signalHeaders(j.Manifest.Detection); condition != "" && j.Signal != "" && req.Method == http.MethodGet {
		req.Header.Set(condition, string(j.Signal))
	}
	if name := cmp.Or(fetch.CredentialHeader, "Authorization"); secret != "" {
		if strings.EqualFold(name, "Authorization") && !strings.Contains(secret, " ") {
			secret = "Bearer " + secret
		}
		req.Header.Set(name, secret)
	}
	return req, nil
}
