package runners

import (
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/agent"
	"github.com/spool-runtime/spool/runners/internal/prompt"
)

// PluginHooks returns the hooks that the plugins of a task's Dir and Roots give a new session, and warnings about those left out.
func PluginHooks(task Task) ([]events.Hook, []events.Text, error) {
	src, err := sourcesOf(task)
	if err != nil {
		return nil, nil, err
	}
	return prompt.PluginHooks(src)
}

// CheckMCP reads the MCP files of a task, and returns the servers that it would start.
func CheckMCP(task Task) (servers []string, err error) {
	state, err := stateOf(task)
	if err != nil {
		return nil, err
	}
	found, _, err := agent.Servers(state)
	for _, server := range found {
		servers = append(servers, server.Name)
	}
	return servers, err
}

// stateOf returns a session that has nothing but a task's directories and settings, for looking up its files.
func stateOf(task Task) (*projections.State, error) {
	task.name()
	opts, err := options(task)
	return &projections.State{Workspace: events.Text(opts.Workspace), Roots: opts.Roots, Settings: task.Settings}, err
}

func sourcesOf(task Task) (prompt.Sources, error) {
	state, err := stateOf(task)
	return agent.Sources(state), err
}
