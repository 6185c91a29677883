package runners

import (
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/runners/internal/agentexport"
	"github.com/spool-runtime/spool/runners/internal/prompt"
)

// AgentExport says where [ExportAgent] writes, and for which runtime.
type AgentExport struct {
	Runtime guard.Runtime
	// Dir is created if it does not exist.
	Dir string
	// Force replaces agents, skills and launchers that no export wrote, or that were edited since.
	Force bool
	// Secrets are values that must not be written, by the name of their variable.
	Secrets map[string]string
}

// ExportedAgent lists the files of an export, the variables that it needs, and what the runtime cannot express.
type ExportedAgent = agentexport.Result

// ExportAgent writes the definition that [Agent] finds the way another coding agent reads it. Of the
// task's settings, trust, the mode and the deny rules count. After an error the directory is as it was.
func ExportAgent(task Task, slug string, to AgentExport) (ExportedAgent, error) {
	return agentexport.Export(agentexport.Request{
		Sources: prompt.Sources{Workspace: task.Dir, Roots: task.Roots, Settings: task.Settings},
		Slug:    slug, Runtime: to.Runtime, Dir: to.Dir, Force: to.Force, Secrets: to.Secrets,
	})
}
