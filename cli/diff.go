package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/config"
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections/timeline"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

func (a *app) diffCommand() *cobra.Command {
	var only events.CheckpointID
	cmd := &cobra.Command{
		Use:   "diff ID",
		Short: "Print what a session changed, as a patch",
		Long: "Print the sum of a session's changes to files, from its log and not from the disk.\n" +
			"In a pipe or a file it is an exact patch, which `git apply` takes.",
		Example: "  spool diff last\n  spool diff last --checkpoint CHECKPOINT\n  spool diff last | git -C ../other apply",
		Args:    takes(1, 1),
		RunE: a.withSession(func(ctx context.Context, rt *runners.Runtime, s *client.Session, _ []string) error {
			// The patch is held back until it is whole, since git would apply half of one.
			var patch strings.Builder
			skipped, err := rt.Diff(ctx, s.ID(), only, &patch)
			switch {
			case err != nil:
				return err
			case a.json:
				a.out.JSON(struct {
					Patch   events.Text   `json:"patch"`
					Skipped []events.Path `json:"skipped"`
				}{events.Text(patch.String()), append([]events.Path{}, skipped...)})
			case patch.Len() == 0 && len(skipped) == 0:
				a.progress.Line(screen.Plain, "no file differs")
			default:
				a.out.Patch(patch.String())
			}
			if len(skipped) > 0 {
				a.warn("the patch leaves out " + screen.Count(len(skipped), "path") + " whose content was not kept: " + timeline.Paths(skipped))
			}
			return nil
		}),
	}
	cmd.Flags().Var(config.Given(&only), "checkpoint", "print only what `CHECKPOINT` changed")
	return cmd
}
