package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

func (a *app) holdCommand() *cobra.Command {
	var release bool
	var reason string
	cmd := &cobra.Command{
		Use:   "hold ID",
		Short: "Keep a session from being erased or collected",
		Args:  takes(1, 1),
		RunE: a.withSession(func(ctx context.Context, rt *runners.Runtime, s *client.Session, _ []string) (err error) {
			outcome := "held"
			switch {
			case release && reason != "":
				return events.Invalidf("--reason goes with a hold, not with --release: leave one out")
			case release:
				outcome, err = "released", rt.Release(ctx, s.ID())
			default:
				err = rt.Hold(ctx, s.ID(), reason)
			}
			switch {
			case err != nil:
				return err
			case a.json:
				a.out.JSON(struct {
					Session events.SessionID `json:"session"`
					Held    bool             `json:"held"`
				}{s.ID(), !release})
			default:
				a.out.Line(screen.Plain, "%s %s", s.ID(), outcome)
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&release, "release", false, "end the hold")
	cmd.Flags().StringVar(&reason, "reason", "", "record `TEXT` with the hold")
	return cmd
}
