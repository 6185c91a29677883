package guard

import "slices"

// Runtime names a coding agent whose files Spool knows.
type Runtime string

// The runtimes.
const (
	OpenCode   Runtime = "opencode"
	Qwen       Runtime = "qwen"
	ClaudeCode Runtime = "claude-code"
	Hermes     Runtime = "hermes"
	Spool      Runtime = "spool"
)

// CommandFormat is the format of a runtime's command files.
type CommandFormat string

// The formats of command files.
const (
	Markdown CommandFormat = "markdown"
	TOML     CommandFormat = "toml"
)

// Layout says where a runtime keeps its files, relative to the workspace. What it lacks is empty.
type Layout struct {
	Runtime  Runtime
	Context  string
	Agents   string
	Commands string
	Format   CommandFormat
	Config   string
	// MCP is the same as Config if the servers are listed there.
	MCP string
}

// Layouts returns the layout of every runtime.
func Layouts() []Layout {
	return []Layout{
		{OpenCode, "AGENTS.md", ".opencode/agents", ".opencode/command", Markdown, ".opencode/opencode.jsonc", ".opencode/opencode.jsonc"},
		{Qwen, "AGENTS.md", ".qwen/agents", ".qwen/commands", TOML, ".qwen/settings.json", ".qwen/settings.json"},
		{ClaudeCode, "CLAUDE.md", ".claude/agents", ".claude/commands", Markdown, ".claude/settings.json", ".mcp.json"},
		{Hermes, "AGENTS.md", "", "", "", ".hermes/config.json", ".hermes/config.json"},
		{Spool, "AGENTS.md", ".spool/agents", "", "", ".spool/config.yaml", ".mcp.json"},
	}
}

// below ends the spelling of a directory with all that is in it.
const below = "/**"

// Protection is a path that an agent cannot edit.
type Protection struct {
	// Path is relative to the workspace. That of a directory ends in /**.
	Path string
	// NoRead says that it cannot be read either, as it can hold credentials.
	NoRead bool
}

// Protected returns a runtime's protected paths, each once and always in the
// same order, with those that cannot be read first. An unknown runtime has none.
func Protected(runtime Runtime) []Protection {
	layouts := Layouts()
	i := slices.IndexFunc(layouts, func(l Layout) bool { return l.Runtime == runtime })
	if i < 0 {
		return nil
	}
	var all []Protection
	add := func(noRead bool, paths ...string) {
		for _, path := range paths {
			if !slices.ContainsFunc(all, func(p Protection) bool { return p.Path == path }) {
				all = append(all, Protection{path, noRead})
			}
		}
	}
	layout := layouts[i]
	add(true, layout.Config, layout.MCP)
	add(false, layout.Context)
	if layout.Agents != "" {
		add(false, layout.Agents+below)
	}
	add(false, ".spool/system-overlay.md", ".spool/instructions"+below, ".spool/context.json")
	if runtime == Spool {
		add(false, "CLAUDE.md", ".spool"+below, ".claude"+below, ".agents"+below)
	}
	return all
}
