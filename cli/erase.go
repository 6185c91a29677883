package cli

import (
	"github.com/spf13/cobra"
)

func (*app) retentionCommands() []*cobra.Command { return nil }
