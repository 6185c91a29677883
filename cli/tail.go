package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/config"
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

func (a *app) tailCommand() *cobra.Command {
	var (
		types typeFilter
		opts  client.TailOptions
	)
	cmd := &cobra.Command{
		Use:     "tail [ID]",
		Short:   "Follow events as they are stored",
		Long:    "Follow one session, which need not exist yet, or every session of the namespace, until Ctrl-C.",
		Example: "  spool tail --type 'tool.*' --json\n  spool tail --durable siem --from-start --json >> events.jsonl",
		Args:    takes(0, 1),
		RunE: a.withRuntime(func(ctx context.Context, rt *runners.Runtime, args []string) (err error) {
			if len(args) > 0 {
				if opts.Session, err = a.sessionID(ctx, rt, args[0]); err != nil {
					return err
				}
			}
			opts.Ready = func() { a.progress.Line(screen.Dim, "following; Ctrl-C stops") }
			opts.Damage = func(err error) { a.warn(err.Error()) }
			err = rt.Tail(ctx, opts, func(e events.Event) error { return a.printEvent(e, types, opts.Session == "") })
			if ctx.Err() != nil {
				// A signal is how a tail ends, so its output gets no error among the events.
				return &exitError{status: exitInterrupted}
			}
			return err
		}),
	}
	types.declare(cmd.Flags())
	cmd.Flags().BoolVar(&opts.FromStart, "from-start", false, "begin with the events that are already stored")
	cmd.Flags().Var(config.Given(&opts.Durable), "durable", "keep the place under `NAME`, and carry on from it with no gap")
	return cmd
}
