package mcp

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/tailscale/hujson"

	"github.com/spool-runtime/spool/runners/internal/spelling"
)

const (
	maxTimeout = 24 * time.Hour
	// maxRemarks bounds the unknown keys that are pointed out for one server.
	maxRemarks = 8
)

// entry reads one server.
type entry struct {
	*parser
	Server
}

func (p *parser) server(m member) (s Server, enabled bool) {
	fields := p.keys(m.value, fmt.Sprintf("server %.64q", m.name))
	e := entry{p, Server{Name: serverName(m.name), variables: map[string]string{}}}
	for _, f := range fields { // first, as a disabled server's variables need not be set
		if key := spelling.Fold(f.name); f.value.Value.Kind() != 'n' && (key == "disabled" && e.flag(f) || key == "enabled" && !e.flag(f)) {
			return s, false
		}
	}
	var kind *member
	for _, f := range fields {
		switch {
		case f.value.Value.Kind() == 'n':
		case spelling.Fold(f.name) == "type":
			kind = &f
		default:
			e.field(f)
		}
	}
	switch {
	case m.name == "":
		p.fail(m.key, "a server has no name: give it one")
	case (e.Command == "") == (e.URL == ""):
		p.fail(m.key, `server %s needs either a "command" or a "url": give one of them`, e.Name)
	case kind != nil:
		e.transport(*kind)
	}
	return e.Server, true
}

func (e *entry) field(f member) {
	switch spelling.Fold(f.name) {
	case "disabled", "enabled", "description":
	case "command":
		e.Command = e.text(f.value, f.name)
	case "args":
		list, ok := f.value.Value.(*hujson.Array)
		if !ok {
			e.fail(f.value, "args must be a list, in [ ]")
			return
		}
		for _, item := range list.Elements {
			e.Args = append(e.Args, e.scalar(item, "each of args"))
		}
	case "env":
		e.Env = e.pairs(f, validVariable)
	case "cwd":
		e.Dir = e.text(f.value, f.name)
	case "sandbox":
		e.Unconfined = !e.flag(f)
	case "url":
		e.URL = strings.TrimSpace(e.text(f.value, f.name))
		if !validURL(e.URL) {
			e.fail(f.value, "the url is not valid: write it as https://HOST/PATH")
		}
	case "headers":
		e.Headers = e.pairs(f, validHeader)
	case "timeout":
		e.Timeout = e.duration(f)
	case "startuptimeout":
		e.StartupTimeout = e.duration(f)
	default: // not a fault, since other clients read the same file and have keys of their own
		if len(e.remarks) < maxRemarks {
			e.remarks = append(e.remarks, fmt.Sprintf("%s: the key %.64q is not known, and has no effect", e.place(f.key), f.name))
		}
	}
}

func (e *entry) transport(f member) {
	switch kind := spelling.Fold(e.text(f.value, "type")); kind {
	case "stdio":
		if e.Command == "" {
			e.fail(f.value, `a server of type stdio needs a "command": give one, or change the type to http`)
		}
	case "http", "streamablehttp":
		if e.URL == "" {
			e.fail(f.value, `a server of type http needs a "url": give one, or change the type to stdio`)
		}
	case "sse", "ws":
		e.unspoken = kind
	default:
		e.fail(f.value, "the type is not known: use stdio or http")
	}
}

func (e *entry) flag(f member) bool {
	kind := f.value.Value.Kind()
	if kind != 't' && kind != 'f' {
		e.fail(f.value, "%s must be true or false, without quotes", f.name)
	}
	return kind == 't'
}

var (
	variable = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*)(?:(:-)([^}]*))?\}`)
	// editorVariable is how editors spell one. It would reach the server as it is written.
	editorVariable = regexp.MustCompile(`\$\{(env|input):[A-Za-z_]`)
)

// text reads a string and expands its variables. What they hold is not expanded again.
func (e *entry) text(v hujson.Value, what string) string {
	if v.Value.Kind() != '"' {
		e.fail(v, "%s must be a string, in double quotes", what)
		return ""
	}
	written := v.Value.(hujson.Literal).String()
	if editorVariable.MatchString(written) {
		e.fail(v, "${env:NAME} and ${input:NAME} are not supported: write ${NAME}, and set that variable")
	}
	text := variable.ReplaceAllStringFunc(written, func(reference string) string {
		parts := variable.FindStringSubmatch(reference)
		name, value := parts[1], e.getenv(parts[1])
		if value == "" {
			if parts[2] == "" {
				e.fail(v, "the variable %.64s is empty or not set: set it, or give a default as in ${NAME:-default}", name)
			}
			return parts[3]
		}
		e.variables[name] = value
		return value
	})
	if strings.ContainsRune(text, 0) {
		e.fail(v, "%s has a NUL character: remove it", what)
	}
	return text
}

// scalar also takes a number or a boolean, as it is written.
func (e *entry) scalar(v hujson.Value, what string) string {
	if kind := v.Value.Kind(); kind == '0' || kind == 't' || kind == 'f' {
		return string(v.Value.(hujson.Literal))
	}
	return e.text(v, what)
}

func (e *entry) pairs(f member, valid func(name, value string) bool) map[string]string {
	pairs := map[string]string{}
	for _, m := range e.object(f.value, f.name) {
		pairs[m.name] = e.scalar(m.value, "each value in "+f.name)
		if !valid(m.name, pairs[m.name]) {
			e.fail(m.key, "a name or a value in %s has a character that it cannot have: look for '=', ':' or a line break", f.name)
		}
	}
	return pairs
}

// duration reads milliseconds, as Claude Code does, or a duration such as "90s".
func (e *entry) duration(f member) time.Duration {
	text := strings.TrimSpace(e.scalar(f.value, f.name))
	d, err := time.ParseDuration(text)
	if err != nil {
		if d, err = time.ParseDuration(text + "ms"); err == nil && d < time.Second { // most likely meant as seconds
			e.fail(f.value, `%s counts milliseconds, and is under a second: write 60000 or "60s" for a minute`, f.name)
		}
	}
	if err != nil || d <= 0 || d > maxTimeout {
		e.fail(f.value, `%s is not a time of up to 24 hours: give milliseconds, or a duration such as "90s"`, f.name)
	}
	return d
}
