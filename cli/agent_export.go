package cli

import (
	"github.com/spf13/cobra"
)

// agentExportCommands are subcommands of agent.
func (*app) agentExportCommands() []*cobra.Command { return nil }
