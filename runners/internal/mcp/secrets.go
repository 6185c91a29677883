package mcp

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	secretName = regexp.MustCompile(`(?i)(key|token|secret|password|passwd|passphrase|credential|cookie|authorization|signature)s?([^a-z]|$)` +
		`|(^|[^a-z])(auth|pat|pass|pwd|sig|dsn)([^a-z]|$)`)
	// harmlessName is for KEY_FILE and the like, whose values are paths and would be replaced wherever they occur.
	harmlessName = regexp.MustCompile(`(?i)[_-](file|path|dir|url|uri|endpoint|type|mode|method|name)$`)
	// namedValue is --flag=VALUE, NAME=VALUE or Header: VALUE.
	namedValue = regexp.MustCompile(`(?s)^-*([A-Za-z][\w.-]*)(?:=|:\s*)(.+)$`)
	withScheme = regexp.MustCompile(`(?i)\b(?:bearer|basic|token)\s+([\w.~+/=-]{8,})`)
)

// Secrets returns the server's credentials, each under a name for its placeholder. They are the values
// of variables, headers, flags and query parameters that are named like one, and the passwords in URLs.
func (s Server) Secrets() map[string]string {
	found := findings{prefix: "MCP_" + s.Name + "_", secrets: map[string]string{}}
	for _, pairs := range []map[string]string{s.variables, s.Env, s.Headers} {
		for _, name := range slices.Sorted(maps.Keys(pairs)) {
			found.inspect(name, pairs[name])
		}
	}
	found.inspect("URL", s.URL)
	for i, arg := range s.Args {
		if parts := namedValue.FindStringSubmatch(arg); parts != nil {
			found.inspect(parts[1], parts[2])
		}
		name := "ARG"
		if i > 0 && strings.HasPrefix(s.Args[i-1], "-") && !strings.Contains(s.Args[i-1], "=") && !strings.HasPrefix(arg, "--") {
			name = strings.TrimLeft(s.Args[i-1], "-")
		}
		found.inspect(name, arg)
	}
	return found.secrets
}

type findings struct {
	prefix  string
	secrets map[string]string
}

func credential(name string) bool {
	return secretName.MatchString(name) && !harmlessName.MatchString(name)
}

func (f findings) inspect(name, value string) {
	if parts := withScheme.FindStringSubmatch(value); parts != nil && (credential(name) || strings.Contains(parts[0], "Bearer")) {
		f.add(name, parts[1])
	} else if credential(name) {
		f.add(name, value)
	}
	u, err := url.Parse(value)
	if err != nil || u.Host == "" {
		return
	}
	if password, ok := u.User.Password(); ok {
		f.add(name, password)
		_, escaped, _ := strings.Cut(u.User.String(), ":")
		f.add(name, escaped)
	}
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		if key, escaped, _ := strings.Cut(pair, "="); credential(key) {
			unescaped, _ := url.QueryUnescape(escaped) // "" if it cannot be, which is not added
			f.add(key, unescaped)
			f.add(key, escaped)
		}
	}
}

func (f findings) add(name, value string) {
	if value == "" || slices.Contains(slices.Collect(maps.Values(f.secrets)), value) {
		return
	}
	name = strings.ToUpper(strings.ReplaceAll(plain(f.prefix+name), "-", "_"))
	key := name
	for n := 2; f.secrets[key] != ""; n++ {
		key = fmt.Sprintf("%s_%d", name, n)
	}
	f.secrets[key] = value
}
