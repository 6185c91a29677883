package screen

import (
	"slices"

	"github.com/spool-runtime/spool/cli/internal/tree"
	"github.com/spool-runtime/spool/events"
)

// Recall tells the view of an event from before it began, and shows nothing.
func (v *Live) Recall(e events.Event) { v.Tree.Apply(e) }

// children gives a file a line for each start and end. A terminal has those on its board, and keeps only what went wrong.
func (v *Live) children(e events.Event) {
	switch data := e.Data.(type) {
	case events.WorkflowPhase:
		if !v.screen.Redraws() {
			v.begin()
			v.screen.Line(Bold, "phase %s", Clip(string(data.Title), v.screen.Width-6))
		}
	case events.WorkflowLogged:
		v.begin()
		v.screen.Line(Plain, "log: %s", Clip(string(data.Text), max(v.screen.Width-5, blockedWidth)))
	}
	if m := v.Tree.Apply(e); m != nil && (!v.screen.Redraws() || m.Error != nil) {
		v.begin()
		v.screen.row(memberRow(m, "  ", v.screen.Width))
		v.latest = -1
	}
}

// Redraw shows the phases, the children at work and their spend, until the next write.
func (v *Live) Redraw() {
	if v.screen.midLine {
		return
	}
	if v.Tree.Workflow == "" && !slices.ContainsFunc(v.Tree.Members, (*tree.Member).Live) {
		return
	}
	rows := board(&v.Tree, "")
	if room := v.screen.Height - 3; len(rows) > room {
		rows = append(rows[:room], Row{Dim, "(" + Count(len(rows)-room, "line") + " more)"})
	}
	v.screen.Board(append(rows, Row{Dim, spent(v.Tree.Spend())}))
}
