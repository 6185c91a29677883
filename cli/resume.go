package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

func (a *app) resumeCommand() *cobra.Command {
	var view viewFlags
	cmd := &cobra.Command{
		Use:   "resume ID",
		Short: "Carry on with a run that was killed, failed or cancelled, or after an approval, a fork or a rewind",
		Long: "Carry on from the log, with the settings recorded there. Flags change them.\n" +
			"For a session that has completed, print its answer and add nothing.\nIf its workspace has been moved, -C names the new place.",
		Example: "  spool resume last\n  spool resume last --max-turns 1000",
		Args:    takes(1, 1),
		PreRun:  func(*cobra.Command, []string) { a.json = a.json || view.streamJSON },
		RunE: a.withSession(func(ctx context.Context, rt *runners.Runtime, s *client.Session, _ []string) error {
			return a.resume(ctx, rt, s, view)
		}),
	}
	cmd.Flags().AddFlagSet(a.config.RunFlags)
	view.declare(cmd.Flags())
	return cmd
}

func (a *app) resume(ctx context.Context, rt *runners.Runtime, s *client.Session, view viewFlags) error {
	if err := a.relocate(ctx, rt, s.ID()); err != nil {
		return err
	}
	change, current, err := a.change(ctx, s)
	if err != nil {
		return err
	}
	// It takes no model to print an answer, and a workflow's calls can name their own.
	isWorkflow := current.Kind.RunsScript()
	if missing := a.needModel(&change, current.Settings.Model); missing != nil && !isWorkflow && current.Summary().Status != events.StatusCompleted {
		return missing
	}
	view.calls, view.recalls = current.Reply.Calls, isWorkflow || len(current.Family.Children) > 0
	return a.foreground(ctx, rt, runners.Task{Session: s.ID(), Settings: change}, view, rt.Resume)
}
