package cli

import (
	"context"
	"log/slog"
	"net"
	"net/url"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/spool-runtime/spool/cli/internal/api"
	"github.com/spool-runtime/spool/cli/internal/config"
	"github.com/spool-runtime/spool/cli/internal/console"
	"github.com/spool-runtime/spool/cli/internal/monitor"
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections/store"
	"github.com/spool-runtime/spool/runners"
)

const defaultListen = "127.0.0.1:7420"

// serveFlags are those of `spool serve`.
type serveFlags struct {
	listen, tokens string
	hosts          []string
	pool           events.Pool
	run            bool
	policy         runners.ClientPolicy
}

func (a *app) serveCommand() *cobra.Command {
	f := serveFlags{listen: defaultListen, pool: events.DefaultPool}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the web console and the HTTP API",
		Long: "Serve the console and the HTTP API, and keep the projections that other spool commands query.\n" +
			"A request needs a token: SPOOL_TOKEN, one from --tokens, or else the one that it makes in the data directory.\n" +
			"The flags of `spool run` give the settings of jobs, which a runner takes, or with --run this process.",
		Example: "  spool serve --run\n  spool serve --nats nats://nats:4222 --listen :7420 --allow-host spool.internal --tokens /etc/spool/tokens",
		Args:    takes(0, 0),
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			err := config.FromEnvironment(cmd.Flags(), append([]string{"listen", "tokens", "allow-host", "pool"}, policyFlags...)...)
			a.logLevel, a.servesPool, a.tokensFile = slog.LevelInfo, f.run, f.tokens
			return err
		},
		RunE: a.withRuntime(func(ctx context.Context, rt *runners.Runtime, _ []string) error { return a.serve(ctx, rt, f) }),
	}
	flags := cmd.Flags()
	flags.Var(config.Address(&f.listen), "listen", "serve on `ADDR`, or SPOOL_LISTEN (default "+defaultListen+")")
	flags.Var(config.Path(&f.tokens), "tokens", "accept the tokens in `FILE`, or SPOOL_TOKENS: one NAME TOKEN [read-only] on each line")
	flags.Func("allow-host", "also answer to the host `NAME`, or SPOOL_ALLOW_HOST; may be repeated, or have commas", func(names string) error {
		for _, name := range strings.Fields(strings.ReplaceAll(names, ",", " ")) {
			if strings.ContainsAny(name, "/*") {
				return events.Invalidf("%.80q is not a host's name: write it like spool.example.com", name)
			}
			f.hosts = append(f.hosts, (&url.URL{Host: name}).Hostname())
		}
		return nil
	})
	flags.Var(config.Pool(&f.pool), "pool", "hand jobs to the pool `NAME`, or SPOOL_POOL (default \"default\")")
	flags.BoolVar(&f.run, "run", false, "also be a runner of that pool")
	declarePolicy(flags, &f.policy)
	flags.AddFlagSet(a.config.RunFlags)
	return cmd
}

func (a *app) serve(ctx context.Context, rt *runners.Runtime, f serveFlags) error {
	logger, dir := a.logger(), a.projectionsDir()
	setup := api.Config{Runtime: rt, Projections: store.NewServer(dir, rt.Store(), logger), Pool: f.pool, Runs: f.run, Version: buildVersion().Version, Logger: logger}
	own, err := a.loadTokens(&setup)
	if err == nil {
		err = a.freshTask(&setup.Job)
	}
	if err != nil {
		return err
	}
	if setup.Job.Dir, err = a.jobDirectory(rt, f.policy); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	routes := monitor.Routes(monitor.Projector{Runtime: rt, Server: setup.Projections})
	routes.Handle("/v1/", api.SameSite(api.New(ctx, setup), f.hosts))
	routes.Handle("/", api.SameSite(console.Handler(), f.hosts))
	address, stop, err := monitor.Listen(f.listen, routes, logger)
	if err != nil {
		return err
	}
	defer stop()
	logger.Info("keeping projections", "namespace", rt.Store().Namespace(), "dir", dir)
	// A token is for the person at the terminal, and not for a log.
	if own != "" && a.progress.Terminal && !a.json {
		a.progress.Line(screen.Bold, "The console: %s", consoleLink(address, own))
	}
	group.Go(func() error { return setup.Projections.Run(ctx) })
	if f.run {
		opts := defaultServeOptions()
		opts.Pool, opts.Clients = f.pool, a.withOwnSettings(f.policy, setup.Job.Settings)
		group.Go(func() error { return a.runPool(ctx, rt, opts, "") })
	}
	return group.Wait()
}

// jobDirectory returns the workspace of a job that names no repository, or "" if such a job is to be refused.
// A service is often started in its home or beside its keys, which is no choice of a project.
func (a *app) jobDirectory(rt *runners.Runtime, policy runners.ClientPolicy) (string, error) {
	if a.dirFlag.Changed && len(policy.Workspaces) == 0 && !a.config.NATS.External() {
		policy.Workspaces = []string{a.dir}
	}
	err := rt.CheckWorkspace(policy, a.dir)
	switch {
	case err == nil:
		return a.dir, nil
	case a.dirFlag.Changed:
		return "", events.Invalidf("%v: name a project with -C", err)
	default:
		a.logger().Info("each job must name a repository, unless -C names a project", "reason", err)
		return "", nil
	}
}

func consoleLink(address *net.TCPAddr, token string) string {
	if address.IP.IsUnspecified() {
		address = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: address.Port}
	}
	return "http://" + address.String() + "/#token=" + url.QueryEscape(token)
}
