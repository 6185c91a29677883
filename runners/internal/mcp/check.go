package mcp

import (
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/spool-runtime/spool/events"
)

// Checked holds servers that come from no file to the rules of one, and gives
// them the names that their tools will have. No error repeats a value.
func Checked(given []Server) (servers []Server, err error) {
	if len(given) > maxServers {
		return nil, events.Invalidf("there are over %d MCP servers: disable some", maxServers)
	}
	for _, s := range given {
		if s.Name == "" {
			return nil, events.Invalidf("an MCP server has no name: give it one")
		}
		s.Name = serverName(s.Name)
		var fault string
		switch {
		case slices.ContainsFunc(servers, func(other Server) bool { return other.Name == s.Name }):
			fault = "two servers have that name: rename one"
		case (s.Command == "") == (s.URL == ""):
			fault = "it needs either a command or a url: give one of them"
		case s.URL != "" && !validURL(s.URL):
			fault = "the url is not valid: write it as https://HOST/PATH"
		case !allValid(s.Env, validVariable) || !allValid(s.Headers, validHeader):
			fault = "a variable or a header has a character that it cannot have: look for '=', ':' or a line break"
		default:
			servers = append(servers, s)
			continue
		}
		return nil, events.Invalidf("MCP server %s: %s", s.Name, fault)
	}
	return servers, nil
}

func allValid(pairs map[string]string, valid func(name, value string) bool) bool {
	for name, value := range pairs {
		if !valid(name, value) {
			return false
		}
	}
	return true
}

func validURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Hostname() != "" && (u.Scheme == "http" || u.Scheme == "https")
}

func validVariable(name, _ string) bool { return name != "" && !strings.ContainsAny(name, "=\x00") }

func validHeader(name, value string) bool {
	return httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value)
}
