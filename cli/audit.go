package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/runners"
)

func (a *app) auditCommand() *cobra.Command {
	return withSubcommands("audit", "Verify and seal the logs, relay their events, and make signing keys",
		a.auditVerifyCommand(), a.auditSealCommand(), a.auditRelayCommand(), a.auditKeygenCommand())
}

func (a *app) auditRelayCommand() *cobra.Command {
	var opts stream.RelayOptions
	cmd := &cobra.Command{
		Use:   "relay",
		Short: "Publish every event as JSON, for readers that have only a NATS client",
		Long: "Publish each event of the namespace to stream SPOOL_AUDIT, on spool.audit.NAMESPACE.SESSION.TYPE, until Ctrl-C.\n" +
			"It begins with the first event, and after a stop or a kill carries on with no gap. Run one for each namespace.",
		Args: takes(0, 0),
		RunE: a.withRuntime(func(ctx context.Context, rt *runners.Runtime, _ []string) error {
			opts.Ready = func() { a.progress.Line(screen.Dim, "relaying to %s; Ctrl-C stops", stream.AuditStream) }
			if err := rt.Store().Relay(ctx, opts); ctx.Err() == nil {
				return err
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&opts.MetadataOnly, "metadata-only", false, "leave out prompts, replies, arguments, results and all other content")
	cmd.Flags().BoolVar(&opts.Again, "again", false, "begin with the first event once more, to fill a stream that was lost")
	return cmd
}
