package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"github.com/tailscale/hujson"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/text"
	"github.com/spool-runtime/spool/guard/unreviewed"
	"github.com/spool-runtime/spool/runners/internal/spelling"
)

const (
	maxFileSize = 256 << 10
	maxServers  = 64
)

// Load returns the servers that a file lists and does not disable, in its order.
// A file that is absent or blank lists none. No error repeats a value from the
// file, since any of them may be a credential.
func Load(file string, getenv func(string) string) ([]Server, error) {
	text, err := readText(file)
	if err != nil || len(bytes.TrimSpace(text)) == 0 {
		return nil, err
	}
	p := &parser{file: file, text: text, getenv: getenv}
	root, err := hujson.Parse(append(text, '\n')) // a comment must end in one
	if err != nil {
		return nil, p.syntax(err)
	}
	servers := p.servers(root)
	if p.err != nil {
		return nil, p.err
	}
	return servers, nil
}

// readText returns a file in UTF-8.
func readText(file string) ([]byte, error) {
	switch info, err := os.Stat(file); {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return nil, nil
	case err == nil && (!info.Mode().IsRegular() || info.Size() > maxFileSize):
		return nil, events.Invalidf("%s:1: it is not a regular file of up to %d KiB: replace it with one", file, maxFileSize>>10)
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, events.Invalidf("%s:1: it cannot be read (%v): fix its permissions, or remove it", file, errors.Unwrap(err))
	}
	if data, err = unreviewed.Resolve(file, data); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	decoded := text.Decode(data)
	if err := text.Check(string(decoded)); err != nil {
		return nil, events.Invalidf("%s", text.InFile(file, err))
	}
	return decoded, nil
}

// parser keeps the first fault, and goes on with zero values.
type parser struct {
	file   string
	text   []byte
	getenv func(string) string
	err    error
}

func (p *parser) place(v hujson.Value) string {
	return fmt.Sprintf("%s:%d", p.file, 1+bytes.Count(p.text[:v.StartOffset], []byte("\n")))
}

func (p *parser) fail(v hujson.Value, format string, args ...any) {
	if p.err == nil {
		p.err = events.Invalidf("%s: %s", p.place(v), fmt.Sprintf(format, args...))
	}
}

// syntax keeps only the place from hujson's error, which quotes the text.
func (p *parser) syntax(err error) error {
	line, column := 1, 1
	_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column)
	if last := 1 + bytes.Count(bytes.TrimRight(p.text, " \t\r\n"), []byte("\n")); line > last {
		return events.Invalidf("%s:%d: the JSON ends too soon: look for a quote or a bracket that is not closed", p.file, last)
	}
	return events.Invalidf("%s:%d: the JSON is not valid at column %d: check the commas, brackets, double quotes and backslashes there", p.file, line, column)
}

type member struct {
	name       string
	key, value hujson.Value
}

func (p *parser) object(v hujson.Value, what string) (members []member) {
	object, ok := v.Value.(*hujson.Object)
	if !ok {
		if v.Value.Kind() != 'n' {
			p.fail(v, "%s must be an object, in { }", what)
		}
		return nil
	}
	seen := map[string]bool{}
	for _, m := range object.Members {
		name := m.Name.Value.(hujson.Literal).String()
		if seen[name] {
			p.fail(m.Name, "%s has %.64q twice: remove one", what, name)
		}
		seen[name] = true
		members = append(members, member{name, m.Name, m.Value})
	}
	return members
}

// keys is object for the keys that are compared by [spelling.Fold], so that no second spelling overrides the first.
func (p *parser) keys(v hujson.Value, what string) []member {
	members, seen := p.object(v, what), map[string]bool{}
	for _, m := range members {
		if seen[spelling.Fold(m.name)] {
			p.fail(m.key, "%s has %.64q twice, in two spellings: remove one", what, m.name)
		}
		seen[spelling.Fold(m.name)] = true
	}
	return members
}

func (p *parser) servers(root hujson.Value) (servers []Server) {
	top := slices.DeleteFunc(p.keys(root, "the file"), func(m member) bool { return m.name == "$schema" })
	i := slices.IndexFunc(top, func(m member) bool { return spelling.Fold(m.name) == "mcpservers" })
	if i < 0 {
		if len(top) > 0 {
			p.fail(top[0].key, `there is no "mcpServers": write {"mcpServers": {"NAME": {"command": "..."}}}`)
		}
		return nil
	}
	for _, m := range p.object(top[i].value, "mcpServers") {
		s, enabled := p.server(m)
		switch {
		case p.err != nil:
			return nil
		case !enabled:
		case slices.ContainsFunc(servers, func(other Server) bool { return other.Name == s.Name }):
			p.fail(m.key, "the tools of two servers would both be named mcp__%s__TOOL: rename one", s.Name)
		case len(servers) == maxServers:
			p.fail(m.key, "there are over %d servers: disable some", maxServers)
		default:
			servers = append(servers, s)
		}
	}
	return servers
}
