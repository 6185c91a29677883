package mcp

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/text"
	"github.com/spool-runtime/spool/events/text/tree"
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
	root, err := parseFile(file)
	if err != nil {
		return nil, err
	}
	return serversIn(file, root, getenv)
}

func serversIn(file string, root tree.Node, getenv func(string) string) ([]Server, error) {
	p := &parser{file: file, getenv: getenv}
	servers := p.servers(root)
	if p.err != nil {
		return nil, p.err
	}
	return servers, nil
}

// parseFile returns an empty value for a file that is absent or blank.
func parseFile(file string) (root tree.Node, err error) {
	data, err := readFile(file)
	content := string(text.Decode(data))
	if err != nil || strings.TrimSpace(content) == "" {
		return root, err
	}
	// The parser would replace bytes that are not UTF-8, which would silently change a path or a password.
	err = text.Check(content)
	if err == nil {
		root, err = tree.ParseJSON(content)
	}
	if err != nil {
		return root, events.Invalidf("%s", text.InFile(file, err))
	}
	return root, nil
}

func readFile(file string) ([]byte, error) {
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
	data, err = unreviewed.Resolve(file, data)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// parser keeps the first fault, and goes on with zero values.
type parser struct {
	file   string
	getenv func(string) string
	err    error
}

func (p *parser) locationOf(v tree.Node) string {
	return fmt.Sprintf("%s:%d", p.file, v.Line)
}

func (p *parser) fail(v tree.Node, format string, args ...any) {
	if p.err == nil {
		p.err = events.Invalidf("%s: %s", p.locationOf(v), fmt.Sprintf(format, args...))
	}
}

func (p *parser) object(v tree.Node, what string) []tree.Node {
	if v.Kind != tree.Mapping {
		if v.Kind != tree.Null {
			p.fail(v, "%s must be an object, in { }", what)
		}
		return nil
	}
	seen := map[string]bool{}
	for _, m := range v.Children {
		if seen[m.Key] {
			p.fail(m, "%s has %.64q twice: remove one", what, m.Key)
		}
		seen[m.Key] = true
	}
	return v.Children
}

// keys is object for the keys that are compared by [spelling.Fold], so that no second spelling overrides the first.
func (p *parser) keys(v tree.Node, what string) []tree.Node {
	members, seen := p.object(v, what), map[string]bool{}
	for _, m := range members {
		if seen[spelling.Fold(m.Key)] {
			p.fail(m, "%s has %.64q twice, in two spellings: remove one", what, m.Key)
		}
		seen[spelling.Fold(m.Key)] = true
	}
	return members
}

func (p *parser) servers(root tree.Node) (servers []Server) {
	top := slices.DeleteFunc(p.keys(root, "the file"), func(m tree.Node) bool { return m.Key == "$schema" })
	i := slices.IndexFunc(top, func(m tree.Node) bool { return spelling.Fold(m.Key) == "mcpservers" })
	if i < 0 {
		if len(top) > 0 {
			p.fail(top[0], `there is no "mcpServers": write {"mcpServers": {"NAME": {"command": "..."}}}`)
		}
		return nil
	}
	for _, m := range p.object(top[i], "mcpServers") {
		s, enabled := p.server(m)
		switch {
		case p.err != nil:
			return nil
		case !enabled:
		case slices.ContainsFunc(servers, func(other Server) bool { return other.Name == s.Name }):
			p.fail(m, "the tools of two servers would both be named mcp__%s__TOOL: rename one", s.Name)
		case len(servers) == maxServers:
			p.fail(m, "there are over %d servers: disable some", maxServers)
		default:
			servers = append(servers, s)
		}
	}
	return servers
}
