package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/answer"
	"github.com/spool-runtime/spool/cli/internal/config"
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

func (a *app) answerCommand() *cobra.Command {
	var question events.WaitID
	cmd := &cobra.Command{
		Use:     "answer ID TEXT",
		Short:   "Answer a question that an agent has asked",
		Long:    "Answer the open question of a session or of one of its children.\n" + afterAnswer,
		Example: "  spool answer last \"Use Postgres\" && spool resume last",
		Args:    takes(2, 2),
		RunE: a.withSession(func(ctx context.Context, _ *runners.Runtime, s *client.Session, args []string) error {
			delivery, err := s.Respond(ctx, client.Response{Question: question, Text: args[0]}, client.Route{})
			switch {
			case err != nil:
				return err
			case a.json:
				a.out.JSON(struct {
					Session  events.SessionID `json:"session"`
					Answered bool             `json:"answered"`
				}{delivery.Session, true})
			default:
				a.out.Line(screen.Plain, "answered")
				a.noteWhoCarriesOn(delivery)
			}
			return nil
		}),
	}
	cmd.Flags().Var(config.Given(&question), "question", "the question's `ID`, if several are open")
	return cmd
}

// answerer returns what asks an agent's questions in place, or nil if no person is there.
func (a *app) answerer(root events.SessionID) func(context.Context, projections.Wait) (string, error) {
	keys, present := a.person()
	if !present {
		return nil
	}
	return func(ctx context.Context, question projections.Wait) (string, error) {
		defer a.pacer.Ended()
		a.progress.Inquiry(question, root)
		if err := a.dropTypedAhead(ctx, keys); err != nil {
			return "", err
		}
		for {
			line, err := a.readLine(ctx, keys, "Answer: ")
			if err != nil {
				return "", err
			}
			if line != "" {
				return answer.Choose(line, question), nil
			}
		}
	}
}
