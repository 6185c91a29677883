// Package guard decides what an agent may do, and keeps credentials out of what
// is stored. A [Policy] judges calls, files and connections, and package sandbox
// enforces that. It has no side effects, and of Spool imports only events.
package guard

import "github.com/spool-runtime/spool/events"

// Permits reports whether a tool with the given effect may run in a mode.
// Reads always may. Tools that change things run only in [events.ModeAuto].
func Permits(mode events.Mode, effect events.Effect) bool {
	return effect == events.EffectRead || mode == events.ModeAuto
}
