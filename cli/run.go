package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/config"
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/client"
)

func (a *app) runCommand() *cobra.Command {
	var (
		task   runners.Task
		pool   events.Pool
		detach bool
		view   viewFlags
	)
	cmd := &cobra.Command{
		Use:   "run PROMPT",
		Short: "Run an agent to its answer",
		Long: "Run an agent in this directory and print its answer. A PROMPT of - is read from standard input.\n" +
			"Ctrl-C cancels the run. After that, or after a crash, `spool resume` carries on.\n" +
			"A call that needs an approval is asked about on a terminal. Elsewhere the session waits, and the exit status is 3.",
		Example: "  spool run --model anthropic/claude-sonnet-4-5 --mode auto \"Fix the failing test\"\n" +
			"  spool run --session last \"Now add a test for it\"\n" +
			"  git diff | spool run -",
	}
	run := a.withRuntime(func(ctx context.Context, rt *runners.Runtime, _ []string) error {
		if err := a.completeTask(ctx, rt, &task, view); err != nil {
			return err
		}
		if !detach {
			return a.foreground(ctx, rt, task, view, rt.Run)
		}
		session, err := rt.Submit(ctx, task, pool)
		if err == nil {
			// Until its prompt is in the log, `ls` and `last` do not know the session.
			err = a.settle(ctx, rt, session, pool)
		}
		if err != nil {
			return err
		}
		if a.json {
			a.out.JSON(struct {
				Session events.SessionID `json:"session"`
				Status  events.Status    `json:"status"`
			}{task.Session, events.StatusRunning})
		} else {
			a.out.Line(screen.Plain, "%s", task.Session)
		}
		return nil
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		a.json = a.json || view.streamJSON
		if pool != "" && !detach {
			return events.Invalidf("--pool needs --detach: without it the run stays in this process")
		}
		if detach && view.streamJSON {
			return events.Invalidf("--stream-json cannot go with --detach: follow a detached run with `spool tail ID --from-start --json`")
		}
		if task.Prompt, err = readPrompt(cmd.Context(), args); err != nil {
			return err
		}
		return run(cmd, args)
	}
	flags := cmd.Flags()
	flags.AddFlagSet(a.config.RunFlags)
	flags.Var(config.Session(&task.Session), "session", "the session's `ID`: created if new, else continued with its recorded settings")
	flags.BoolVar(&detach, "detach", false, "hand the run to a pool of runners and print the session's id")
	flags.Var(config.Pool(&pool), "pool", "the pool's `NAME`, for --detach (default \"default\")")
	view.declare(flags)
	return cmd
}

// completeTask gives a new session the configured settings. One that exists
// keeps its own, but for what the command line says.
func (a *app) completeTask(ctx context.Context, rt *runners.Runtime, task *runners.Task, view viewFlags) (err error) {
	if task.Session, err = a.sessionID(ctx, rt, string(cmp.Or(task.Session, events.NewID[events.SessionID]()))); err != nil {
		return err
	}
	origin, err := rt.Session(task.Session).Origin(ctx)
	switch {
	case errors.Is(err, client.ErrNotFound):
		if err := a.freshTask(task); err != nil {
			return err
		}
		return a.needModel(&task.Settings, "")
	case err != nil:
		return err
	}
	switch {
	case origin.Workspace == "" || string(origin.Workspace) == a.dir:
	case origin.Fork == nil:
		a.warn("session " + string(task.Session) + " goes on in its own workspace, " + string(origin.Workspace))
	case !view.quiet && !view.streamJSON: // a fork is meant to be elsewhere
		a.progress.Line(screen.Dim, "working in %s", origin.Workspace)
	}
	change, current, err := a.change(ctx, rt.Session(task.Session))
	if task.Settings = change; err != nil {
		return err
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
	return config.Decode(data)
}
