// Package guardfile reads the rules and hooks that users write, in Spool's files and in Claude Code's.
//
// A file is parsed into a [tree.Node], from JSON or YAML, and a [Source] turns that into settings. Paths are
// spelled relative to the session's workspace, so they mean the same in a worktree or a copy of it.
// Whether a project is trusted is for the caller to apply.
//
// Every error is one of [events.Invalidf], and names the file and the line.
package guardfile
