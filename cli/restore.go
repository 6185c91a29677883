package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/projections/store"
	"github.com/spool-runtime/spool/runners"
)

func (a *app) restoreCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "restore FILE",
		Short: "Verify a backup, and add what the store lacks",
		Long: "Verify a backup or an archive, and add to the namespace what it lacks. Nothing is written if the file is damaged,\n" +
			"or the store has another history for one of its sessions. Run it again to finish a restore that was cut short.",
		Args: takes(1, 1),
		RunE: a.withRuntime(func(ctx context.Context, rt *runners.Runtime, args []string) error {
			restored, err := rt.Restore(ctx, args[0])
			// A query in between may have met a fork before its source, and noted it as damaged.
			if err == nil && restored.Added > 0 {
				err = store.Scrub(ctx, a.projectionsDir(), rt.Store())
			}
			switch {
			case err != nil:
				return err
			case a.json:
				a.out.JSON(restored)
				return nil
			}
			a.out.Line(screen.Plain, "verified %s, and added %s", describeBackup(restored.Contents), screen.Count(restored.Added, "commit"))
			for _, id := range restored.Erased {
				a.out.Line(screen.Plain, "left out %s, which this namespace has erased: restore into another to read it", id)
			}
			for _, id := range restored.Closed {
				a.out.Line(screen.Plain, "left out %s, which is damaged here or in the backup: restore into another namespace to read it", id)
			}
			return nil
		}),
	}
}
