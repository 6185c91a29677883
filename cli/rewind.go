package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/config"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

func (a *app) rewindCommand() *cobra.Command {
	var (
		rewind runners.Rewind
		yes    bool
	)
	cmd := &cobra.Command{
		Use:   "rewind ID --to CHECKPOINT",
		Short: "Take files and conversation back to just before a checkpoint",
		Long: "Preview going back to just before a checkpoint. Nothing changes without --apply or --yes.\n" +
			"A file that somebody else has changed is never overwritten, and a rewind can itself be rewound.",
		Example: "  spool rewind last --to CHECKPOINT\n  spool rewind last --apply TOKEN\n" +
			"  spool rewind last --to CHECKPOINT --scope files --yes",
		Args: takes(1, 1),
		PreRunE: func(_ *cobra.Command, args []string) error {
			switch {
			case rewind.To == "" && rewind.Token == "":
				return events.Invalidf("--to is missing: name one of the checkpoints that `spool checkpoints %.80s` lists, or take back the last run with `spool undo`", args[0])
			case yes && rewind.Token != "":
				return events.Invalidf("--apply and --yes are both given: use one of them")
			case rewind.ID != "" && !yes && rewind.Token == "":
				return events.Invalidf("--idempotency-key needs --apply or --yes: a preview changes nothing")
			default:
				return nil
			}
		},
		RunE: a.withSession(func(ctx context.Context, rt *runners.Runtime, s *client.Session, _ []string) error {
			rewind.Move = a.workspaceMove()
			if yes || rewind.Token != "" {
				return a.applyRewind(ctx, rt, s.ID(), rewind, true)
			}
			return a.previewRewind(ctx, rt, s.ID(), rewind)
		}),
	}
	flags := cmd.Flags()
	flags.Var(config.Given(&rewind.To), "to", "the first `CHECKPOINT` to take back")
	flags.Var(config.Given(&rewind.Token), "apply", "apply the preview that gave `TOKEN`, unless anything has changed since")
	flags.BoolVarP(&yes, "yes", "y", false, "preview and apply in one step")
	flags.Var(config.Command(&rewind.ID), "idempotency-key", "a repeat with this `KEY` prints the first one's result, and does nothing")
	declareRewind(flags, &rewind)
	return cmd
}
