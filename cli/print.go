package cli

import (
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/timeline"
)

func (a *app) printAnswer(summary projections.Summary) {
	if summary.Kind.RunsScript() {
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
		a.progress.Line(screen.Plain, "kept the worktree of branch %s: %s", w.Branch, timeline.Path(w.Dir))
	}
}

// printTable prints the rows of a list or, unless that went out as JSON, says that there are none.
func (a *app) printTable(heading []string, rows [][]string, none string, args ...any) {
	if len(rows) > 0 {
		a.out.Table(heading, rows)
	} else if !a.json {
		a.progress.Line(screen.Plain, none, args...)
	}
}
