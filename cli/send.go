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

func (a *app) sendCommand() *cobra.Command {
	var key string
	var attach attachFlag
	cmd := &cobra.Command{
		Use:   "send ID TEXT",
		Short: "Steer a running session, or queue a prompt",
		Long: "Add a message to a session, and return at once. A running agent sees it on its next turn.\n" +
			"Otherwise it waits for the session's pool, or for `spool resume`. A TEXT of - is read from standard input.",
		Args: takes(2, -1),
		RunE: a.withSession(func(ctx context.Context, rt *runners.Runtime, s *client.Session, args []string) error {
			files, err := attach.read()
			if err != nil {
				return err
			}
			text, err := readPrompt(ctx, args)
			if err != nil {
				return err
			}
			sent, err := rt.Send(ctx, runners.Task{Session: s.ID(), Prompt: text, Attachments: files, IdempotencyKey: key}, client.Route{})
			switch {
			case err != nil:
				return err
			case a.json:
				a.out.JSON(struct {
					Session events.SessionID `json:"session"`
					Command events.CommandID `json:"command_id"`
				}{s.ID(), sent.Command})
			case sent.Owned:
				a.progress.Line(screen.Plain, "sent: the agent sees it on its next turn")
			case sent.Pool.IsOwn():
				a.progress.Line(screen.Plain, "queued: `spool resume %s` runs it", s.ID())
			default:
				a.progress.Line(screen.Plain, "queued for pool %s", sent.Pool)
			}
			return nil
		}),
	}
	cmd.Flags().Var(config.Given(&key), "idempotency-key", "a repeat with this `KEY` sends nothing new")
	attach.declare(cmd.Flags())
	return cmd
}
