package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections/timeline"
	"github.com/spool-runtime/spool/runners"
)

// addDecidedFlag adds --decided to the approvals command.
func (a *app) addDecidedFlag(cmd *cobra.Command) *cobra.Command {
	decided := cmd.Flags().Bool("decided", false, "list the answers instead: who approved or denied what, and whether that was proven")
	open := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *decided {
			return a.withRuntime(a.listDecided)(cmd, args)
		}
		return open(cmd, args)
	}
	return cmd
}

func (a *app) listDecided(ctx context.Context, rt *runners.Runtime, args []string) (err error) {
	var id events.SessionID
	if len(args) > 0 {
		if id, err = a.knownSession(ctx, rt, args[0]); err != nil {
			return err
		}
	}
	answers, err := rt.Decisions(ctx, id)
	var rows [][]string
	for _, d := range answers {
		if a.json {
			a.out.JSON(d)
			continue
		}
		proof := "claimed"
		if d.Proven {
			proof = "proven"
		} else if d.PassedOn {
			proof = "via parent"
		}
		rows = append(rows, []string{
			string(d.Session), d.Time.Local().Format(time.DateTime), string(d.Decision), screen.Clip(string(d.Actor), events.MaxIDLength), proof, timeline.CallTitle(d.Tool, d.Arguments),
		})
	}
	if len(rows) > 0 {
		a.out.Table([]string{"SESSION", "TIME", "DECISION", "ACTOR", "PROOF", "CALL"}, rows)
	} else if !a.json && err == nil {
		a.progress.Line(screen.Plain, "no approval has been answered")
	}
	return err
}
