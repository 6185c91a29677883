package runners_test

import (
	"testing"

	"github.com/spool-runtime/spool/events"
)

func TestAScriptStartsNoAgentThatARuleHoldsBack(t *testing.T) {
	t.Parallel()
	w, dir := newNursery(t, obeying), t.TempDir()
	for _, name := range []string{"denied", "asked", "free"} {
		put(dir, ".spool/agents/"+name+".md", "---\ndescription: x\n---\nWork.")
	}
	p := w.start(w.data)
	task := taskOf("s", dir, toolCall("workflow", "script", flow(
		"return parallel(['denied', 'asked', 'free'].map((agentType) => () => agent(agentType, {agentType}).catch((e) => e.message)))").Source))
	task.Settings.Tools, task.Settings.Permissions = "workflow", events.Permissions{Deny: []events.Rule{"Agent(denied)"}, Ask: []events.Rule{"Agent(asked)"}}
	result := must(p.Run(w.ctx, task)).Result
	for _, want := range []string{"Agent(denied)", "Agent(asked)", "FREE"} {
		contains(t, "the result", result, want)
	}
}
