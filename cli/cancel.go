package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

// cancelWait allows for a takeover from a runner that has died.
const cancelWait = 15 * time.Second

func (a *app) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel ID",
		Short: "Stop a session's run",
		Long:  "Stop the run, wherever it is running, and wait until it has stopped. `spool resume` carries on.",
		Args:  takes(1, 1),
		RunE: a.withSession(func(ctx context.Context, rt *runners.Runtime, s *client.Session, _ []string) error {
			summary, err := s.Summary(ctx)
			if err == nil && (summary.Status == events.StatusRunning || len(summary.Approvals) > 0) {
				if err = a.cancel(ctx, rt, s); err == nil {
					summary, err = s.Summary(ctx)
				}
			}
			switch {
			case err != nil:
				return err
			case a.json:
				a.out.JSON(summary)
			default:
				a.out.Line(screen.Plain, "%s %s", s.ID(), summary.Status)
			}
			return nil
		}),
	}
}

func (a *app) cancel(ctx context.Context, rt *runners.Runtime, s *client.Session) error {
	origin, err := s.Origin(ctx)
	if err != nil {
		return err
	}
	command, err := s.Cancel(ctx, client.Options{Pool: origin.Pool})
	if err != nil {
		return err
	}
	ctx, stop := context.WithTimeout(ctx, cancelWait)
	defer stop()
	if err = a.settle(ctx, rt, s, origin.Pool); err == nil {
		_, err = s.Wait(ctx, command, client.Observer{})
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the cancel is stored, but no runner has carried it out in %s: check that pool %s has one", cancelWait, origin.Pool)
	}
	return err
}
