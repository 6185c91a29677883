package agent

import (
	"encoding/json"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/prompt"
)

// start records the intents to run calls. A skill's own guards are added before the call that loads it, so no
// crash can leave the model with the skill and without them. A skill whose guards cannot be honoured is not loaded.
func (a *Agent) start(s *projections.State, intents Start) Plan {
	plan := Plan{Intent: true}
	for _, intent := range intents {
		plan.Record = append(plan.Record, intent)
		var args skillArgs
		call := s.Reply.Calls[intent.Call]
		if call.Tool != skillTool || s.Reply.Model.Provider() == events.RecordedProvider || json.Unmarshal([]byte(call.Arguments), &args) != nil {
			continue
		}
		guards, err := prompt.SkillGuards(Sources(s), args.Name)
		settings := s.Settings.With(guards)
		if err == nil {
			err = settings.Validate()
		}
		if err != nil {
			return fail(events.CodeBadSettings, "%v", err)
		}
		if !settings.Equal(s.Settings) {
			return Plan{Record: []events.Payload{events.SessionConfigured{Settings: settings}}, Intent: true}
		}
	}
	return plan
}
