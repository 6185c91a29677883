package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/config"
	"github.com/spool-runtime/spool/cli/internal/report"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

func (a *app) waitCommand() *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "wait ID...",
		Short: "Wait for detached runs and print their answers",
		Long:  "Wait for each session in turn. The exit status is that of `spool run`, for the first that did not complete.",
		Args:  takes(1, -1),
		RunE: a.withRuntime(func(ctx context.Context, rt *runners.Runtime, args []string) error {
			// Ids come first, so that a mistake shows at once and the timeout covers only the waiting.
			var ids []events.SessionID
			for _, arg := range args {
				id, err := a.knownSession(ctx, rt, arg)
				if err != nil {
					return err
				}
				ids = append(ids, id)
			}
			if timeout > 0 {
				var stop context.CancelFunc
				ctx, stop = context.WithTimeout(ctx, timeout)
				defer stop()
			}
			var first error
			for _, id := range ids {
				before, _ := rt.Session(id).Summary(ctx) // the wait meets the same error
				a.noteWait(before)
				summary, err := rt.Session(id).Wait(ctx, "", client.Observer{Event: a.notePassed()})
				switch {
				case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
					return &exitError{status: exitLimit, code: "timeout",
						message: fmt.Sprintf("session %s has not ended after %s: wait again, or check that its pool has a runner%s", id, timeout, onHost(before))}
				case err != nil:
					return err
				case a.json:
					a.out.JSON(report.Of(summary))
				default:
					a.printAnswer(summary)
				}
				a.noteWorktrees(summary)
				a.noteWaiting(ctx, rt, summary)
				first = cmp.Or(first, verdict(summary))
			}
			return first
		}),
	}
	cmd.Flags().Var(config.Duration(&timeout), "timeout", "give up after this `DURATION`, with exit status 4; the runs go on")
	return cmd
}

// onHost names the host whose runners alone can take a session, if there is one.
func onHost(s projections.Summary) string {
	if s.Host == "" {
		return ""
	}
	return " on host " + s.Host
}

// notePassed says why runners leave a session to others, once for each reason.
func (a *app) notePassed() func(events.Event) {
	seen := map[events.Text]bool{}
	return func(e events.Event) {
		if passed, ok := e.Data.(events.SessionPassed); ok && !seen[passed.Reason] {
			seen[passed.Reason] = true
			a.noteWait(projections.Summary{Session: e.Session, Lack: passed.Reason})
		}
	}
}
