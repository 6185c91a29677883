package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"
	"github.com/synadia-io/orbit.go/natscontext"

	"github.com/spool-runtime/spool/cli/internal/config"
	"github.com/spool-runtime/spool/cli/internal/report"
	"github.com/spool-runtime/spool/cli/internal/trace"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/tools"
)

const (
	reconnectWait  = 50 * time.Millisecond
	connectTimeout = 5 * time.Second
)

// action is the body of a command that needs the store.
type action func(ctx context.Context, rt *runners.Runtime, args []string) error

// withProject resolves the configuration for a command that needs no store.
func (a *app) withProject(act func(args []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		if err := a.resolve(); err != nil {
			return err
		}
		return act(args)
	}
}

// withRuntime resolves the configuration, and keeps a runtime open while act runs.
func (a *app) withRuntime(act action) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := a.resolve(); err != nil {
			return err
		}
		return a.open(cmd.Context(), func(rt *runners.Runtime) error { return act(cmd.Context(), rt, args) })
	}
}

func (a *app) resolve() (err error) {
	if a.dir, err = runners.Workspace(a.dir); err != nil {
		return err
	}
	return a.config.Resolve(a.dir, a.warn)
}

// open keeps the configured runtime open while use runs.
func (a *app) open(ctx context.Context, use func(*runners.Runtime) error) error {
	c := a.config
	setup := runners.Config{
		Data: c.Data, Namespace: c.Namespace, Shards: c.Shards, Replicas: c.Replicas,
		Providers: c.Providers, Profiles: c.Profiles,
		Tools: slices.Concat(tools.Builtin(), tools.Waiting()), Web: true, Agents: true, Host: os.Getenv("SPOOL_HOST"), Logger: a.logger(),
		NoSandbox: a.servesPool && c.NoSandbox(), Private: c.Private(), Secrets: a.secrets(),
	}
	if a.tokensFile != "" {
		setup.Private = append(setup.Private, a.tokensFile)
	}
	if err := a.setSigning(&setup); err != nil {
		return err
	}
	var rt *runners.Runtime
	setup.Catalog = a.catalog(func() *runners.Runtime { return rt })
	traces, err := trace.Open(ctx, buildVersion().Version, setup.Logger)
	if err != nil {
		return err
	} else if traces != nil {
		defer traces.Close()
		setup.Spans = func(spans []projections.Span) { traces.Export(rt.Store(), spans) }
	}
	if c.NATS.External() {
		conn, used, err := connect(c.NATS, setup.Logger)
		if err != nil {
			return err
		}
		defer conn.Close()
		setup.Conn, setup.AllowUnsynced = conn, c.NATS.AllowUnsynced
		hideContext(&setup, used)
	}
	if rt, err = runners.Open(ctx, setup); err != nil {
		return err
	}
	defer rt.Close()
	return use(rt)
}

// connect also returns the settings of the context that it used, if any.
func connect(c config.NATS, logger *slog.Logger) (conn *nats.Conn, used natscontext.Settings, err error) {
	where, err := c.Where()
	if err != nil {
		return nil, used, err
	}
	opts, err := natsOptions(c)
	if err != nil {
		return nil, used, events.Invalidf("cannot use the NATS credentials: %v", err)
	}
	opts = append(opts,
		nats.Name("spool"), nats.Timeout(connectTimeout), nats.MaxReconnects(-1), nats.ReconnectWait(reconnectWait), nats.ReconnectJitter(reconnectWait, reconnectWait),
		nats.ReconnectBufSize(-1), nats.PingInterval(2*time.Second), nats.MaxPingsOutstanding(3),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			logger.Warn("NATS reports an error", "error", err)
		}))
	if c.Context == "" {
		conn, err = nats.Connect(c.URL, opts...)
	} else {
		if c.URL != "" {
			opts = append(opts, func(o *nats.Options) error { o.Servers = strings.Split(c.URL, ","); return nil })
		}
		conn, used, err = natscontext.Connect(c.Context, opts...)
	}
	if err != nil {
		if _, ok := errors.AsType[*url.Error](err); ok { // it quotes the URL, password and all
			return nil, used, events.Invalidf("the NATS URL of %s is not valid: correct it", where)
		}
		return nil, used, &exitError{status: exitFailed, code: report.Unavailable, message: fmt.Sprintf(
			"cannot connect to NATS at %s (%v): check the address and the credentials, or leave out --nats to use the embedded server",
			where, err)}
	}
	return conn, used, nil
}

func natsOptions(c config.NATS) ([]nats.Option, error) {
	for _, file := range []string{c.Creds, c.NKey, c.TLSCert, c.TLSKey, c.TLSCA} {
		if _, err := os.Stat(file); file != "" && err != nil {
			return nil, err
		}
	}
	var opts []nats.Option
	if c.Creds != "" {
		opts = append(opts, nats.UserCredentials(c.Creds))
	}
	if c.NKey != "" {
		opt, err := nats.NkeyOptionFromSeed(c.NKey)
		if err != nil {
			return nil, err
		}
		opts = append(opts, opt)
	}
	if (c.TLSCert == "") != (c.TLSKey == "") {
		return nil, errors.New("--tlscert and --tlskey go together")
	}
	if c.TLSCert != "" {
		opts = append(opts, nats.ClientCert(c.TLSCert, c.TLSKey))
	}
	if c.TLSCA != "" {
		opts = append(opts, nats.RootCAs(c.TLSCA))
	}
	if c.TLSFirst {
		opts = append(opts, nats.TLSHandshakeFirst())
	}
	return opts, nil
}
