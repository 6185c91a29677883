package cli

import "github.com/spf13/cobra"

// commandGroup is a section of `spool --help`.
type commandGroup struct {
	title    string
	commands []*cobra.Command
}

// commandGroups lists every top-level command but help, version and completion, in the order of the help.
func (a *app) commandGroups() []commandGroup {
	return []commandGroup{
		{"Run agents:", []*cobra.Command{
			a.demoCommand(), a.runCommand(), a.chatCommand(), a.resumeCommand(), a.sendCommand(), a.signalCommand(), a.cancelCommand(), a.waitCommand(),
			a.compactCommand(), a.acpCommand(),
		}},
		{"Define agents, workflows and sources:", []*cobra.Command{
			a.agentCommand(), a.workflowCommand(), a.sourceCommand(), a.catalogCommand(),
		}},
		{"Approve and trust:", []*cobra.Command{
			a.addDecidedFlag(a.approvalsCommand()), a.approveCommand(), a.denyCommand(), a.answerCommand(), a.trustCommand(),
		}},
		{"Read sessions:", []*cobra.Command{
			a.lsCommand(), a.showCommand(), a.eventsCommand(), a.receiptsCommand(), a.outputsCommand(), a.tailCommand(), a.searchCommand(),
		}},
		{"Review and undo changes:", []*cobra.Command{
			a.diffCommand(), a.undoCommand(), a.checkpointsCommand(), a.rewindCommand(), a.checkoutCommand(),
		}},
		{"Go back, branch and exchange:", []*cobra.Command{
			a.replayCommand(), a.forkCommand(), a.evalCommand(), a.importCommand(), a.exportCommand(),
		}},
		{"Operate:", []*cobra.Command{
			a.runnerCommand(), a.serveCommand(), a.budgetCommand(), a.auditCommand(), a.eraseCommand(), a.holdCommand(), a.gcCommand(),
			a.backupCommand(), a.restoreCommand(), a.initCommand(), a.doctorCommand(), a.modelsCommand(), a.rebuildCommand(),
		}},
	}
}
