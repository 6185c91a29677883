package cli

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
)

// runReport is a summary as JSON shows it. Its own fields hide the summary's, and keep their place.
type runReport struct {
	Session events.SessionID `json:"session"`
	Status  string           `json:"status"`
	// Result is a workflow's value itself, and an agent's text.
	Result events.JSON `json:"result"`
	projections.Summary
}

func reportOf(s projections.Summary) runReport {
	r := runReport{Session: s.Session, Status: string(s.Status), Result: cmp.Or(events.JSON(s.Result), "null"), Summary: s}
	if s.Kind != events.KindWorkflow {
		var text bytes.Buffer
		enc := json.NewEncoder(&text)
		enc.SetEscapeHTML(false)
		_ = enc.Encode(s.Result) // text always encodes
		r.Result = events.JSON(text.String())
	}
	return r
}

func (a *app) printAnswer(summary projections.Summary) {
	if summary.Kind == events.KindWorkflow {
		summary.Result = events.Text(screen.SafeJSON(string(summary.Result)))
	}
	a.out.Print(screen.Plain, string(summary.Result))
	a.out.EndLine()
}

// noteWorktrees names those that a session and its children have left, since their changes are nowhere else.
func (a *app) noteWorktrees(summary projections.Summary) {
	if a.json {
		return
	}
	for _, w := range summary.Worktrees {
		a.progress.Line(screen.Plain, "kept the worktree of branch %s: %s", w.Branch, screen.Path(w.Dir))
	}
}
