package provider

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/internal/provider/render"
	"github.com/spool-runtime/spool/runners/model"
)

// endpoint is a service as the environment has set it up.
type endpoint struct {
	*service
	url     *url.URL
	key     string
	headers http.Header
	// substituted has the values of the variables that the headers name.
	substituted []string
}

func fitsHeader(value string) bool {
	return !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' })
}

func parseBaseURL(text string) (*url.URL, bool) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.Fragment != "" {
		return nil, false
	}
	u.Path = strings.TrimRight(u.Path, "/")
	// An @ past the host is the tail of a password with a bare /, ? or # in it.
	return u, u.User != nil || u.Port() == "" || !strings.Contains(u.Path+u.RawQuery, "@")
}

// endpoint reads the environment. Its errors quote no value, since a malformed one may still hold a secret.
func (s *service) endpoint(getenv func(string) string) (endpoint, error) {
	variable := func(name string) string {
		if name == "" {
			return ""
		}
		return strings.TrimSpace(getenv(name))
	}
	e := endpoint{service: s, key: variable(s.KeyEnv), headers: http.Header{}}
	if !fitsHeader(e.key) {
		return e, events.Invalidf("%s holds a line break or another character that cannot go in an HTTP header; set it to the key alone", s.KeyEnv)
	}
	var valid bool
	if e.url, valid = parseBaseURL(cmp.Or(variable(s.urlVar), s.BaseURL)); !valid {
		return e, events.Invalidf("%s is not an http or https URL; set it to one such as %s", s.urlVar, s.BaseURL)
	}
	for name, value := range s.Headers {
		for _, use := range variableUse.FindAllStringSubmatch(value, -1) {
			text := variable(use[1])
			if text == "" || !fitsHeader(text) {
				return e, events.Invalidf("%s is not set, or cannot go in an HTTP header; set it for header %s of provider %s", use[1], name, s.name)
			}
			value = strings.Replace(value, use[0], text, 1)
			e.substituted = append(e.substituted, text)
		}
		e.headers.Set(name, value)
	}
	if e.key == "" && s.KeyEnv != "" && e.needsKey() {
		return e, events.Invalidf("%s is not set; set it to a key for %s", s.KeyEnv, e.url.Host)
	}
	return e, nil
}

// needsKey is false where a built-in provider may be pointed at a server that takes no key.
func (e endpoint) needsKey() bool {
	preset := presets()[e.name]
	switch {
	case preset == nil || preset.KeyEnv != e.KeyEnv:
		return true
	case e.name == "ollama":
		return false
	case e.urlVar != "" && !strings.HasPrefix(e.name, "openai"):
		return true
	}
	own, _ := parseBaseURL(preset.BaseURL) // a preset's is valid
	return e.within(own.Hostname())
}

// within reports whether the endpoint's host is one of the domains or lies under one.
func (e endpoint) within(domains ...string) bool {
	host := "." + strings.ToLower(e.url.Hostname())
	return slices.ContainsFunc(domains, func(domain string) bool { return strings.HasSuffix(host, "."+domain) })
}

func (e endpoint) atOpenAI() bool {
	return e.within("api.openai.com", "openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com")
}

// version chooses the API, and the dialect of Chat Completions.
func (e endpoint) version() events.Renderer {
	// Azure has no Responses under a deployment's own URL, or under its API for other makers' models.
	hasResponses := e.atOpenAI() && !strings.Contains(e.url.Path, "/deployments/") && !strings.HasSuffix(e.url.Path, "/models")
	switch {
	case e.API == model.APIAnthropic, e.API == "" && e.within("api.anthropic.com"):
		return render.AnthropicV2
	case e.API == model.APIResponses, e.API == "" && hasResponses:
		return render.ResponsesV3
	case e.atOpenAI() && !strings.HasSuffix(e.url.Path, "/models"):
		return render.ChatV2
	case e.name == "openrouter" || e.within("openrouter.ai"):
		return render.OpenRouterV1
	case e.name == "deepseek" || e.within("api.deepseek.com"):
		return render.DeepSeekV1
	default:
		return render.CompatibleV2
	}
}

// keySetting and urlSetting name what a user changes in order to change the key or the address.
func (e endpoint) keySetting() string {
	if e.command != nil {
		return "the key_command of provider " + e.name
	}
	return cmp.Or(e.KeyEnv, "the key_env of provider "+e.name)
}

func (e endpoint) urlSetting() string { return cmp.Or(e.urlVar, "the base_url of provider "+e.name) }
