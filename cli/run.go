package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/config"
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/text"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

func (a *app) runCommand() *cobra.Command {
	var l launch
	var attach attachFlag
	cmd := &cobra.Command{
		Use:   "run PROMPT",
		Short: "Run an agent to its answer",
		Long: "Run an agent in this directory and print its answer. A PROMPT of - is read from standard input.\n" +
			"Ctrl-C cancels the run. After that, or after a crash, `spool resume` carries on.\n" +
			"A call that needs an approval is asked about on a terminal. Elsewhere the session waits, and the exit status is 3.\n" +
			"--workspace, --repo and --label count only for a new session.",
		Example: "  spool run --model " + example("anthropic") + " --mode auto \"Fix the failing test\"\n" +
			"  spool run --session last \"Now add a test for it\"\n" +
			"  git diff | spool run -",
	}
	run := a.withRuntime(func(ctx context.Context, rt *runners.Runtime, _ []string) error {
		if err := a.completeTask(ctx, rt, &l); err != nil {
			return err
		}
		if !l.detach {
			return a.foreground(ctx, rt, l.task, l.view, rt.Run)
		}
		if err := rt.CheckPool(ctx, l.task.Settings, l.pool); err != nil {
			return err
		}
		session, err := rt.Submit(ctx, l.task, l.pool)
		if err != nil {
			return err
		}
		return a.detached(ctx, session)
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if err := a.checkLaunch(&l); err != nil {
			return err
		}
		if l.task.Attachments, err = attach.read(); err != nil {
			return err
		}
		if l.task.Prompt, err = readPrompt(cmd.Context(), args); err != nil {
			return err
		}
		return run(cmd, args)
	}
	a.declareLaunch(cmd.Flags(), &l)
	attach.declare(cmd.Flags())
	cmd.Flags().Var(config.Session(&l.task.Session), "session", "the session's `ID`: created if new, else continued with its recorded settings")
	return cmd
}

// completeTask gives a new session the configured settings. One that exists
// keeps its own, but for what the command line says.
func (a *app) completeTask(ctx context.Context, rt *runners.Runtime, l *launch) (err error) {
	task, view := &l.task, l.view
	if task.Session, err = a.sessionID(ctx, rt, string(l.session())); err != nil {
		return err
	}
	origin, err := rt.Session(task.Session).Origin(ctx)
	switch {
	case errors.Is(err, client.ErrNotFound):
		if err := a.freshTask(task); err != nil {
			return err
		}
		task.Settings.Workspace = cmp.Or(l.workspace, task.Settings.Workspace)
		if task.Settings.Workspace == events.WorkspacePortable && task.Repo.URL == "" {
			a.warnOfUnreviewed()
		}
		return a.needModel(&task.Settings, "")
	case err != nil:
		return err
	}
	switch {
	case origin.Kind.RunsScript():
		return events.Invalidf("session %s is a workflow, which takes no prompt: `spool workflow resume %[1]s` goes on with it", task.Session)
	case l.workspace != "" && l.workspace != cmp.Or(origin.Settings.Workspace, events.WorkspaceLocal):
		return events.Invalidf("session %s keeps its workspace for life: leave out --workspace and --repo, or start a new session", task.Session)
	}
	if err := a.relocate(ctx, rt, task.Session); err != nil {
		return err
	}
	change, current, err := a.change(ctx, rt.Session(task.Session))
	if err != nil {
		return err
	}
	task.Settings = change
	origin.Workspace = current.Workspace // it may have been moved
	switch {
	case origin.Workspace == "" || string(origin.Workspace) == a.dir || projectOf(origin) == a.dir:
	case origin.Fork == nil:
		a.warn("session " + string(task.Session) + " goes on in its own workspace, " + string(origin.Workspace))
	case !view.quiet && !view.streamJSON: // a fork is meant to be elsewhere
		a.progress.Line(screen.Dim, "working in %s", origin.Workspace)
	}
	if task.Labels != nil && !slices.Equal(task.Labels, origin.Labels) {
		a.warn("session " + string(task.Session) + " keeps the labels that it started with")
	}
	return a.needModel(&task.Settings, current.Settings.Model)
}

// readPrompt joins the arguments, or reads standard input for "-".
func readPrompt(ctx context.Context, args []string) (string, error) {
	if len(args) != 1 || args[0] != "-" {
		return strings.Join(args, " "), nil
	}
	var data []byte
	read := make(chan error, 1)
	go func() { // a read of a terminal cannot be interrupted, so it ends with the process
		var err error
		data, err = io.ReadAll(io.LimitReader(os.Stdin, events.MaxTextSize+1))
		read <- err
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case err := <-read:
		if err != nil {
			return "", events.Invalidf("cannot read the prompt from standard input: %v", err)
		}
	}
	if len(data) > events.MaxTextSize {
		return string(data), nil // too long as it is; decoding could hide that it was cut
	}
	return string(text.Decode(data)), nil
}
