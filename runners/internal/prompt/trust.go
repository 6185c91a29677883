package prompt

import (
	"cmp"
	"fmt"
	"slices"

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
	if asked.Mode.Exceeds(events.DefaultSettings().With(chosen).Mode) {
		refused = append(refused, refusal{
			"mode", fmt.Sprintf("mode %s is more than a definition in an untrusted workspace may set", asked.Mode),
			fmt.Sprintf("run `spool trust`, or pass --mode %s", asked.Mode),
		})
		asked.Mode = ""
	}
	if provider := asked.Model.Provider(); provider != "" && provider != chosen.Model.Provider() && (chosen.Model != "" || asked.Model.IsRecording()) {
		refused = append(refused, refusal{"model", "a definition in an untrusted workspace cannot change the provider", "run `spool trust`, or pass --trust"})
		asked.Model = ""
	}
	elsewhere := func(ref events.ModelRef) bool { return ref.Provider() != cmp.Or(chosen.Model, asked.Model).Provider() }
	if slices.ContainsFunc(asked.Models()[1:], elsewhere) {
		refused = append(refused, refusal{"fallback_model", "a definition in an untrusted workspace cannot change the provider", "run `spool trust`, or pass --trust"})
		asked.FallbackModels = nil
	}
	drop := func(key string, command *events.Text) {
		if *command != "" {
			refused = append(refused, refusal{key, key + " would run a command from an untrusted workspace", "run `spool trust`, or pass --trust"})
			*command = ""
		}
	}
	drop("working_memory", &asked.WorkingMemory)
	drop("setup", &asked.Setup)
	if len(asked.Hooks) > 0 {
		refused = append(refused, refusal{"hooks", "hooks would run a command from an untrusted workspace", "run `spool trust`, or pass --trust"})
		asked.Hooks = standIns("agent "+slug, asked.Hooks)
	}
	return asked, refused
}
