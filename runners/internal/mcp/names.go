package mcp

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

const (
	maxToolName   = 64
	maxServerName = 32
)

var (
	forbidden   = regexp.MustCompile(`[^A-Za-z0-9_-]`)
	underscores = regexp.MustCompile(`__+`)
)

func plain(name string) string { return forbidden.ReplaceAllString(name, "_") }

// marked cuts name so that it fits limit with a hash of the original at its end.
func marked(name, original string, limit int) string {
	hash := sha256.Sum256([]byte(original))
	mark := fmt.Sprintf("-%x", hash[:4])
	return name[:min(len(name), limit-len(mark))] + mark
}

// serverName has no "__" and no final '_', or a rule for mcp__a would cover the tools of a server a__b.
func serverName(original string) string {
	name := strings.Trim(underscores.ReplaceAllString(plain(original), "_"), "_")
	if name == "" || len(name) > maxServerName {
		return marked(name, original, maxServerName)
	}
	return name
}

// toolNames maps a server's names to those that a model is offered, whatever
// their order. A name that is valid as it is never changes because of another.
func toolNames(server string, originals []string) map[string]string {
	prefix := "mcp__" + server + "__"
	claims := map[string]int{}
	for _, original := range originals {
		claims[plain(original)]++
	}
	names := map[string]string{}
	for _, original := range originals {
		name := plain(original)
		names[original] = prefix + name
		if len(prefix+name) > maxToolName || name != original && claims[name] > 1 {
			names[original] = marked(prefix+name, original, maxToolName)
		}
	}
	return names
}

// Has reports whether a name is mcp__SERVER or mcp__SERVER__TOOL for this server.
func (s Server) Has(name string) bool {
	return strings.HasPrefix(name+"__", "mcp__"+serverName(s.Name)+"__")
}
