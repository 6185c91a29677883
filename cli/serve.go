package cli

import (
	"github.com/spf13/cobra"
)

func (a *app) fleetCommands() []*cobra.Command { return []*cobra.Command{a.runnerCommand()} }
