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
	if rows := v.Children(v.screen.Height - 3); rows != nil && !v.screen.midLine {
		v.screen.Board(rows)
	}
}

// Children returns at most room rows on the phases and the children at work, and one or two that sum up. With none at work it returns nil.
func (v *Live) Children(room int) []Row {
	if v.Tree.Workflow == "" && !slices.ContainsFunc(v.Tree.Members, (*tree.Member).Live) {
		return nil
	}
	rows := board(&v.Tree, "")
	if len(rows) > room {
		rows = append(rows[:room], Row{Dim, "(" + Count(len(rows)-room, "line") + " more)"})
	}
	return append(rows, Row{Dim, spent(v.Tree.Spend())})
}
