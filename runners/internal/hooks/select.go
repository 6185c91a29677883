// Package hooks chooses the user's hooks for an occasion, runs them, and reads their answers.
package hooks

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/guard/guardfile"
	"github.com/spool-runtime/spool/projections"
)

// For returns the hooks that an intent is for, in order, and apart from them the stand-ins of untrusted ones.
func For(s *projections.State, intent events.HookStarted) (hooks, untrusted []events.Hook) {
	var last []events.Hook
	for _, hook := range s.Settings.HooksOn(intent.On) {
		switch {
		case !applies(s, hook, intent):
		case hook.Untrusted != "":
			untrusted = append(untrusted, hook)
		case hook.Event == events.PermissionRequest:
			last = append(last, hook)
		default:
			hooks = append(hooks, hook)
		}
	}
	return append(hooks, last...), untrusted
}

// Has reports whether an intent has any hook to run.
func Has(s *projections.State, intent events.HookStarted) bool {
	hooks, _ := For(s, intent)
	return len(hooks) > 0
}

// applies holds a hook's filters against the occasion.
func applies(s *projections.State, hook events.Hook, intent events.HookStarted) bool {
	switch intent.On {
	case events.OnBeforeTool, events.OnAfterTool:
		return (intent.Asks || hook.Event != events.PermissionRequest) && isFor(s, hook, s.Reply.Calls[intent.Call])
	case events.OnSessionStart:
		return guard.Matches(hook.Matcher, startSource)
	case events.OnBeforeCompaction:
		return guard.Matches(hook.Matcher, compactionTrigger(s))
	default:
		if hook.Event != events.SubagentStop {
			return true
		}
		return isSubagent(s) && guard.Matches(hook.Matcher, agentType(s))
	}
}

func isFor(s *projections.State, hook events.Hook, call projections.Call) bool {
	_, hooked := guard.HookedName(hook, call.Tool)
	if !hooked || hook.If == "" {
		return hooked
	}
	home, _ := os.UserHomeDir() // with none, no path is in it
	place := guard.Place{Workspace: string(s.Workspace), Home: home}
	asked := guard.Call{Tool: call.Tool, Effect: call.Effect, Tracking: call.Tracking, Arguments: call.Arguments}
	below := guardfile.Below(filepath.Join(place.Workspace, hook.Dir), place.Workspace)
	return slices.ContainsFunc(guard.Anchored(hook.If, below), func(rule events.Rule) bool { return guard.MayCover(rule, place, asked) })
}
