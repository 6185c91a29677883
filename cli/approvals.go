package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/answer"
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/timeline"
	"github.com/spool-runtime/spool/runners"
)

func (a *app) approvalsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "approvals [ID]",
		Short: "List the calls that wait for an approval",
		Long:  "List what every session of the namespace waits for. With an ID, print that session's call whole, with its diff.",
		Args:  takes(0, 1),
		RunE: a.withRuntime(func(ctx context.Context, rt *runners.Runtime, args []string) error {
			open, err := a.openApprovals(ctx, rt, args)
			switch {
			case err != nil:
				return err
			case a.json:
				for _, q := range open {
					a.out.JSON(q)
				}
			case len(open) == 0:
				a.progress.Line(screen.Plain, "nothing waits for an approval")
			case len(args) == 0:
				a.listApprovals(open)
			default:
				for _, q := range open {
					if q.Root != "" {
						a.out.Line(screen.Bold, "%s asks:", q.who())
					}
					a.out.Question(q.ApprovalRequested)
					a.out.Unseen(q.Messages)
					a.printAnswers(a.out, q)
				}
			}
			return nil
		}),
	}
}

// question is an approval with who asks. Root and Asker are set if that is a child.
type question struct {
	projections.Approval
	Root  events.SessionID `json:"root,omitempty"`
	Asker events.Text      `json:"asker,omitempty"`
}

// questionOf leaves a child unnamed if its log cannot be read: the approval can still be answered.
func questionOf(ctx context.Context, rt *runners.Runtime, approval projections.Approval) question {
	q := question{Approval: approval}
	if origin, err := rt.Session(approval.Session).Origin(ctx); err == nil && origin.Parent != "" {
		q.Root, q.Asker = origin.Root, origin.Label
	}
	return q
}

func (q question) who() string {
	if q.Asker == "" {
		return "agent " + string(q.Session)
	}
	return fmt.Sprintf("agent %s (%s)", screen.Visible(screen.Clip(string(q.Asker), events.MaxIDLength)), q.Session)
}

func (a *app) openApprovals(ctx context.Context, rt *runners.Runtime, args []string) (open []question, err error) {
	all := make([]projections.Summary, 1)
	var id events.SessionID
	if len(args) == 0 {
		all, err = a.sessions(ctx, rt)
	} else if id, err = a.sessionID(ctx, rt, args[0]); err == nil {
		all[0], err = rt.Session(id).Summary(ctx)
	}
	for _, approval := range answer.Open(all) {
		open = append(open, questionOf(ctx, rt, approval))
	}
	return open, err
}

func (a *app) listApprovals(open []question) {
	var rows [][]string
	for _, q := range open {
		call := timeline.CallTitle(q.Tool, q.Arguments)
		if q.Root != "" {
			call = q.who() + ": " + call
		}
		rows = append(rows, []string{string(cmp.Or(q.Root, q.Session)), string(q.ID), q.Time.Local().Format(time.DateTime), call})
		for _, m := range q.Messages {
			rows = append(rows, []string{"", "", "", "then a message arrived: " + string(m.Text)})
		}
	}
	a.out.Table([]string{"SESSION", "APPROVAL", "SINCE", "CALL"}, rows)
	a.progress.Line(screen.Dim, "`spool approvals SESSION` shows a call whole")
}

// printAnswers writes the commands that answer an approval.
func (a *app) printAnswers(to *screen.Screen, q question) {
	session, id := string(q.Session), string(q.ID)
	to.Line(screen.Plain, "To answer:\n  %s", a.commandLine("approve", session, id))
	if len(q.Always) > 0 {
		to.Line(screen.Plain, "  %s    # saves %s", a.commandLine("approve", session, id, "--always"), screen.Rules(q.Always))
	}
	to.Line(screen.Plain, "  %s", a.commandLine("deny", session, id))
}

// noteWaiting says what a session waits for, if anything.
func (a *app) noteWaiting(ctx context.Context, rt *runners.Runtime, summary projections.Summary) {
	a.noteWaits(summary)
	for _, approval := range summary.Approvals {
		if a.json {
			return
		}
		q, by := questionOf(ctx, rt, approval), ""
		if q.Session != summary.Session {
			by = ", which " + q.who() + " asks for"
		}
		a.progress.Line(screen.Yellow, "spool: session %s is waiting for approval of %s%s", summary.Session,
			screen.Clip(timeline.CallTitle(q.Tool, q.Arguments), a.progress.Width), by)
		a.progress.Unseen(q.Messages)
		a.progress.Line(screen.Plain, "To read it whole:\n  %s", a.commandLine("approvals", string(q.Session)))
		a.printAnswers(a.progress, q)
	}
}
