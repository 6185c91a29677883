package guard

import (
	"strings"

	"github.com/spool-runtime/spool/events"
)

// Apart returns the settings of a session that works in a copy of source. Rules and protected
// paths then refer to the copy, so it adds the rules that keep source's own secrets unread.
func Apart(settings events.Settings, source string) events.Settings {
	place := Place{Workspace: source}.clean()
	var deny []events.Rule
	add := func(dir, glob string) {
		pattern := "/" + strings.TrimPrefix(literalPath(strings.TrimPrefix(dir, "/")), ".")
		if glob != "" {
			pattern = join(pattern, glob)
		}
		deny = append(deny, events.Rule("Read("+pattern+")"))
	}
	for _, z := range newZones(settings, place).all {
		if z.noRead && !z.fixed {
			add(z.path, "")
		}
	}
	for _, each := range settings.Permissions.Deny {
		r, err := parseRule(each, place)
		if nowhere, _ := parseRule(each, Place{}); err != nil || r.subject != reads || r.path.dir == nowhere.path.dir {
			continue
		}
		if r.path.anyDepth {
			r.path.glob = "**/" + r.path.glob
		}
		add(r.path.dir, r.path.glob)
	}
	return settings.With(events.Settings{Permissions: events.Permissions{Deny: deny}})
}
