package screen

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/timeline"
)

// callWidth leaves room for the paths on a narrow terminal.
const callWidth = 30

// Checkpoints writes a table of checkpoints.
func (s *Screen) Checkpoints(list []projections.Checkpoint) {
	var rows [][]string
	for _, c := range list {
		turn, call := strconv.Itoa(c.Turn), c.Tool
		if c.Rewind != nil {
			turn, call = "-", "rewind to "+string(c.Rewind.To)
		} else if arguments := timeline.Arguments(c.Arguments); arguments != timeline.Paths(c.Paths) {
			call += " " + arguments
		}
		when := c.Time.Local().Format(time.DateOnly)
		if when == time.Now().Format(time.DateOnly) {
			when = c.Time.Local().Format(time.TimeOnly)
		}
		rows = append(rows, []string{string(c.ID), string(c.Status), turn, when, Clip(call, max(callWidth, s.Width/3)), cmp.Or(timeline.Paths(c.Paths), "-")})
	}
	s.Table([]string{"CHECKPOINT", "STATUS", "TURN", "WHEN", "CALL", "PATHS"}, rows)
}

var reasons = map[events.Code]string{
	events.CodeExternalModified: "you or another program changed it",
	events.CodeContested:        "another session was changing files at the same time",
	events.CodeNotRestorable:    "its content was not kept, being too large or unreadable",
}

// rewindSubject says what goes back, and how far. A whole run goes back with its prompt.
func rewindSubject(session events.SessionID, scope events.Scope, to events.CheckpointID, wholeRun bool) string {
	what := "the files and the conversation"
	if scope != events.ScopeBoth {
		what = "only the " + string(scope)
	}
	if wholeRun {
		return fmt.Sprintf("%s of session %s to just before the run that made checkpoint %s", what, session, to)
	}
	return fmt.Sprintf("%s of session %s to just before checkpoint %s", what, session, to)
}

// Preview writes what a rewind would do.
func (s *Screen) Preview(session events.SessionID, p projections.Preview, wholeRun bool) {
	s.Line(Plain, "This would rewind %s.", rewindSubject(session, p.Scope, p.Checkpoint, wholeRun))
	s.rewindFiles(p.Scope, p.Files, "restore", "delete")
	for _, file := range p.Unsafe {
		s.Line(Yellow, "  %-8s  %s: %s", "unsafe", timeline.Path(file.Path), cmp.Or(reasons[file.Reason], string(file.Reason)))
	}
	s.Cautions(p)
	if p.Scope != events.ScopeConversation {
		s.Line(Dim, "Not covered: %s.", strings.Join(p.NotCovered, "; "))
	}
}

// Cautions writes what a rewind takes back that the user may not expect, if there is any.
func (s *Screen) Cautions(p projections.Preview) {
	if len(p.LaterPrompts) > 0 {
		s.Line(Yellow, "These later prompts go back too, with their answers. `spool undo --scope files` keeps the conversation.")
	}
	for _, prompt := range p.LaterPrompts {
		s.Line(Yellow, "  %s", Clip(string(prompt), 100))
	}
	s.cautionPaths("It is not known who changed these files during a call, so the changes may be yours:", p.Doubtful())
	s.cautionPaths("You or another program changed these files during a call. They go back to that version, which has an earlier change of the agent's:", p.Partial())
}

func (s *Screen) cautionPaths(heading string, paths []events.Path) {
	if len(paths) > 0 {
		s.Line(Yellow, "%s", heading)
	}
	for _, path := range paths {
		s.Line(Yellow, "  %s", timeline.Path(path))
	}
}

// Rewound writes what a rewind did.
func (s *Screen) Rewound(session events.SessionID, r projections.RewindReceipt) {
	s.Line(Plain, "Rewound %s.", rewindSubject(session, r.Request.Scope, r.Request.To, r.Request.Run))
	s.rewindFiles(r.Request.Scope, r.Files, "restored", "deleted")
	for _, path := range r.Skipped {
		s.Line(Yellow, "  %-8s  %s", "skipped", timeline.Path(path))
	}
}

func (s *Screen) rewindFiles(scope events.Scope, files []projections.RewindFile, restore, remove string) {
	if len(files) == 0 && scope != events.ScopeConversation {
		s.Line(Dim, "  (no file to restore or delete)")
	}
	for _, file := range files {
		style, verb := Green, restore
		if file.Action == projections.ActionDelete {
			style, verb = Red, remove
		}
		s.Line(style, "  %-8s  %s", verb, timeline.Path(file.Path))
	}
}
