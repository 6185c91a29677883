package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
)

func (a *app) approvalsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "approvals [ID]",
		Short: "List the calls that wait for an approval",
		Long:  "List what every session of the namespace waits for. With an ID, print that session's call whole, with its diff.",
		Args:  takes(0, 1),
		RunE: a.withRuntime(func(ctx context.Context, rt *runners.Runtime, args []string) error {
			open, err := a.approvals(ctx, rt, args)
			switch {
			case err != nil:
				return err
			case a.json:
				for _, approval := range open {
					a.out.JSON(approval)
				}
			case len(open) == 0:
				a.progress.Line(screen.Plain, "nothing waits for an approval")
			case len(args) == 0:
				a.listApprovals(open)
			default:
				for _, approval := range open {
					a.out.Question(approval.ApprovalRequested)
					a.printAnswers(a.out, approval)
				}
			}
			return nil
		}),
	}
}

func (a *app) approvals(ctx context.Context, rt *runners.Runtime, args []string) (open []projections.Approval, err error) {
	if len(args) == 0 {
		all, err := a.sessions(ctx, rt)
		for _, s := range all {
			open = append(open, s.Approvals...)
		}
		return open, err
	}
	id, err := a.sessionID(ctx, rt, args[0])
	if err != nil {
		return nil, err
	}
	summary, err := rt.Session(id).Summary(ctx)
	return summary.Approvals, err
}

func (a *app) listApprovals(open []projections.Approval) {
	var rows [][]string
	for _, approval := range open {
		rows = append(rows, []string{
			string(approval.Session), string(approval.ID), approval.Time.Local().Format(time.DateTime), screen.Call(approval.Tool, approval.Arguments),
		})
	}
	a.out.Table([]string{"SESSION", "APPROVAL", "SINCE", "CALL"}, rows)
	a.progress.Line(screen.Dim, "`spool approvals SESSION` shows a call whole")
}

// printAnswers writes the commands that answer an approval.
func (a *app) printAnswers(to *screen.Screen, approval projections.Approval) {
	session, id := string(approval.Session), string(approval.ID)
	to.Line(screen.Plain, "To answer:\n  %s", a.commandLine("approve", session, id))
	if len(approval.Always) > 0 {
		to.Line(screen.Plain, "  %s    # saves %s", a.commandLine("approve", session, id, "--always"), screen.Rules(approval.Always))
	}
	to.Line(screen.Plain, "  %s", a.commandLine("deny", session, id))
}

// noteWaiting says what a session waits for, if anything.
func (a *app) noteWaiting(summary projections.Summary) {
	for _, approval := range summary.Approvals {
		if a.json {
			return
		}
		a.progress.Line(screen.Yellow, "spool: session %s is waiting for approval of %s", summary.Session,
			screen.Clip(screen.Call(approval.Tool, approval.Arguments), a.progress.Width))
		a.progress.Line(screen.Plain, "To read it whole:\n  %s", a.commandLine("approvals", string(summary.Session)))
		a.printAnswers(a.progress, approval)
	}
}
