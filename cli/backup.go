package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/runners"
)

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the namespace to a new file",
		Long:  "Copy the namespace's logs, blobs, waiting commands and registers to a new file, and verify it. Runners may be at work.",
		Args:  takes(1, 1),
		RunE: a.withRuntime(func(ctx context.Context, rt *runners.Runtime, args []string) error {
			contents, err := rt.Backup(ctx, args[0])
			if err != nil {
				return err
			}
			if contents.Damaged > 0 {
				a.warn("the backup has only the sound start of " + screen.Count(contents.Damaged, "damaged session") + ": `spool audit verify` names them")
			}
			if a.json {
				a.out.JSON(contents)
			} else {
				a.out.Line(screen.Plain, "wrote %s to %s", describeBackup(contents), args[0])
			}
			return nil
		}),
	}
}

func describeBackup(c runners.BackupContents) string {
	return fmt.Sprintf("%s (%s, %s, %s)", screen.Count(c.Sessions, "session"),
		screen.Count(c.Commits, "commit"), screen.Count(c.Blobs, "blob"), screen.Count(c.Commands, "waiting command"))
}
