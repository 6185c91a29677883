// Package guard decides what an agent may do, and keeps credentials out of what
// is stored. A [Policy] judges calls, files and connections, and package sandbox
// enforces that. It has no side effects, and of Spool imports only events.
package guard
