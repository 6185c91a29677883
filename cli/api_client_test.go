package cli_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/google/jsonschema-go/jsonschema"
)

const testToken = "hunter2-0123456789abcdef"

// site is a running `spool serve`. Every answer that passes through it is checked against the OpenAPI file.
type site struct {
	*process
	url, token string
	spec       map[string]any
	routes     *http.ServeMux
	// answered holds the operations that have succeeded.
	answered    map[string]bool
	definitions map[string]*jsonschema.Schema
	schemas     map[string]*jsonschema.Resolved
}

func (m *machine) startServe(args ...string) *site {
	m.env = append(m.env, "SPOOL_TOKEN="+testToken)
	p := m.start(append([]string{"serve", "--listen", "0"}, args...)...)
	p.reports("/readyz", http.StatusOK)
	return m.siteAt(p, listeningAt.FindStringSubmatch(p.stderr.String())[1], testToken)
}

func (m *machine) siteAt(p *process, url, token string) *site {
	s := &site{process: p, url: url, token: token, routes: http.NewServeMux(), answered: map[string]bool{}}
	text, err := os.ReadFile("internal/api/openapi.yaml")
	m.check(err)
	text, err = yaml.YAMLToJSON(text)
	m.check(err)
	m.check(json.Unmarshal([]byte(strings.ReplaceAll(string(text), "#/components/schemas/", "#/$defs/")), &s.spec))
	s.definitions, s.schemas = convert[map[string]*jsonschema.Schema](m, dig(s.spec, "components", "schemas")), map[string]*jsonschema.Resolved{}
	for _, operation := range s.operations() {
		s.routes.Handle(operation, http.NotFoundHandler())
	}
	return s
}

func (s *site) operations() (all []string) {
	for path, methods := range s.spec["paths"].(map[string]any) {
		for method := range methods.(map[string]any) {
			if method != "parameters" {
				all = append(all, strings.ToUpper(method)+" "+path)
			}
		}
	}
	return all
}

// dig follows keys and indexes into decoded JSON.
func dig(value any, path ...any) any {
	for _, step := range path {
		switch v := value.(type) {
		case map[string]any:
			value = v[fmt.Sprint(step)]
		case []any:
			value = nil
			if step.(int) < len(v) {
				value = v[step.(int)]
			}
		default:
			return nil
		}
	}
	return value
}

func (s *site) request(line, body string, headers ...string) (*http.Request, *http.Response) {
	s.m.Helper()
	method, path, _ := strings.Cut(line, " ")
	req, err := http.NewRequestWithContext(s.m.Context(), method, s.url+path, strings.NewReader(body))
	s.m.check(err)
	req.Header.Set("Authorization", "Bearer "+s.token)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	response, err := (&http.Client{Timeout: patience}).Do(req)
	s.m.check(err)
	if _, operation := s.routes.Handler(req); response.StatusCode < 300 {
		s.answered[operation] = true
	}
	return req, response
}

// gives makes a request such as "GET /v1/server", and returns the answer decoded, or as a string if it is not JSON.
func (s *site) gives(status int, line, body string, headers ...string) (answer any) {
	s.m.Helper()
	req, response := s.request(line, body, headers...)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	s.m.check(err)
	if response.StatusCode != status {
		s.m.Fatalf("%s gave %d, want %d: %.500s", line, response.StatusCode, status, data)
	}
	if response.Header.Get("Content-Type") != "application/json" {
		return string(data)
	}
	s.m.check(json.Unmarshal(data, &answer))
	described := dig(s.spec, "components", "responses", "Error")
	if _, operation := s.routes.Handler(req); status < 300 {
		described = dig(s.spec, "paths", strings.Fields(operation)[1], strings.ToLower(req.Method), "responses", strconv.Itoa(status))
	}
	if ref, ok := dig(described, "$ref").(string); ok {
		described = dig(s.spec, "components", "responses", ref[strings.LastIndexByte(ref, '/')+1:])
	}
	s.fits(line, dig(described, "content", "application/json", "schema").(map[string]any), answer)
	return answer
}

func (s *site) fits(what string, described map[string]any, value any) {
	s.m.Helper()
	key := fmt.Sprint(described)
	if s.schemas[key] == nil {
		resolved, err := (&jsonschema.Schema{AllOf: []*jsonschema.Schema{convert[*jsonschema.Schema](s.m, described)}, Defs: s.definitions}).Resolve(nil)
		s.m.check(err)
		s.schemas[key] = resolved
	}
	if err := s.schemas[key].Validate(value); err != nil {
		s.m.Errorf("%s does not fit its description: %v", what, err)
	}
}

func convert[T any](m *machine, value any) (to T) {
	text, err := json.Marshal(value)
	m.check(errors.Join(err, json.Unmarshal(text, &to)))
	return to
}

func (s *site) get(path string) any { s.m.Helper(); return s.gives(http.StatusOK, "GET /v1"+path, "") }

func (s *site) refuses(status int, code, line, body string, headers ...string) {
	s.m.Helper()
	s.m.equal(line+" "+body[:min(len(body), 80)], dig(s.gives(status, line, body, headers...), "error", "code"), code)
}

// rests waits until a session is no longer running.
func (s *site) rests(id, status string) (session any) {
	s.m.Helper()
	s.m.await(id+" rests", func() bool {
		session = s.get("/sessions/" + id + "?wait=60")
		return dig(session, "status") != "running"
	})
	if dig(session, "status") != status {
		s.m.Fatalf("want %s, got %v", status, session)
	}
	return session
}

// stream returns a function that reads up to the next frame of a name, and returns its data.
func (s *site) stream(path string, headers ...string) func(name string) any {
	s.m.Helper()
	_, response := s.request("GET /v1"+path, "", headers...)
	s.m.Cleanup(func() { response.Body.Close() })
	lines := bufio.NewScanner(response.Body)
	return func(name string) (data any) {
		s.m.Helper()
		for lines.Scan() {
			if lines.Text() == "event: "+name && lines.Scan() {
				s.m.check(json.Unmarshal([]byte(strings.TrimPrefix(lines.Text(), "data: ")), &data))
				return data
			}
		}
		s.m.Fatalf("%s ended before a frame %s: %v", path, name, lines.Err())
		return nil
	}
}

func (m *machine) equal(what string, got, want any) {
	m.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		m.Errorf("%s: got %v, want %v", what, got, want)
	}
}
