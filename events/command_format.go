package events

import (
	"encoding/json"
	"slices"
	"strings"
)

// CommandFormat is the highest version of a command that this package reads. A runner leaves a
// higher one, and the session's later commands, for a newer runner.
const CommandFormat = 2

// maxHooksOfFormat1 is the most hooks that a runner of format 1 accepts.
const maxHooksOfFormat1 = 64

// format returns the lowest version whose runners do all that the command asks.
func (c Command) format() int {
	concernsWait := c.Wake != nil || c.Signal != nil || c.Report != nil && len(c.Report.Waits) > 0
	if concernsWait || c.Relocates || c.Settings.needsFormat2() {
		return 2
	}
	return 1
}

// needsFormat2 reports whether a runner of format 1 would ignore or refuse a setting.
// It leaves out the profile's details and the default times, which nobody has chosen.
func (s Settings) needsFormat2() bool {
	defaults := DefaultSettings()
	switch {
	case len(s.ProviderHosts) > 0, len(s.FallbackModels) > 0, s.Effort != "":
		return true
	case s.RetryFor != 0 && s.RetryFor != defaults.RetryFor, s.RequestTimeout != 0 && s.RequestTimeout != defaults.RequestTimeout:
		return true
	case len(s.Sandbox.Readable) > 0, s.Sandbox.Memory != 0, s.Sandbox.Processes != 0:
		return true
	case len(s.Hooks) > maxHooksOfFormat1, slices.ContainsFunc(s.Hooks, Hook.needsFormat2):
		return true
	default:
		return s.Permissions.needsFormat2() || s.Agent.needsFormat2()
	}
}

func (p Permissions) needsFormat2() bool {
	return len(p.DenyInRun) > 0 || slices.ContainsFunc(slices.Concat(p.Allow, p.Ask, p.Deny), Rule.needsFormat2)
}

func (r Rule) needsFormat2() bool {
	return strings.HasPrefix(string(r), "Skill(") || strings.Contains(string(r), "(run_in_background:")
}

func (h Hook) needsFormat2() bool {
	inFormat1 := Hook{On: h.On, Command: h.Command, Tools: h.Tools, Timeout: h.Timeout, Unconfined: h.Unconfined}
	return h != inFormat1 || h.On == OnBeforePrompt
}

// needsFormat2 looks at the definitions in the bundle, from which a runner takes the settings of children.
func (a Agent) needsFormat2() bool {
	var bundle struct {
		Agents map[string]struct {
			Settings Settings `json:"settings"`
		} `json:"agents"`
	}
	if json.Unmarshal([]byte(a.Bundle), &bundle) != nil {
		return false
	}
	for _, definition := range bundle.Agents {
		if definition.Settings.needsFormat2() {
			return true
		}
	}
	return false
}
