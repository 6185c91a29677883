package agent

import (
	"fmt"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/projections"
)

// Lack says what a session's run needs that this runner does not have, or is "".
func (k *Kit) Lack(s *projections.State) string {
	if s.Settings.Model.Provider() == events.RecordedProvider || s.Kind == events.KindSource {
		return ""
	}
	if _, err := k.Model(s.Settings.Model); err != nil && s.Settings.Model != "" {
		return fmt.Sprintf("a runner lacks the model %s: %v", s.Settings.Model, err)
	}
	needed := strings.Split(string(s.Settings.Tools), ",")
	for _, spec := range s.Prompt.Tools {
		needed = append(needed, spec.Name)
	}
	for _, name := range needed {
		// The tools of MCP servers come with the session.
		if _, has := k.tools[name]; !has && name != "" && !strings.HasPrefix(name, "mcp__") && s.Settings.Tools.Allows(name) {
			return fmt.Sprintf("a runner lacks the tool %.80q: start one that has it, or resume the session here", name)
		}
	}
	if p := s.Portable; p != nil && p.Repo != nil && p.Manifest.IsZero() {
		if _, err := credentialOf(*p.Repo); err != nil {
			return err.Error()
		}
	}
	return ""
}

// Shareable refuses settings that would share a workspace among agents that can change it.
func (k *Kit) Shareable(settings events.Settings) error {
	return guard.Shareable(settings, func(name string) bool {
		spec, _ := k.tools[name].Spec()
		return spec.Tracking != ""
	})
}
