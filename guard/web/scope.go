package web

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// builtIn lists the documentation that projects publish of themselves. Sites that show
// what anybody uploads are left out, since preapproved pages reach the model undigested.
var builtIn = []string{
	"developer.mozilla.org",
	"doc.rust-lang.org",
	"docs.docker.com",
	"docs.github.com",
	"docs.nats.io",
	"docs.oracle.com",
	"docs.python.org",
	"en.cppreference.com",
	"git-scm.com/docs",
	"go.dev",
	"kubernetes.io/docs",
	"modelcontextprotocol.io",
	"nodejs.org/api",
	"nodejs.org/docs",
	"react.dev",
	"www.postgresql.org/docs",
	"www.typescriptlang.org/docs",
}

// uploads lists, by entry, the paths under which a built-in site does show them.
var uploads = map[string][]string{"go.dev": {"/play", "/_"}}

// scope is an entry of web.preapproved.
type scope struct {
	entry  string
	site   Site   // port 0 stands for the scheme's usual port
	prefix string // unescaped, with no final '/'
}

func parseScope(entry string) (scope, error) {
	if strings.Contains(entry, "://") {
		return scope{}, errors.New("it has a scheme")
	}
	if strings.ContainsAny(entry, "*?# ") {
		return scope{}, errors.New("it has a wildcard, a query, a fragment or a space")
	}
	authority, path, _ := strings.Cut(entry, "/")
	site, err := parseSite(authority)
	if err != nil {
		return scope{}, err
	}
	prefix, err := url.PathUnescape("/" + path)
	if err != nil || ambiguous(path) {
		return scope{}, errors.New("its path has a dot segment, or an escape that no preapproved URL may have")
	}
	return scope{entry, site, strings.TrimRight(prefix, "/")}, nil
}

// CheckScope checks an entry of web.preapproved.
func CheckScope(entry string) error {
	if _, err := parseScope(entry); err != nil {
		return events.Invalidf("web.preapproved entry %.80q is not valid, as %v: write one exact host with an optional path, as in example.com/docs", entry, err)
	}
	return nil
}

// Preapproved returns the entry, built in or among the user's own, that covers u.
func Preapproved(u *url.URL, own []string) (entry string, ok bool) {
	s, ok := widest(u, own)
	return s.entry, ok
}

// widest picks, among the scopes that cover u, the one that leaves redirects the most room.
func widest(u *url.URL, own []string) (best scope, ok bool) {
	site, err := SiteOf(u)
	if err != nil {
		return best, false
	}
	for _, entry := range slices.Concat(own, builtIn) {
		s, err := parseScope(entry)
		if err == nil && s.site.Host == site.Host && s.covers(u, site.Port) && (!ok || len(s.prefix) < len(best.prefix)) {
			best, ok = s, true
		}
	}
	return best, ok
}

// covers reports whether u, which is on the scope's host, lies inside the scope.
func (s scope) covers(u *url.URL, port uint16) bool {
	if port != s.site.Port && (s.site.Port != 0 || port != usualPorts[u.Scheme]) {
		return false
	}
	under := func(prefix string) bool { return strings.HasPrefix(u.Path+"/", prefix+"/") }
	// EscapedPath forgets the escapes of a path that also has characters which need one.
	return u.User == nil && !ambiguous(u.EscapedPath()) && !ambiguous(u.RawPath) && under(s.prefix) && !slices.ContainsFunc(uploads[s.entry], under)
}

// maxEscapes is how many layers of escapes are looked through. A path with more is ambiguous.
const maxEscapes = 4

var (
	// Some servers drop what follows a ';' in a segment, so that "..;x" climbs too.
	climbing = regexp.MustCompile(`(?i)%(2f|5c|2e)|\\|(^|/)\.\.?(/|;|$)`)
	escape   = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)
)

// ambiguous reports whether a server may read an escaped path as lying elsewhere than it seems to.
func ambiguous(path string) bool {
	for range maxEscapes {
		if climbing.MatchString(path) {
			return true
		}
		if !escape.MatchString(path) {
			return false
		}
		path = escape.ReplaceAllStringFunc(path, func(escaped string) string {
			plain, _ := url.PathUnescape(escaped) // the pattern admits only valid escapes
			return plain
		})
	}
	return true
}
