package prompt

import (
	"fmt"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// refusal is a key of a definition that does not hold, and why.
type refusal struct{ key, fault, step string }

// withhold takes from the settings of a workspace's definition what needs trust, unless the user has given it.
func withhold(slug string, asked, chosen events.Settings) (events.Settings, []refusal) {
	if chosen.Permissions.Trusted {
		return asked, nil
	}
	var refused []refusal
	for _, row := range events.AllSettings() {
		if row.DefinitionKey == "" || !row.IsSet(&asked) {
			continue
		}
		allows := row.UntrustedDefinition
		if allows == nil {
			allows = row.Untrusted
		}
		if allows != nil && allows(asked, chosen) {
			continue
		}
		refused = append(refused, refusalOf(row, asked))
		if row.Key == "hooks" {
			asked.Hooks = standIns("agent "+slug, asked.Hooks)
		} else {
			row.Value(&asked).SetZero()
		}
	}
	return asked, refused
}

func refusalOf(row *events.Setting, asked events.Settings) refusal {
	const trust = "run `spool trust`, or pass --trust"
	key, _, _ := strings.Cut(row.DefinitionKey, ".")
	switch row.Key {
	case "mode":
		fault := fmt.Sprintf("mode %s is more than a definition in an untrusted workspace may set", asked.Mode)
		return refusal{key, fault, fmt.Sprintf("run `spool trust`, or pass --mode %s", asked.Mode)}
	case "model", "fallback_model":
		return refusal{key, "a definition in an untrusted workspace cannot change the provider", trust}
	default:
		return refusal{key, row.DefinitionKey + " would " + row.Grants() + " from an untrusted workspace", trust}
	}
}
