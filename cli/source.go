package cli

import (
	"github.com/spf13/cobra"

	"github.com/spool-runtime/spool/runners"
)

func (*app) sourceCommands() []*cobra.Command { return nil }

func (*app) catalog(func() *runners.Runtime) runners.Catalog { return nil }
