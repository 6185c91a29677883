package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

func (a *app) signalCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "signal ID NAME [JSON]",
		Short: "Send a signal to a call that waits for it, or will",
		Long: "End the first wait for the signal, in the session or below it. A signal that comes early is kept.\n" +
			"It is recorded, and nothing runs here: the session's pool carries on, or `spool resume` does.",
		Example: "  spool signal last ci.finished '{\"passed\": true}' && spool resume last",
		Args:    takes(2, 3),
		RunE: a.withSession(func(ctx context.Context, _ *runners.Runtime, s *client.Session, args []string) error {
			signal := events.SignalReceived{Name: args[0]}
			if len(args) > 1 {
				signal.Payload = events.JSON(args[1])
			}
			delivery, err := s.Signal(ctx, client.Signal{SignalReceived: signal}, client.Route{})
			switch {
			case err != nil:
				return err
			case a.json:
				a.out.JSON(struct {
					Session events.SessionID `json:"session"`
					Name    string           `json:"name"`
					Kept    bool             `json:"kept"`
				}{delivery.Session, signal.Name, !delivery.Awaited})
			case delivery.Awaited:
				a.out.Line(screen.Plain, "%s delivered", signal.Name)
				a.noteWhoCarriesOn(delivery)
			default:
				a.out.Line(screen.Plain, "%s kept until a call waits for it", signal.Name)
			}
			return nil
		}),
	}
}
