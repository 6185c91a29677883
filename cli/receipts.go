package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/projections/store"
	"github.com/spool-runtime/spool/projections/timeline"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

func (a *app) receiptsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "receipts ID",
		Short: "List a session's tool calls, how each ended and how much it changed",
		Args:  takes(1, 1),
		RunE: a.withSession(func(ctx context.Context, rt *runners.Runtime, s *client.Session, _ []string) error {
			summary, receipts, err := querySession(ctx, a, rt, s, (*store.DB).Receipts)
			if err != nil {
				return err
			}
			var rows [][]string
			for _, r := range receipts {
				if a.json {
					a.out.JSON(r)
					continue
				}
				took := "-"
				if r.Duration > 0 {
					took = timeline.Brief(r.Duration).String()
				}
				rows = append(rows, []string{
					strconv.FormatUint(r.Seq, 10), strconv.Itoa(r.Turn), r.Tool, string(r.Outcome),
					took, screen.Changed(r.Diff), timeline.Arguments(r.Arguments),
				})
			}
			a.printTable([]string{"EVENT", "TURN", "TOOL", "OUTCOME", "TOOK", "CHANGED", "ARGUMENTS"}, rows, "no tool call has ended in this session")
			return damaged(summary, false)
		}),
	}
}
