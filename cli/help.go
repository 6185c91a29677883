package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/events"
)

// helpCommand replaces cobra's, which succeeds for a command that it does not know.
func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "help [COMMAND]",
		Short: "Describe a command",
		Args:  takes(0, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, rest, err := cmd.Root().Find(args)
			if err == nil {
				err = noSuchCommand(cmd.Root(), rest)
			}
			if err != nil {
				return err
			}
			topic.InitDefaultHelpFlag()
			return topic.Help()
		},
	}
}

// noSuchCommand rejects the arguments that no command has taken.
func noSuchCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if similar := root.SuggestionsFor(args[0]); len(similar) > 0 {
		return events.Invalidf("%.80q is not a command: did you mean `spool %s`?", args[0], similar[0])
	}
	return events.Invalidf("%.80q is not a command: `spool help` lists them", args[0])
}

// withSubcommands returns a command that only groups others, and refuses a word that is none of them.
func withSubcommands(name, short string, below ...*cobra.Command) *cobra.Command {
	var names []string
	for _, cmd := range below {
		names = append(names, cmd.Name())
	}
	cmd := &cobra.Command{
		Use: name, Short: short,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			return events.Invalidf("%.80q is not a command of `spool %s`: use one of %s", args[0], name, strings.Join(names, ", "))
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(below...)
	return cmd
}
