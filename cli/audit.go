package cli

import (
	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/runners"
)

func (*app) auditCommands() []*cobra.Command { return nil }

func (*app) setSigning(*runners.Config) error { return nil }
