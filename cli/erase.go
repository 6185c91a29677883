package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections/store"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

func (a *app) eraseCommand() *cobra.Command {
	var opts runners.EraseOptions
	cmd := &cobra.Command{
		Use:   "erase ID",
		Short: "Remove a session and its children for good",
		Long: "Leave of a session and its children only a tombstone each. Their ids cannot be used again.\n" +
			"A session that is running, waiting or held is refused; a damaged one is not. Run it again to finish an erasure that was cut short.",
		Args: takes(1, 1),
		RunE: a.withSession(func(ctx context.Context, rt *runners.Runtime, s *client.Session, _ []string) error {
			removal, err := rt.Erase(ctx, s.ID(), opts)
			if err != nil {
				return err
			}
			return a.finishRemoval(ctx, rt, removal)
		}),
	}
	cmd.Flags().BoolVar(&opts.Cascade, "cascade", false, "erase its forks too")
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "list what would go and what is out of reach, and change nothing")
	return cmd
}

// finishRemoval discards this machine's projections, and prints the removal.
func (a *app) finishRemoval(ctx context.Context, rt *runners.Runtime, r runners.Removal) error {
	verb := "would erase"
	if !r.DryRun {
		verb = "erased"
	}
	if !r.DryRun && len(r.Sessions) > 0 {
		if err := store.Scrub(ctx, a.projectionsDir(), rt.Store()); err != nil {
			return err
		}
		// The damage of a source that stays is not this command's to report.
		if _, err := a.catalogOf(rt).Update(ctx); err != nil && !errors.Is(err, events.ErrCorrupt) {
			return err
		}
	}
	if a.json {
		a.out.JSON(r)
		return nil
	}
	if r.Archive != "" {
		a.out.Line(screen.Plain, "archived to %s", r.Archive)
	}
	a.out.Line(screen.Plain, "%s %s and %s", verb, screen.Count(len(r.Sessions), "session"), screen.Count(r.Blobs, "blob"))
	for _, id := range r.Sessions {
		a.out.Line(screen.Plain, "  session %s", id)
	}
	for _, dir := range r.Directories {
		a.out.Line(screen.Plain, "  directory %s", dir)
	}
	for _, s := range r.Spared {
		a.out.Line(screen.Plain, "spared %s: %s", s.Session, s.Reason)
	}
	if len(r.Unreached) > 0 {
		a.out.Line(screen.Plain, "out of reach:")
	}
	for _, place := range r.Unreached {
		a.out.Line(screen.Plain, "  %s", place)
	}
	return nil
}
