package cli

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/pflag"

	"github.com/spool-runtime/spool/cli/internal/report"
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

// viewFlags say how a run is shown.
type viewFlags struct {
	quiet, streamJSON bool
	// calls are those of the reply that a resumed run is in the middle of.
	calls []projections.Call
	// recalls says that it has children from before, and reuses is the run that a workflow takes results from.
	recalls bool
	reuses  events.SessionID
}

func (v *viewFlags) declare(flags *pflag.FlagSet) {
	flags.BoolVarP(&v.quiet, "quiet", "q", false, "show no progress")
	flags.BoolVar(&v.streamJSON, "stream-json", false, "print each event as JSON when it happens, and nothing else")
}

// foreground shows a run and then its result.
func (a *app) foreground(ctx context.Context, rt *runners.Runtime, task runners.Task, view viewFlags,
	run func(context.Context, runners.Task) (projections.Summary, error),
) error {
	progress := a.progress
	if view.quiet || view.streamJSON {
		progress = screen.New(io.Discard)
	}
	live := screen.NewLive(progress, task.Session)
	live.Warn = a.warn
	live.Timeline.Resume(view.calls)
	task.Observer, task.Ask = live.Observer(), a.asker(rt)
	task.Answer, task.StayForSignals = a.answerer(task.Session), task.Ask != nil
	if view.streamJSON {
		task.Observer = client.Observer{Event: func(e events.Event) {
			a.out.JSON(e)
			live.Event(e) // it shows nothing but the warnings
		}}
	}
	if view.recalls {
		task.Observer.Event = recall(ctx, rt.Session(task.Session), live, task.Observer.Event)
	}
	stop := func() {}
	if progress.Redraws() {
		stop = redrawUntilStopped(ctx, rt, live, &task)
	}
	summary, err := run(ctx, task)
	stop()
	progress.Clear()
	if err != nil && (!errors.Is(err, context.Canceled) || summary.Status != events.StatusCancelled) {
		return err
	}
	switch {
	case view.streamJSON:
	case a.json:
		a.out.JSON(report.Of(summary))
	case !live.Answered || !a.out.Terminal:
		a.printAnswer(summary)
	}
	live.End(summary)
	if view.reuses != "" && !a.json {
		a.progress.Line(screen.Plain, "reused %s of run %s", screen.Count(summary.Reused, "agent"), view.reuses)
	}
	if summary.Portable && !a.json {
		progress.Line(screen.Dim, "the workspace is portable, so no file here has changed: `%s` prints its changes", a.commandLine("diff", string(summary.Session)))
	}
	a.noteWorktrees(summary)
	a.noteEmptied(summary)
	if live.Refusal != "" && !view.streamJSON {
		a.warn("a call was refused (" + string(live.Refusal) + "): `spool show " + string(summary.Session) + "` says why")
	}
	a.noteWaiting(ctx, rt, summary)
	return verdict(summary)
}
