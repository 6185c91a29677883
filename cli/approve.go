package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/config"
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

const afterAnswer = "The answer is recorded, and nothing runs here: the session's pool carries on, or `spool resume` does."

func (a *app) approveCommand() *cobra.Command {
	var always bool
	cmd := &cobra.Command{
		Use:     "approve ID APPROVAL",
		Short:   "Let a call that waits run",
		Long:    "Approve one call, with its exact arguments.\n" + afterAnswer,
		Example: "  spool approvals last\n  spool approve last a1b2c3d4e5f6 && spool resume last",
		Args:    takes(2, 2),
		RunE: a.withSession(func(ctx context.Context, rt *runners.Runtime, s *client.Session, args []string) error {
			yes := events.ApprovalDecided{ID: events.ApprovalID(args[0]), Decision: events.Approved}
			return a.decide(ctx, rt, s, client.Answer{ApprovalDecided: yes, AlwaysAsOffered: always})
		}),
	}
	cmd.Flags().BoolVar(&always, "always", false, "also save the approval's rules, for this session and the project's later ones")
	return cmd
}

func (a *app) denyCommand() *cobra.Command {
	var reason events.Text
	cmd := &cobra.Command{
		Use:     "deny ID APPROVAL",
		Short:   "Refuse a call that waits",
		Long:    "Deny one call. The model is told so, and goes on.\n" + afterAnswer,
		Example: "  spool deny last a1b2c3d4e5f6 --reason \"Use the staging database\"",
		Args:    takes(2, 2),
		RunE: a.withSession(func(ctx context.Context, rt *runners.Runtime, s *client.Session, args []string) error {
			denial := events.ApprovalDecided{ID: events.ApprovalID(args[0]), Decision: events.Denied, Reason: reason}
			return a.decide(ctx, rt, s, client.Answer{ApprovalDecided: denial})
		}),
	}
	cmd.Flags().Var(config.Given(&reason), "reason", "`TEXT` for the model, such as what to do instead")
	return cmd
}

func (a *app) decide(ctx context.Context, rt *runners.Runtime, s *client.Session, given client.Answer) error {
	decision, err := s.Resolve(ctx, given, client.Route{})
	if err != nil {
		return err
	}
	a.keepRules(ctx, rt, s, decision.Always)
	if a.json {
		a.out.JSON(struct {
			Session events.SessionID `json:"session"`
			events.ApprovalDecided
			Always []events.Rule `json:"always,omitempty"`
		}{decision.Session, given.ApprovalDecided, decision.Always})
		return nil
	}
	a.out.Line(screen.Plain, "%s %s", given.ID, given.Decision)
	a.noteWhoCarriesOn(decision.Delivery)
	return nil
}

// noteWhoCarriesOn follows a command that has ended a wait.
func (a *app) noteWhoCarriesOn(delivery client.Delivery) {
	resume := a.commandLine("resume", string(delivery.Session))
	if delivery.Pool.IsOwn() {
		a.progress.Line(screen.Plain, "unless a terminal still shows the session, `%s` carries on", resume)
	} else {
		a.progress.Line(screen.Plain, "a runner of pool %s carries on; with none, `%s` does", delivery.Pool, resume)
	}
}

// keepRules saves the rules of an answer, if it has any, and says so.
func (a *app) keepRules(ctx context.Context, rt *runners.Runtime, s *client.Session, rules []events.Rule) {
	if len(rules) == 0 {
		return
	}
	if err := saveRules(ctx, rt, s, rules); err != nil {
		a.warn(err.Error())
	} else if !a.json {
		a.progress.Line(screen.Dim, "saved %s in %s", screen.Rules(rules), config.UserProjects())
	}
}

// saveRules keeps rules for the later sessions of a session's project.
func saveRules(ctx context.Context, rt *runners.Runtime, s *client.Session, rules []events.Rule) error {
	origin, err := s.Origin(ctx)
	if err == nil && origin.Parent != "" {
		origin, err = rt.Session(origin.Root).Origin(ctx)
	}
	if err == nil && projectOf(origin) == "" {
		err = errors.New("it has no project directory")
	}
	if err == nil {
		err = config.UserProjects().Allow(ctx, projectOf(origin), rules)
	}
	if err != nil {
		return fmt.Errorf("the rules hold for this session only: %w", err)
	}
	return nil
}
