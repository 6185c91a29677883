package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/config"
	"github.com/spool-runtime/spool/cli/internal/report"
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/text"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

func (a *app) workflowCommand() *cobra.Command {
	return withSubcommands("workflow", "Run JavaScript that starts many agents",
		a.workflowRunCommand(), a.workflowResumeCommand(), a.workflowStopCommand(), a.workflowLsCommand(), a.workflowCheckCommand())
}

// workflowLaunch is a launch with the script's arguments, as the flag gives them.
type workflowLaunch struct {
	launch
	args string
}

// withWorkflowFlags gives a command the flags that start a workflow, and reads its arguments before the store is opened.
func (a *app) withWorkflowFlags(cmd *cobra.Command, l *workflowLaunch) *cobra.Command {
	flags := cmd.Flags()
	a.declareLaunch(flags, &l.launch)
	flags.Var(config.NewSession(&l.task.Session, lastSession), "session", "the new run's `ID` (default: a random one)")
	flags.Var(config.Given(&l.args), "args", "the script's args, as `JSON`; - reads standard input")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		if err := a.checkLaunch(&l.launch); err != nil || l.args == "" {
			return err
		}
		if l.args, err = readPrompt(cmd.Context(), []string{l.args}); err != nil {
			return err
		}
		var value json.RawMessage
		if len(l.args) > events.MaxTextSize {
			return events.Invalidf("--args is over %d MiB: put the data in a file that the agents read", events.MaxTextSize>>20)
		} else if err := json.Unmarshal([]byte(l.args), &value); err != nil {
			return events.Invalidf(`--args is not JSON (%v): write it like '{"files": ["a.go"]}'`, err)
		}
		return nil
	}
	return cmd
}

func (a *app) workflowRunCommand() *cobra.Command {
	var l workflowLaunch
	return a.withWorkflowFlags(&cobra.Command{
		Use:   "run FILE|NAME",
		Short: "Run a workflow and print its result as JSON",
		Long: "Run a script, or a saved workflow. The settings are those of its agents.\n" +
			"Ctrl-C stops it. After that, or after a crash, `spool workflow resume` runs only the agents that had not finished.",
		Example: `  spool workflow run review.js --args '{"files": ["a.go", "b.go"]}'` + "\n  spool workflow run migrate --concurrency 4 --max-usd 20 --detach",
		Args:    takes(1, 1),
		RunE: a.withRuntime(func(ctx context.Context, rt *runners.Runtime, args []string) error {
			w, err := runners.FindWorkflow(a.lookup(), args[0])
			if err == nil {
				err = a.freshTask(&l.task)
			}
			if err != nil {
				return err
			}
			return a.startWorkflow(ctx, rt, w, &l)
		}),
	}, &l)
}

func (a *app) startWorkflow(ctx context.Context, rt *runners.Runtime, w runners.Workflow, l *workflowLaunch) error {
	task := l.task
	w.Args, task.Session, task.Settings.Workspace = events.JSON(l.args), l.session(), cmp.Or(l.workspace, task.Settings.Workspace)
	if l.detach {
		if err := rt.CheckPool(ctx, task.Settings, l.pool); err != nil {
			return err
		}
		session, err := rt.SubmitWorkflow(ctx, w, task, l.pool)
		if err != nil {
			return err
		}
		return a.detached(ctx, session)
	}
	l.view.reuses = w.Reuses
	return a.foreground(ctx, rt, task, l.view, func(ctx context.Context, task runners.Task) (projections.Summary, error) {
		return rt.RunWorkflow(ctx, w, task)
	})
}

func (a *app) workflowResumeCommand() *cobra.Command {
	var l workflowLaunch
	return a.withWorkflowFlags(&cobra.Command{
		Use:   "resume ID [FILE]",
		Short: "Go on with a run, or start a new one that reuses its finished agents",
		Long: "A run that has not ended goes on where it was. From one that has, a new run starts, with the recorded script or with FILE.\n" +
			"Its calls take the old results for as long as they match in order, prompt and options. An agent that had failed runs again.",
		Example: "  spool workflow resume last\n  spool workflow resume last review.js --token-budget 2000000",
		Args:    takes(1, 2),
		RunE: a.withSession(func(ctx context.Context, rt *runners.Runtime, s *client.Session, args []string) error {
			old, err := a.workflowState(ctx, s)
			switch {
			case err != nil:
				return err
			case l.workspace != "":
				return events.Invalidf("what the agents of run %s did is in its workspace, so that cannot change: leave out --workspace and --repo", s.ID())
			case old.Status.Ended() || len(args) > 0:
				return a.rerunWorkflow(ctx, rt, old, args, &l)
			case l.args != "" || l.task.Session != "" || l.task.Labels != nil || l.task.IdempotencyKey != "" || l.detach:
				return events.Invalidf("workflow %s has not ended, so no new run starts: leave out the flags for one, or end it with `spool workflow stop %[1]s`", s.ID())
			default:
				return a.resume(ctx, rt, s, l.view)
			}
		}),
	}, &l)
}

// workflowState counts a damaged run as failed, in the state that its sound records leave it.
func (a *app) workflowState(ctx context.Context, s *client.Session) (*projections.State, error) {
	state, damage, err := s.SoundState(ctx)
	if damage != nil {
		a.warn(damage.Error() + "; only the results before that are reused")
		state.Status = events.StatusFailed
	}
	if err == nil && !state.Kind.RunsScript() {
		err = events.Invalidf("session %s is not a workflow: `spool workflow ls` lists the runs", s.ID())
	}
	return state, err
}

func (a *app) rerunWorkflow(ctx context.Context, rt *runners.Runtime, old *projections.State, file []string, l *workflowLaunch) (err error) {
	var w runners.Workflow
	if len(file) == 0 {
		a.noteEdited(old)
	} else if w, err = runners.FindWorkflow(a.lookup(), file[0]); err != nil {
		return err
	}
	w.Reuses = old.Session
	project := projectOf(events.SessionStarted{Workspace: old.Workspace, Worktree: old.Worktree, Portable: old.Portable})
	if l.task.Settings, err = a.config.Change(old.Settings, project); err != nil {
		return err
	}
	if old.Settings.Model == "" {
		l.task.Settings.Model = cmp.Or(l.task.Settings.Model, a.config.Settings.Model)
	}
	if l.task.Labels == nil {
		l.task.Labels = old.Placement.Labels
	}
	return a.startWorkflow(ctx, rt, w, l)
}

// noteEdited keeps a user who has fixed a script from running the old one unawares.
func (a *app) noteEdited(old *projections.State) {
	recorded := old.Workflow.Script
	if recorded.File == "" {
		return
	}
	plain := func(source string) string {
		return strings.TrimSpace(text.LF(text.Decode(source)))
	}
	if now, err := runners.FindWorkflow(a.lookup(), string(recorded.File)); err == nil && plain(now.Source) != plain(string(recorded.Source)) {
		a.warn(string(recorded.File) + " has changed, and this run uses the script as it was recorded: `" +
			a.commandLine("workflow", "resume", string(old.Session), string(recorded.File)) + "` uses the file")
	}
}

func (a *app) workflowStopCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "stop ID",
		Short: "Stop a run and its agents",
		Long:  "Stop the run, wherever it is running, and wait until its agents have stopped. `spool workflow resume` reuses those that had finished.",
		Args:  takes(1, 1),
		RunE: a.withSession(func(ctx context.Context, rt *runners.Runtime, s *client.Session, _ []string) error {
			if _, err := a.workflowState(ctx, s); err != nil {
				return err
			}
			summary, err := a.stop(ctx, rt, s)
			switch {
			case err != nil:
			case a.json:
				a.out.JSON(workflowReport(summary))
			default:
				a.out.Line(screen.Plain, "%s %s", s.ID(), screen.RunStatus(summary))
				a.noteWorktrees(summary)
			}
			return err
		}),
	}
}

func workflowReport(s projections.Summary) report.Run {
	report := report.Of(s)
	report.Status = screen.RunStatus(s)
	return report
}
