package guard_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/bench/mutate"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
)

// The rules that "always" would save for a shell line do allow that line.
func FuzzDecide(f *testing.F) {
	for _, line := range mutate.Corpus(slices.Concat(plainlyRun, covertlyRun), 500) {
		f.Add(line, "Bash(ls *)")
	}
	f.Fuzz(func(t *testing.T, line, rule string) {
		s := settings(events.ModeAsk, "+"+rule, "-Bash(zap *)")
		p, err := guard.NewPolicy(s, place)
		if err != nil {
			return
		}
		always := p.Decide(call("shell", line)).Always
		s = s.With(events.Settings{Permissions: events.Permissions{Allow: always}})
		if len(always) > 0 {
			wantLines(t, policyIn(t, s, place), guard.Allow, line)
		}
	})
}

// A rule is refused in one line, or else it denies at least the calls that it would allow.
func FuzzRule(f *testing.F) {
	for _, rule := range mutate.Corpus([]string{
		"Bash(go test *)", "Bash(npm run build:*)", "Read(.env)", "Read(~/notes/*.md)", "Edit(docs/**)", "Edit(//tmp/{a,b}/[x-z]?)",
		"WebFetch(domain:go.dev)", "Network(domain:*.example.com:443)", "mcp__server__tool", "mcp__server__*", "Agent(reviewer)", "WebSearch",
	}, 1000) {
		f.Add(rule)
	}
	calls := []guard.Call{
		call("shell", "go test ./..."), call("write_file", "docs/a.md"), call("edit_file", ".env"),
		call("web_fetch", "https://example.com/a"), call("mcp__server__tool", ""), call("web_search", ""),
	}
	f.Fuzz(func(t *testing.T, rule string) {
		allows, err := guard.NewPolicy(settings(events.ModeAsk, "+"+rule), place)
		if err != nil {
			if !errors.Is(err, events.ErrInvalid) || strings.ContainsAny(err.Error(), "\r\n") {
				t.Fatalf("not a one-line ErrInvalid: %q", err)
			}
			return
		}
		denies := policy(t, events.ModeAsk, "-"+rule)
		for _, c := range calls {
			if allows.Decide(c).Action == guard.Allow && denies.Decide(c).Action != guard.Deny {
				t.Fatalf("it allows %+v, and does not deny it", c)
			}
		}
	})
}
