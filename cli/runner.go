package cli

import (
	"context"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/config"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/sandbox"
)

func (a *app) runnerCommand() *cobra.Command {
	opts := runners.ServeOptions{Pool: events.DefaultPool, Slots: 16, Drain: 30 * time.Second}
	cmd := &cobra.Command{
		Use:   "runner",
		Short: "Run the sessions of a pool",
		Long: "Take the sessions that `spool run --detach` hands to a pool. Start as many runners as you like.\n" +
			"On SIGTERM or Ctrl-C a runner finishes the steps in hand and leaves its sessions to the others.",
		Args:   takes(0, 0),
		PreRun: func(*cobra.Command, []string) { a.logLevel, a.servesPool = slog.LevelInfo, true },
		RunE: a.withRuntime(func(ctx context.Context, rt *runners.Runtime, _ []string) error {
			a.logger().Info("taking sessions", "namespace", rt.Store().Namespace(), "pool", opts.Pool, "slots", opts.Slots)
			if a.config.NoSandbox() {
				a.logger().Warn("the commands of every session run unconfined")
			} else if _, err := sandbox.Confinement(); err != nil {
				a.logger().Warn("there is no sandbox here, so sessions in mode auto fail", "error", err)
			}
			return rt.Serve(ctx, opts)
		}),
	}
	flags := cmd.Flags()
	flags.Var(config.Pool(&opts.Pool), "pool", "the pool's `NAME` (default \"default\")")
	flags.Var(config.Positive(&opts.Slots), "slots", "run at most `N` sessions at once (default 16)")
	flags.Var(config.Duration(&opts.Drain), "drain-timeout", "when stopping, interrupt steps after this `DURATION` (default 30s)")
	a.config.Offer(flags, "no-sandbox")
	return cmd
}
