package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/config"
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
)

func (a *app) importCommand() *cobra.Command {
	var task runners.Task
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Store another agent's recording, or a bundle, as a session",
		Long: "Read a recording from ATIF, Claude Code, SWE-agent, OpenHands, NeMo Gym or a list of OpenAI messages or items,\n" +
			"and print the new session's id. The content decides the format. What had to be patched goes to standard error.\n" +
			"The session goes on in this directory: with --model, or else with the model that is configured then.\n" +
			"A bundle from `spool export --format bundle` is verified, and then stored as it is, under its own ids.",
		Example: "  spool show \"$(spool import run.traj)\"\n  spool import trajectory.json --session old && spool eval old --model " + example("openai"),
		Args:    takes(1, 1),
		RunE: a.withRuntime(func(ctx context.Context, rt *runners.Runtime, args []string) error {
			if args[0] == "-" {
				return events.Invalidf("import cannot read standard input: save the recording to a file, and name that")
			}
			if runners.IsBundle(args[0]) {
				return a.importBundle(ctx, rt, args[0], task.Session)
			}
			// A default model never gave these replies, so it is left for the day that the session goes on.
			a.config.Settings.Model = a.config.Flagged.Model
			if err := a.freshTask(&task); err != nil {
				return err
			}
			summary, origin, err := rt.Import(ctx, args[0], task)
			if err != nil {
				return err
			}
			if a.json {
				a.out.JSON(struct {
					projections.Summary
					Format  string        `json:"format"`
					Patches []events.Text `json:"patches"`
				}{summary, origin.Format, append([]events.Text{}, origin.Patches...)})
			} else {
				a.out.Line(screen.Plain, "%s", summary.Session)
				a.progress.Line(screen.Plain, "imported %s (%s)", screen.Count(summary.Turns, "turn"), origin.Format)
			}
			for _, patch := range origin.Patches {
				a.progress.Line(screen.Yellow, "patched: %s", screen.Clip(string(patch), maxErrorLength))
			}
			return nil
		}),
	}
	cmd.Flags().Var(config.NewSession(&task.Session, lastSession), "session", "the new session's `ID` (default: a random one)")
	a.config.Offer(cmd.Flags(), "model", "instructions")
	return cmd
}
