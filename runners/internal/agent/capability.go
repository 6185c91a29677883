package agent

import (
	"slices"

	"github.com/spool-runtime/spool/events"
)

// Capability names a provider or a tool that a runner may have.
type Capability string

// ProviderCapability returns what a runner needs for a model.
func ProviderCapability(ref events.ModelRef) Capability {
	return Capability("provider " + ref.Provider())
}

// ToolCapability returns what a runner needs for a tool.
func ToolCapability(name string) Capability { return Capability("tool " + name) }

// Capabilities lists the providers that are configured here, with or without a key, and the tools.
func (k *Kit) Capabilities() []Capability {
	var all []Capability
	for _, name := range k.Providers.Names() {
		all = append(all, ProviderCapability(events.ModelRef(name+"/")))
	}
	for ref := range k.models {
		all = append(all, ProviderCapability(ref))
	}
	for name := range k.tools {
		all = append(all, ToolCapability(name))
	}
	slices.Sort(all)
	return slices.Compact(all)
}
