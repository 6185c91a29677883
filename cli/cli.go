package cli

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/spool-runtime/spool/cli/internal/answer"
	"github.com/spool-runtime/spool/cli/internal/config"
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
)

// app is what the commands share.
type app struct {
	config  *config.Config
	dir     string
	dirFlag *pflag.Flag
	json    bool
	// out is for results, and progress for everything else.
	out, progress *screen.Screen
	log           logOutput
	logLevel      slog.Level
	// servesPool says that the process runs the sessions of others.
	servesPool bool
	// tokensFile is that of `spool serve`, which no tool may read.
	tokensFile string
	// started says that the command line was accepted.
	started bool
	// pacer is shared by approvals and questions, since an answer typed twice must reach neither.
	pacer answer.Pacer
}

// Main runs the command line of this process, and returns its exit status.
func Main() int {
	ctx, interrupt := context.WithCancel(context.Background())
	defer interrupt()
	// The first signal asks the command to wind up. After the second, the log is as sound as after any crash.
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		interrupt()
		<-signals
		os.Exit(exitInterrupted)
	}()

	a := &app{config: config.New(), out: screen.New(os.Stdout), progress: screen.New(os.Stderr), logLevel: slog.LevelWarn}
	cmd, err := a.root().ExecuteContextC(ctx)
	if err == nil {
		err = a.out.Err()
	}
	return a.exit(cmd, err)
}

func (a *app) root() *cobra.Command {
	cobra.EnableCommandSorting = false
	var wantsVersion bool
	root := &cobra.Command{
		Use:   "spool",
		Short: "A durable runtime for LLM agents",
		Long: "Spool runs LLM agents whose every step is an event on NATS JetStream.\n" +
			"Kill it at any moment: nothing is lost, and nothing is done twice.\n\n" +
			"Start with `spool demo`, which needs no key.\n\n" +
			"An ID is 1 to 64 letters, digits, _ or -. The ID `last` is the newest session that you started in the project's directory.",
		SilenceErrors: true, SilenceUsage: true, SuggestionsMinimumDistance: 2,
		Args:             noSuchCommand,
		PersistentPreRun: func(*cobra.Command, []string) { a.started = true },
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !wantsVersion {
				return cmd.Help()
			}
			a.printVersion()
			return nil
		},
	}
	root.Flags().BoolVarP(&wantsVersion, "version", "v", false, "print the version")
	root.SetHelpCommand(helpCommand())
	flags := root.PersistentFlags()
	flags.AddFlagSet(a.config.StoreFlags)
	flags.BoolVar(&a.json, "json", false, "print one JSON object, or for a list one on each line")
	flags.StringVarP(&a.dir, "dir", "C", ".", "the project's `DIR`: the workspace, with its configuration and its last session")
	a.dirFlag = flags.Lookup("dir")
	for _, group := range a.commandGroups() {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(a.versionCommand(), completionCommand())
	return root
}

// takes accepts from least to most arguments; -1 is any number.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least {
			return events.Invalidf("an argument is missing: the usage is `%s %s`", cmd.Parent().CommandPath(), cmd.Use)
		}
		if most >= 0 && len(args) > most {
			return events.Invalidf("%.80q is one argument too many: the usage is `%s %s`", args[most], cmd.Parent().CommandPath(), cmd.Use)
		}
		return nil
	}
}
