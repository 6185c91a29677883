package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/config"
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

func (a *app) sendCommand() *cobra.Command {
	var key string
	cmd := &cobra.Command{
		Use:   "send ID TEXT",
		Short: "Steer a running session, or queue a prompt",
		Long: "Add a message to a session, and return at once. A running agent sees it on its next turn.\n" +
			"Otherwise it waits for the session's pool, or for `spool resume`. A TEXT of - is read from standard input.",
		Args: takes(2, -1),
		RunE: a.withSession(func(ctx context.Context, rt *runners.Runtime, s *client.Session, args []string) error {
			text, err := readPrompt(ctx, args)
			if err != nil {
				return err
			}
			pool, err := poolOf(ctx, s)
			if err != nil {
				return err
			}
			owned := rt.Store().Ping(ctx, s.ID()) == stream.Working
			opts := client.Options{Pool: pool}
			if key != "" {
				opts.ID = runners.CommandOfKey(key)
			}
			if err := rt.CheckRepeat(ctx, runners.Task{Session: s.ID(), Prompt: text}, opts.ID); err != nil {
				return err
			}
			command, err := s.Send(ctx, text, opts)
			if err == nil {
				err = a.settle(ctx, rt, s, pool)
			}
			switch {
			case err != nil:
				return err
			case a.json:
				a.out.JSON(struct {
					Session events.SessionID `json:"session"`
					Command events.CommandID `json:"command_id"`
				}{s.ID(), command})
			case owned:
				a.progress.Line(screen.Plain, "sent: the agent sees it on its next turn")
			case pool.IsOwn():
				a.progress.Line(screen.Plain, "queued: `spool resume %s` runs it", s.ID())
			default:
				a.progress.Line(screen.Plain, "queued for pool %s", pool)
			}
			return nil
		}),
	}
	cmd.Flags().Var(config.Given(&key), "idempotency-key", "a repeat with this `KEY` sends nothing new")
	return cmd
}

// poolOf returns the pool that has a session's run or, between runs, the one that it started in.
func poolOf(ctx context.Context, s *client.Session) (events.Pool, error) {
	if now, err := s.State(ctx); err == nil && now.Running() {
		return now.Pool, nil
	}
	origin, err := s.Origin(ctx)
	return origin.Pool, err
}

// settle records a command that may have no runner. A fleet's sessions are left
// to its runners, since its clients need no right to write logs.
func (a *app) settle(ctx context.Context, rt *runners.Runtime, s *client.Session, pool events.Pool) error {
	if a.config.NATS.External() && (!pool.IsOwn() || rt.Store().Permit(ctx, stream.WriteLogs) != nil) {
		return nil
	}
	return rt.Settle(ctx, s.ID())
}
