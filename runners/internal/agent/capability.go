package agent

import (
	"slices"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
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

// offeredTools returns the tools that a session's model has been offered, which a runner needs in order to go on with it.
// Those of a recording or an import do not count: no runner has them, and the first live request replaces them.
func offeredTools(s *projections.State) []events.ToolSpec {
	// An imported reply answers no request, so it has no model here.
	noLiveReply := s.Reply.Model == "" || s.Reply.Model.Provider() == events.RecordedProvider
	if noLiveReply && s.Context.Fresh {
		return nil
	}
	return s.Prompt.Tools
}
