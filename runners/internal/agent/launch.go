package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/family"
	"github.com/spool-runtime/spool/runners/internal/prompt"
	"github.com/spool-runtime/spool/runners/internal/rundir"
	"github.com/spool-runtime/spool/runners/internal/script"
	"github.com/spool-runtime/spool/runners/internal/workflow"
)

// order is what a call asks of a child. A tool's is put as a script's would be, with the script that the model wrote, if any.
type order struct {
	events.WorkflowCalled
	source string
}

// launch resolves a call, and records its child or why it can have none.
func (a *Agent) launch(s *projections.State, step Launch, now time.Time) Plan {
	k := a.sketch(s)
	k.plan.Intent = true
	if s.Kind == events.KindWorkflow {
		if child, err := a.child(k.State, order{WorkflowCalled: s.Workflow.Calls[step.Call]}, step, now); err != nil {
			k.add(workflow.Thrown(step.Call, trouble(events.CodeNotResolved, "%v", err), s.Total().Tokens(), now))
		} else {
			k.add(child)
		}
		return k.plan
	}
	call := s.Reply.Calls[step.Call]
	k.add(events.ToolStarted{Call: step.Call, Tool: call.Tool, Rule: step.Rule})
	var child events.ChildStarted
	o, err := a.kit.orderOf(call)
	if err == nil {
		child, err = a.child(k.State, o, step, now)
	}
	if err != nil {
		k.add(events.ToolFinished{Call: step.Call, Tool: call.Tool, Outcome: events.OutcomeError, Output: bounded("Error: " + err.Error())})
	} else {
		k.add(child)
	}
	return k.plan
}

// child returns the session's next event, which starts the child for an order.
func (a *Agent) child(s *projections.State, o order, step Launch, now time.Time) (c events.ChildStarted, err error) {
	c = events.ChildStarted{Child: s.Session.Child(s.Seq + 1), Kind: o.Kind, Call: step.Call, Label: o.Label, Phase: o.Phase, Allowance: step.Allowance}
	if s.Portable != nil {
		c.Portable = &events.Portable{Parent: s.Session, At: s.At()}
	}
	if c.Settings.Agent, err = prompt.Unnamed(s.Settings.Agent); err != nil {
		return c, err
	}
	if o.Kind == events.KindWorkflow {
		c.Workflow, err = nested(s, o, now)
		if err == nil {
			c.Label = c.Workflow.Name
		}
		return c, err
	}
	if strings.TrimSpace(string(o.Prompt)) == "" {
		return c, errors.New("the prompt is empty; say what the agent must do")
	}
	if s.Kind == events.KindWorkflow { // a tool's call has been judged already
		if err := mayStart(s.Settings.Permissions, string(o.AgentType)); err != nil {
			return c, err
		}
	}
	// The user has chosen the outermost script. Any other comes from the project or from a model.
	if own := s.Settings.Model.Provider(); o.Model != "" && own != "" && o.Model.Provider() != own && s.Family.Lineage.Parent != "" && !s.Settings.Permissions.Trusted {
		return c, errors.New("in a directory that is not trusted, this script cannot change the provider; the user can run `spool trust`")
	}
	if o.AgentType != "" {
		if c.Settings, err = prompt.Child(Sources(s), string(o.AgentType)); err != nil {
			return c, err
		}
		if err := mayStartAs(s.Settings.Permissions, c.Settings.Agent, step.Rule); err != nil {
			return c, err
		}
	}
	c.Settings = c.Settings.With(events.Settings{Model: o.Model, Schema: o.Schema, Workspace: o.Isolation})
	c.Label, c.Task = cmp.Or(c.Label, o.AgentType), rundir.Task(string(o.AgentType), c.Child)
	settings := guard.Narrow(s.Settings, s.Kind, c.Kind, c.Settings)
	// The child would never start, and so never report, if its first command were refused.
	first := events.Command{ID: "first", Verb: events.VerbSend, Actor: s.Session.Actor(), Text: family.Prompt(s, step.Call, o.Schema), Settings: settings}
	if err := first.Validate(); err != nil {
		return c, err
	}
	if settings.Model.Provider() == events.RecordedProvider && s.Settings.Model != settings.Model {
		return c, errors.New("a child cannot play a recording; name a live model")
	}
	if _, err := a.kit.ModelOf(settings); err != nil {
		return c, err
	}
	if o.Schema != "" {
		if _, err := script.CompileSchema(o.Schema); err != nil {
			return c, err
		}
	}
	// In plan mode nothing can change, so there is nothing to keep apart.
	if settings.Workspace == events.WorkspaceWorktree && settings.Mode != events.ModePlan && c.Portable == nil {
		c.Worktree, err = a.kit.PlanWorktree(context.Background(), a.store.Namespace(), c.Child, string(s.Workspace))
	}
	return c, err
}

// mayStartAs holds the other names of a definition to the rules, since a call can name it by an alias or
// without its plugin, and Claude Code knows it by the name in its front matter. admitted is the rule that let the call start.
func mayStartAs(rules events.Permissions, defined events.Agent, admitted events.Text) error {
	bundle, err := prompt.Decode(defined)
	if err != nil {
		return err
	}
	if strings.HasPrefix(string(admitted), "approval ") {
		rules.Ask = nil
	}
	_, unqualified, _ := strings.Cut(defined.Slug, ":")
	for _, name := range []string{defined.Slug, unqualified, bundle.Agents[bundle.Root].Name} {
		if err := mayStart(rules, name); name != "" && err != nil {
			return err
		}
	}
	return nil
}

// mayStart holds a script's agent to the rules for the agent tool. A script cannot wait for an approval.
func mayStart(rules events.Permissions, name string) error {
	policy, err := guard.NewPolicy(events.Settings{Permissions: events.Permissions{Ask: rules.Ask, Deny: rules.Deny, DenyInRun: rules.DenyInRun}}, guard.Place{})
	if err != nil {
		return err
	}
	arguments, _ := json.Marshal(agentArgs{Agent: name}) // it cannot fail
	if verdict := policy.Decide(guard.Call{Tool: agentTool, Effect: events.EffectRead, Arguments: events.JSON(arguments)}); verdict.Action != guard.Allow {
		return fmt.Errorf("the user's rule %s keeps this agent from being started; go on without it", verdict.Rule)
	}
	return nil
}

// nested finds the script of an order, and returns the start of its run.
func nested(s *projections.State, o order, now time.Time) (*events.WorkflowStarted, error) {
	if family.Nesting(s) > events.MaxNesting {
		return nil, fmt.Errorf("workflows nest at most %d deep; do this part in the calling script", events.MaxNesting)
	}
	found := prompt.Script{Source: o.source}
	var err error
	if o.ScriptPath != "" {
		found, err = prompt.WorkflowAt(Sources(s), string(o.ScriptPath), string(s.Workflow.Script.File))
	} else if o.source == "" {
		found, err = prompt.Workflow(Sources(s), string(o.Name))
	}
	if err != nil {
		return nil, err
	}
	started, err := workflow.Start(found.File, found.Source, o.Args, now)
	if o.Clock != 0 {
		started.Seed, started.Clock, started.Reuses = o.Seed, o.Clock, o.Reuses
	}
	if purse := family.Purse(s); purse.Limit().Tokens > 0 {
		// An allowance is only an instalment. What bounds a nested run is what is left of the whole budget.
		whole := cmp.Or(max(s.Settings.TokenBudget, 0), s.Workflow.Script.Budget, purse.Limit().Tokens)
		started.Budget = max(whole-purse.Spent.Tokens(), 1)
	}
	return &started, err
}
