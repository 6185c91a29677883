package cli

import (
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
)

// noteWaits says how to end the waits of a session that are not for approvals.
func (a *app) noteWaits(summary projections.Summary) {
	if a.json {
		return
	}
	for _, wait := range summary.Waits {
		if wait.Kind == events.WaitSignal {
			a.progress.Line(screen.Yellow, "spool: session %s is waiting for the signal %s", summary.Session, wait.Signal)
			a.progress.Line(screen.Plain, "To send it:\n  %s", a.commandLine("signal", string(wait.Session), wait.Signal))
		}
	}
	questions := summary.Questions()
	for _, question := range questions {
		a.progress.Line(screen.Yellow, "spool: session %s is waiting for an answer", summary.Session)
		a.progress.Inquiry(question, summary.Session)
		args := []string{"answer", string(summary.Session), "TEXT"}
		if len(questions) > 1 {
			args = append(args, "--question", string(question.ID))
		}
		a.progress.Line(screen.Plain, "To answer:\n  %s", a.commandLine(args...))
	}
}
