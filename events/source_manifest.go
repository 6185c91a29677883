package events

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Manifest says what a source pulls, when, and where its records go.
type Manifest struct {
	Key       string          `json:"key"`
	Title     Text            `json:"title"`
	Summary   Text            `json:"summary,omitempty"`
	Fetch     Fetch           `json:"fetch"`
	Cadence   Cadence         `json:"cadence"`
	Detection ChangeDetection `json:"change_detection"`
	Index     string          `json:"index"`
	Tag       Text            `json:"tag"`
	// Selector is a JSONPath. With none, each response makes one record.
	Selector Text `json:"selector,omitempty"`
}

// Fetch is the request of a pull.
type Fetch struct {
	URL Text `json:"url"`
	// Method is GET or POST. The default is GET.
	Method  string   `json:"method,omitempty"`
	Body    Text     `json:"body,omitempty"`
	Headers []Header `json:"headers,omitempty"`
	// Credential names a secret that the runner has. It is sent in CredentialHeader, by default Authorization.
	Credential       string `json:"credential,omitempty"`
	CredentialHeader string `json:"credential_header,omitempty"`
}

// Header is one header of a request.
type Header struct {
	Name  string `json:"name"`
	Value Text   `json:"value"`
}

// CadenceKind says how a cadence's expression is read.
type CadenceKind string

// The kinds of cadence.
const (
	CadenceInterval CadenceKind = "interval"
	CadenceCron     CadenceKind = "cron"
)

// Cadence says when a source is pulled.
type Cadence struct {
	Kind       CadenceKind `json:"kind"`
	Expression string      `json:"expression"`
}

// ChangeDetection names the one signal that says whether a source has changed.
type ChangeDetection string

// The strategies.
const (
	DetectETag         ChangeDetection = "etag"
	DetectLastModified ChangeDetection = "last-modified"
	DetectContentHash  ChangeDetection = "content-hash"
)

// The limits of a manifest, in characters.
const (
	maxManifestName = 200
	maxSummary      = 1000
	maxFetchURL     = 2000
	maxFetchBody    = 16000
	maxFetchHeaders = 50
	maxSelector     = 500
)

// This package links no net/http.
const methodGet, methodPost = "GET", "POST"

const useCredential = "name the secret in fetch.credential, and keep its value in the runner's environment"

var (
	secretHeaders = []string{"authorization", "proxy-authorization", "cookie", "x-api-key", "api-key", "apikey", "x-auth-token", "x-access-token", "private-token"}
	// ownHeaders would change what a response means, or how the request is framed.
	ownHeaders = []string{"host", "content-length", "transfer-encoding", "connection", "upgrade", "accept-encoding", "range", "if-none-match", "if-modified-since"}
)

// Fault is a broken rule, with its field as a manifest's file spells it.
type Fault struct{ Field, Problem string }

// Faults is every rule that a manifest breaks.
type Faults []Fault

// Add notes a fault, unless the field or one around it has one already.
func (f *Faults) Add(field, format string, args ...any) {
	if !slices.ContainsFunc(*f, func(old Fault) bool { return old.Field == field || strings.HasPrefix(field, old.Field+".") }) {
		*f = append(*f, Fault{field, fmt.Sprintf(format, args...)})
	}
}

// Err returns nil if there is no fault, and otherwise an error that matches [ErrInvalid].
func (f Faults) Err() error {
	if len(f) == 0 {
		return nil
	}
	return f
}

// Error has one line for each fault.
func (f Faults) Error() string {
	lines := make([]string, len(f))
	for i, fault := range f {
		lines[i] = fault.Field + ": " + fault.Problem
	}
	return strings.Join(lines, "\n")
}

// Is makes faults match [ErrInvalid].
func (Faults) Is(target error) bool { return target == ErrInvalid }

// Faults checks all but the syntax of the cadence's expression and of the selector.
func (m Manifest) Faults() Faults {
	var f Faults
	f.line("sourceKey", m.Key, maxManifestName)
	f.line("title", string(m.Title), maxManifestName)
	if m.Summary != "" {
		f.text("summary", string(m.Summary), maxSummary)
	}
	f.fetch(m.Fetch)
	oneOf(&f, "cadence.kind", m.Cadence.Kind, CadenceInterval, CadenceCron)
	f.text("cadence.expression", m.Cadence.Expression, maxManifestName)
	oneOf(&f, "changeDetection.strategy", m.Detection, DetectETag, DetectLastModified, DetectContentHash)
	f.line("catalog.targetIndex", m.Index, maxManifestName)
	f.line("catalog.provenanceTag", string(m.Tag), maxManifestName)
	if m.Selector != "" {
		f.text("recordSelector", string(m.Selector), maxSelector)
	}
	return f
}

func (f *Faults) fetch(r Fetch) {
	f.line("fetch.url", string(r.URL), maxFetchURL)
	// No message quotes the URL, which may hold a password.
	if u, err := url.Parse(string(r.URL)); err == nil && u.User != nil {
		f.Add("fetch.url", "it holds a user name or a password: %s", useCredential)
	} else if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		f.Add("fetch.url", "it is not an absolute URL: write it like https://example.com/feed.json")
	}
	if r.Method != "" {
		oneOf(f, "fetch.method", r.Method, methodGet, methodPost)
	}
	if r.Body != "" {
		f.text("fetch.body", string(r.Body), maxFetchBody)
		if r.Method != methodPost {
			f.Add("fetch.body", "only a POST has a body: set fetch.method, or remove it")
		}
	}
	if len(r.Headers) > maxFetchHeaders {
		f.Add("fetch.headers", "there are %d: give at most %d", len(r.Headers), maxFetchHeaders)
	}
	for _, h := range r.Headers {
		field := fmt.Sprintf("fetch.headers.%.40s", h.Name)
		if slices.Contains(secretHeaders, strings.ToLower(h.Name)) {
			f.Add(field, "it holds a secret: %s", useCredential)
		}
		f.headerName(field, h.Name)
		if h.Value != "" {
			f.line(field, string(h.Value), maxManifestName)
		}
	}
	if r.Credential != "" {
		f.text("fetch.credential", r.Credential, maxManifestName)
		if !madeOf(r.Credential, "_-") {
			f.Add("fetch.credential", "it is not the name of a secret: use letters, digits, '_' or '-', and never the value")
		}
	}
	if r.CredentialHeader != "" {
		f.headerName("fetch.credentialHeader", r.CredentialHeader)
		if r.Credential == "" {
			f.Add("fetch.credentialHeader", "there is nothing to send in it: set fetch.credential, or remove it")
		}
	}
}

func (f *Faults) headerName(field, name string) {
	switch {
	case name == "" || len(name) > maxManifestName || !madeOf(name, "!#$%&'*+-.^_`|~"):
		f.Add(field, "this is not a header's name: use 1 to %d letters, digits or '-'", maxManifestName)
	case slices.Contains(ownHeaders, strings.ToLower(name)):
		f.Add(field, "Spool sets this header itself: remove it")
	}
}

// madeOf reports whether text has only ASCII letters, digits and marks.
func madeOf(text, marks string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return r >= utf8.RuneSelf || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(marks, r)
	})
}

func (f *Faults) text(field, value string, most int) {
	switch n := utf8.RuneCountInString(value); {
	case strings.TrimSpace(value) == "":
		f.Add(field, "it is missing or empty: give 1 to %d characters", most)
	case !utf8.ValidString(value):
		f.Add(field, "it is not valid UTF-8: correct it")
	case n > most:
		f.Add(field, "it has %d characters: give at most %d", n, most)
	}
}

func (f *Faults) line(field, value string, most int) {
	f.text(field, value, most)
	if strings.ContainsFunc(value, unicode.IsControl) {
		f.Add(field, "it has a line break or a control character: write it on one line")
	}
}

func oneOf[T ~string](f *Faults, field string, value T, known ...T) {
	choice := string(known[0])
	for _, next := range known[1:] {
		choice += " or " + string(next)
	}
	if value == "" {
		f.Add(field, "it is missing: use %s", choice)
	} else if !slices.Contains(known, value) {
		f.Add(field, "%.40q is not known: use %s", value, choice)
	}
}
