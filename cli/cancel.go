package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/spool-runtime/spool/cli/internal/config"
	"github.com/spool-runtime/spool/cli/internal/report"
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

const cancelsAtOnce = 64

func (a *app) cancelCommand() *cobra.Command {
	var labels []events.Label
	cmd := &cobra.Command{
		Use:     "cancel ID",
		Short:   "Stop a session's run, and its children",
		Long:    "Stop the run, wherever it is running, and wait until it has stopped. `spool resume` carries on.",
		Example: "  spool cancel last\n  spool cancel --label batch=42",
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case labels == nil:
				return takes(1, 1)(cmd, args)
			case len(args) > 0:
				return events.Invalidf("both a session and --label are given: use one of them")
			default:
				return nil
			}
		},
		RunE: a.withRuntime(func(ctx context.Context, rt *runners.Runtime, args []string) error {
			if labels != nil {
				return a.cancelLabelled(ctx, rt, labels)
			}
			id, err := a.sessionID(ctx, rt, args[0])
			if err != nil {
				return err
			}
			// A call that was cut short can be rewound only if its workspace is found. A damaged session is cancelled where it is.
			if err := a.relocate(ctx, rt, id); err != nil && !errors.Is(err, events.ErrCorrupt) {
				return err
			}
			summary, err := a.stop(ctx, rt, rt.Session(id))
			if err == nil {
				a.printStopped(summary)
			}
			return err
		}),
	}
	cmd.Flags().Var(config.Labels(&labels), "label", "in place of an ID, stop every run marked `KEY=VALUE`; if it is repeated, with every label given")
	return cmd
}

// cancelLabelled goes on past a session that cannot be stopped.
func (a *app) cancelLabelled(ctx context.Context, rt *runners.Runtime, labels []events.Label) error {
	all, err := a.rootSessions(ctx, rt)
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(s projections.Summary) bool { return !s.HasLabels(labels) || !s.UnderWay() })
	faults := make([]error, len(all))
	var group errgroup.Group
	group.SetLimit(cancelsAtOnce)
	for i, s := range all {
		group.Go(func() error {
			all[i], faults[i] = a.stop(ctx, rt, rt.Session(s.Session))
			if faults[i] != nil {
				faults[i] = fmt.Errorf("session %s: %w", s.Session, faults[i])
			}
			return nil
		})
	}
	_ = group.Wait() // the errors are in faults
	for i, s := range all {
		if faults[i] == nil {
			a.printStopped(s)
		}
	}
	if len(all) == 0 && !a.json {
		a.progress.Line(screen.Plain, "no run with those labels is under way")
	}
	return errors.Join(faults...)
}

func (a *app) printStopped(summary projections.Summary) {
	switch {
	case a.json:
		a.out.JSON(report.Of(summary))
	case summary.Damage != "":
		a.out.Line(screen.Plain, "%s cancelled, and damaged: %s", summary.Session, report.WayOutOfDamage)
	default:
		a.out.Line(screen.Plain, "%s %s", summary.Session, summary.Status)
	}
}

// stop cancels a session's run if it has one, and returns its summary afterwards.
func (a *app) stop(ctx context.Context, rt *runners.Runtime, s *client.Session) (projections.Summary, error) {
	sessions := func(ctx context.Context) ([]projections.Summary, error) { return a.sessions(ctx, rt) }
	return s.Stop(ctx, client.StopOptions{Sessions: sessions})
}
