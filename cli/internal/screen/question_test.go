package screen

import (
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
)

func question(q events.ApprovalRequested) (string, int) {
	var out strings.Builder
	s := New(&out)
	s.Terminal, s.Width = true, 40
	q.Tool, q.Rule = "tool", "mode ask"
	rows := s.Question(q)
	return strings.TrimPrefix(out.String(), "tool needs approval (mode ask)\n"), rows
}

func TestAQuestionHidesNothing(t *testing.T) {
	t.Parallel()
	patch := events.FileDiff{Path: "a", Kind: events.DiffEdit, Added: 1, Patch: "+one\r\n"}
	for _, c := range []struct {
		arguments events.JSON
		diff      *events.Diff
		want      string
	}{
		{`{"command":"a\rb\u001b[2K\nAllow?"}`, nil, "  command:\n  │ a\\rb\\x1b[2K\n  │ Allow?\n"},
		{`{"command":"é\u202e\u200b\u00a0\u3164"}`, nil, "  command:\n  │ é\\u202e\\u200b\\u00a0\\u3164\n"},
		{`{"command":"ls","Command":"rm","background":true}`, nil, "  command:\n  │ ls\n  Command:\n  │ rm\n  background:\n  │ true\n"},
		{events.JSON(`{"a":"` + strings.Repeat("x", 36) + `end"}`), nil, "  a:\n  │ " + strings.Repeat("x", 36) + "\n  ┆ end\n"},
		{`{"a":`, nil, "  arguments:\n  │ {\"a\":\n"},
		{`{"path":"a"}`, &events.Diff{Files: []events.FileDiff{patch}}, "  edit a +1 -0\n  │ +one\\r\n"},
		{`{"path":"a"}`, &events.Diff{Files: []events.FileDiff{patch}, Truncated: true},
			"  edit a +1 -0\n  │ +one\\r\n  The diff does not show it all. The whole call is:\n  path:\n  │ a\n"},
	} {
		got, rows := question(events.ApprovalRequested{Arguments: c.arguments, Diff: c.diff})
		if got != c.want || rows != 1+strings.Count(got, "\n") {
			t.Errorf("%s takes %d rows:\n%s\nwant:\n%s", c.arguments, rows, got, c.want)
		}
	}
}
