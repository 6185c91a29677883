package cli

import (
	"context"
	"log/slog"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/config"
	"github.com/spool-runtime/spool/cli/internal/monitor"
	"github.com/spool-runtime/spool/projections/store"
	"github.com/spool-runtime/spool/runners"
)

const defaultListen = "127.0.0.1:7420"

func (a *app) fleetCommands() []*cobra.Command {
	return []*cobra.Command{a.runnerCommand(), a.serveCommand(), a.budgetCommand()}
}

func (a *app) serveCommand() *cobra.Command {
	listen := defaultListen
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Keep the projections, and answer the queries of other spool commands",
		Long: "Keep the namespace's projections caught up, so that ls, show, receipts and search need none of their own.\n" +
			"Those commands find it through NATS, and work without it too. It runs no session.",
		Example: "  spool serve\n  spool serve --nats nats://nats:4222 --listen :7420",
		Args:    takes(0, 0),
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			a.logLevel = slog.LevelInfo
			return config.FromEnvironment(cmd.Flags(), "listen")
		},
		RunE: a.withRuntime(func(ctx context.Context, rt *runners.Runtime, _ []string) error {
			logger, dir := a.logger(), filepath.Join(a.config.Data, "projections")
			server := store.NewServer(dir, rt.Store(), logger)
			routes := monitor.Routes(monitor.Projector{Runtime: rt, Server: server})
			stop, err := monitor.Listen(listen, routes, logger)
			if err != nil {
				return err
			}
			defer stop()
			logger.Info("keeping projections", "namespace", rt.Store().Namespace(), "dir", dir)
			return server.Run(ctx)
		}),
	}
	cmd.Flags().Var(config.Address(&listen), "listen", "serve /healthz, /readyz and /metrics on `ADDR`, or SPOOL_LISTEN (default "+defaultListen+")")
	return cmd
}
