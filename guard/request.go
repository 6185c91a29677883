package guard

import (
	"bytes"
	"encoding/json"
	"net/url"
	"path"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard/internal/shell"
	"github.com/spool-runtime/spool/guard/web"
)

// A request is a call as rules see it. Its subject says which of the other fields is set.
type request struct {
	tool    string
	subject subject
	// malformed says that the subject could not be read from the arguments.
	malformed bool

	line *shell.Line
	// paths are where a file's name leads and, if that differs, what it says. A tool of the user's has none.
	paths []string
	url   *url.URL
	site  web.Site
	// named is the agent or the skill.
	named string
	// background says that the command is left running.
	background bool
}

func (p *Policy) request(call Call) *request {
	q := &request{tool: call.Tool}
	var value string
	ok := true
	switch call.Tool {
	case shellTool:
		q.subject = commands
		value, ok = argument(call.Arguments, "command")
		q.line, q.background = shell.Analyse(value), string(fieldsOf(call.Arguments)["background"]) == "true"
	case readTool, listTool, searchTool, writeTool, editTool:
		q.subject = kinds[call.Tool].subject
		value, ok = argument(call.Arguments, "path")
		q.paths = p.names(call, value)
	case fetchTool:
		q.subject = pages
		value, _ = argument(call.Arguments, "url")
		var err error
		if q.url, err = url.Parse(value); err == nil {
			q.site, err = web.SiteOf(q.url)
		}
		ok = err == nil
	case agentTool:
		q.subject = agents
		q.named, ok = argument(call.Arguments, "agent")
	case skillTool:
		q.subject = skills
		q.named, ok = argument(call.Arguments, "name")
	default:
		if call.Tracking == events.TrackFiles {
			q.subject = edits
		}
	}
	q.malformed = !ok
	return q
}

// names returns the absolute names of a file, with the one that is free of links first.
func (p *Policy) names(call Call, name string) []string {
	written := path.Clean(name)
	if !path.IsAbs(name) {
		written = path.Join(p.place.Workspace, name)
	}
	if call.Resolve != nil {
		if target := call.Resolve(name); target != "" && target != written {
			return []string{target, written}
		}
	}
	return []string{written}
}

// argument reads a string as package tools does: a key's letter case counts, the
// last of two equal keys wins, and what is absent or null is empty.
func argument(arguments events.JSON, key string) (value string, ok bool) {
	text := bytes.TrimSpace([]byte(arguments))
	var fields map[string]json.RawMessage
	if len(text) > 0 && json.Unmarshal(text, &fields) != nil {
		return "", false
	}
	if field, found := fields[key]; found {
		ok = json.Unmarshal(field, &value) == nil
		return value, ok
	}
	// A decoder that ignores case would find a value here.
	for other := range fields {
		if strings.EqualFold(other, key) {
			return "", false
		}
	}
	return "", true
}
