// Command spool is a durable runtime for LLM agents. Run `spool help` for its commands.
package main

import (
	"os"

	"github.com/spool-runtime/spool/cli"
)

func main() { os.Exit(cli.Main()) }
