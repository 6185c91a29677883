package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections/timeline"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

func (a *app) checkoutCommand() *cobra.Command {
	var at runners.Moment
	cmd := &cobra.Command{
		Use:   "checkout ID DIR",
		Short: "Write a session's files, as they were at any point, into a new directory",
		Long: "Write the tree of a turn or an event, or of the session's end, into a directory that is new or empty.\n" +
			"Ignored files and .git are left out. The workspace is not touched.",
		Example: "  spool checkout last ../before --turn 0\n  spool checkout last ../after",
		Args:    takes(2, 2),
		RunE: a.withSession(func(ctx context.Context, rt *runners.Runtime, s *client.Session, args []string) error {
			if args[0] == "" {
				return events.Invalidf("DIR is empty: name a directory to write to")
			}
			tree, err := rt.Checkout(ctx, s.ID(), at, args[0])
			if err != nil {
				return err
			}
			if a.json {
				a.out.JSON(tree)
			} else {
				a.out.Line(screen.Plain, "%s", tree.Dir)
			}
			a.explainTree(tree)
			return nil
		}),
	}
	declareMoment(cmd.Flags(), &at, "write the tree at")
	return cmd
}

// explainTree says how far a tree may differ from the one that the session had.
func (a *app) explainTree(tree runners.Checkout) {
	const leftOut = "; ignored files and .git are left out"
	switch tree.Base {
	case runners.BaseCommit:
		a.progress.Line(screen.Plain, "files that the session did not change are from its starting commit, with the uncommitted changes of that time"+leftOut)
	case runners.BaseWorkspace:
		a.progress.Line(screen.Plain, "files that the session did not change are from its workspace as it is now"+leftOut)
	case runners.BaseNone:
		a.warn("the session's workspace is gone, so the tree has only the files that the session changed")
	}
	if len(tree.Missing) > 0 {
		a.warn("the content of " + screen.Count(len(tree.Missing), "path") + " was not kept, and is missing or from another time: " + timeline.Paths(tree.Missing))
	}
}
