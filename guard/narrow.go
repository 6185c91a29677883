package guard

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// Narrow returns the settings of a child that asks for wish. It has its parent's
// rules, sandbox, web settings and hooks, any guards of its own, and never a higher mode or another
// tool. Its share of the budget is not a setting: see [Purse].
func Narrow(parent events.Settings, parentKind, kind events.Kind, wish events.Settings) events.Settings {
	child := parent
	child.Agent, child.Schema, child.TokenBudget, child.MaxUSD, child.Sandbox.Publish = events.Agent{}, "", 0, 0, nil
	// A workflow's prompt is meant for its agents. An agent's is its own.
	if parentKind.Converses() {
		child.System, child.Persona, child.WorkingMemory = "", "", ""
	}
	if wish.Model != "" && wish.Model != parent.Model {
		child.ContextWindow, child.MaxTokens = 0, 0
	}
	child.Hooks = slices.DeleteFunc(slices.Clone(parent.Hooks), func(h events.Hook) bool {
		return h.On == events.OnSessionStart || h.On == events.OnBeforePrompt || h.On == events.OnRunEnd && h.Event != events.SubagentStop
	})
	grantless := wish
	grantless.Permissions = events.Permissions{Ask: wish.Permissions.Ask, Deny: wish.Permissions.Deny}
	if wish.Permissions.OnAsk == events.OnAskDeny {
		grantless.Permissions.OnAsk = events.OnAskDeny
	}
	grantless.Sandbox, grantless.Web, grantless.Hooks = events.Sandbox{Hidden: wish.Sandbox.Hidden}, events.Web{}, slices.Clone(wish.Hooks)
	for i := range grantless.Hooks {
		grantless.Hooks[i].MayAllow = false
	}
	child = child.With(grantless)

	if child.Mode.Exceeds(parent.Mode) {
		child.Mode = parent.Mode
	}
	child.Tools, child.Skills = common(parent.Tools, wish.Tools), common(parent.Skills, wish.Skills)
	child.MaxTurns, child.Concurrency = Lower(parent.MaxTurns, wish.MaxTurns), Lower(parent.Concurrency, wish.Concurrency)
	child.MaxChildren, child.Workspace = Lower(parent.MaxChildren, wish.MaxChildren), wish.Workspace
	child.Sharing = "" // a child has its parent's workspace or one of its own
	if depth := Depth(parent); kind.Converses() {
		child.MaxDepth = Lower(cmp.Or(max(depth-1, 0), events.None), wish.MaxDepth)
	}
	return child
}

// Depth returns how many levels of agents there may be below a session.
func Depth(settings events.Settings) int {
	return max(cmp.Or(settings.MaxDepth, events.DefaultDepth), 0)
}

// Children returns how many agents one run of a session may start.
func Children(settings events.Settings) int {
	if Depth(settings) == 0 {
		return 0
	}
	return max(cmp.Or(settings.MaxChildren, events.MaxChildren), 0)
}

// common returns the allow-list of what both allow.
func common(a, b events.Names) events.Names {
	if a == "" || b == "" {
		return a + b
	}
	names := slices.DeleteFunc(strings.Split(string(a+","+b), ","), func(name string) bool { return !a.Allows(name) || !b.Allows(name) })
	slices.Sort(names)
	return cmp.Or(events.Names(strings.Join(slices.Compact(names), ",")), events.NoNames)
}

// Shareable refuses settings that ask to share a workspace which their tools can change.
// changes reports that of a tool that is not built in, and may be nil.
func Shareable(settings events.Settings, changes func(tool string) bool) error {
	if settings.Sharing != events.Shareable {
		return nil
	}
	const refusal = "a shareable agent must not be able to change the workspace, and this one has %s: list only tools that read, or leave out workspace_sharing"
	if settings.Tools == "" {
		return events.Invalidf(refusal, "all tools")
	}
	for name := range strings.SplitSeq(string(settings.Tools), ",") {
		// What a server changed in a shared copy would be in the log of only one thread.
		if strings.HasPrefix(name, "mcp__") && settings.Workspace == events.WorkspacePortable {
			return events.Invalidf(refusal, name)
		}
		if slices.Contains([]string{writeTool, editTool, "shell"}, name) || changes != nil && changes(name) {
			return events.Invalidf(refusal, name)
		}
	}
	if settings.Workspace == events.WorkspaceWorktree {
		return events.Invalidf("a worktree belongs to one session, so it cannot be shareable: use the workspace local or portable")
	}
	return nil
}
