package cli

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/cli/internal/acp"
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
)

func (a *app) acpCommand() *cobra.Command {
	var l launch
	cmd := &cobra.Command{
		Use:   "acp",
		Short: "Be an editor's agent, over the Agent Client Protocol",
		Long: "Speak protocol 1 on standard input and output. An editor starts this command itself.\n" +
			"Each session has the flags given here, and the configuration of the directory that the editor names.",
		Example: "  spool acp --model " + example("anthropic") + " --mode edits",
		Args:    takes(0, 0),
		PreRunE: func(*cobra.Command, []string) error { return a.checkLaunch(&l) },
		RunE: a.withRuntime(func(ctx context.Context, rt *runners.Runtime, _ []string) error {
			// An editor that has gone must not end the process before it has let go of its sessions.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			// Sessions come side by side, and a screen takes one writer at a time.
			var writing sync.Mutex
			return acp.Serve(ctx, acp.Config{
				Runtime: rt, Version: buildVersion().Version, Logger: a.logger(),
				Task: func(ctx context.Context, id events.SessionID, dir string) (runners.Task, error) {
					there, err := a.inProject(dir)
					if err != nil {
						return runners.Task{}, err
					}
					own := l
					own.task.Session = id
					err = there.completeTask(ctx, rt, &own)
					return own.task, err
				},
				Sessions: func(ctx context.Context) ([]projections.Summary, error) { return a.rootSessions(ctx, rt) },
				Always: func(ctx context.Context, id events.SessionID, rules []events.Rule) {
					writing.Lock()
					defer writing.Unlock()
					a.keepRules(ctx, rt, rt.Session(id), rules)
				},
			}, os.Stdin, os.Stdout)
		}),
	}
	a.declareStart(cmd.Flags(), &l)
	return cmd
}

// inProject returns the app as it would be with the same flags in another project.
func (a *app) inProject(dir string) (*app, error) {
	there := &app{config: a.config.Unresolved(), dir: dir, progress: screen.New(os.Stderr)}
	return there, there.resolve()
}
