package cli

import (
	"context"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/config"
	"github.com/spool-runtime/spool/cli/internal/monitor"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/sandbox"
)

func defaultServeOptions() runners.ServeOptions {
	return runners.ServeOptions{Pool: events.DefaultPool, Slots: 16, Drain: 30 * time.Second}
}

func (a *app) runnerCommand() *cobra.Command {
	opts := defaultServeOptions()
	var listen string
	cmd := &cobra.Command{
		Use:   "runner",
		Short: "Run the sessions of a pool",
		Long: "Take the sessions that `spool run --detach` hands to a pool. Start as many runners as you like.\n" +
			"On SIGTERM or Ctrl-C a runner finishes the steps in hand and leaves its sessions to the others.\n" +
			"Each flag is also a variable: SPOOL_POOL, SPOOL_ROLES, SPOOL_SLOTS, SPOOL_DRAIN_TIMEOUT, SPOOL_LISTEN.",
		Example: "  spool runner\n  spool runner --nats nats://nats:4222 --pool gpu --slots 64 --listen :7421",
		Args:    takes(0, 0),
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			a.logLevel, a.servesPool = slog.LevelInfo, true
			return config.FromEnvironment(cmd.Flags(), "pool", "roles", "slots", "drain-timeout", "listen")
		},
		RunE: a.withRuntime(func(ctx context.Context, rt *runners.Runtime, _ []string) error {
			return a.runPool(ctx, rt, opts, listen)
		}),
	}
	flags := cmd.Flags()
	flags.Var(config.Pool(&opts.Pool), "pool", "the pool's `NAME` (default \"default\")")
	flags.Var(config.Roles(&opts.Roles), "roles", "take only these `KINDS` of session, with commas: agent, workflow, source (default all)")
	flags.Var(config.Positive(&opts.Slots), "slots", "run at most `N` sessions at once (default 16)")
	flags.Var(config.Duration(&opts.Drain), "drain-timeout", "when stopping, interrupt steps after this `DURATION` (default 30s)")
	flags.Var(config.Address(&listen), "listen", "serve /healthz, /readyz and /metrics on `ADDR` (default: none)")
	a.config.Offer(flags, "no-sandbox")
	return cmd
}

func (a *app) runPool(ctx context.Context, rt *runners.Runtime, opts runners.ServeOptions, listen string) error {
	logger := a.logger()
	if listen != "" {
		_, stop, err := monitor.Listen(listen, monitor.Routes(monitor.Runner{Runtime: rt, Options: opts, Draining: ctx.Done()}), logger)
		if err != nil {
			return err
		}
		defer stop()
	}
	about := []any{"namespace", rt.Store().Namespace(), "pool", opts.Pool, "slots", opts.Slots}
	if len(opts.Roles) > 0 {
		about = append(about, "roles", opts.Roles)
	}
	logger.Info("taking sessions", about...)
	if a.config.NoSandbox() {
		logger.Warn("the commands of every session run unconfined")
	} else if _, err := sandbox.Confinement(); err != nil {
		logger.Warn("there is no sandbox here, so sessions in mode auto fail", "error", err)
	}
	defer context.AfterFunc(ctx, func() { logger.Info("draining", "timeout", opts.Drain.String()) })()
	return rt.Serve(ctx, opts)
}
