package runners

import (
	"github.com/spool-runtime/spool/events"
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
