package runners_test

import (
	"testing"

	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

func TestAListOfChildrenBindsWhatIsStartedWithoutADefinition(t *testing.T) {
	t.Parallel()
	w, dir := newNursery(t, obeying), t.TempDir()
	put(dir, ".spool/agents/boss.md", "---\nchildren: [listed]\n---\nLead.")
	put(dir, ".spool/agents/listed.md", "---\ndescription: x\n---\nWork.")
	put(dir, ".spool/agents/other.md", "---\ndescription: x\n---\nWork.")
	p := w.start(w.data)
	for name, want := range map[string]string{"listed": "HELLO", "other": "has no child"} {
		for _, way := range []scripted.Call{
			delegate(toolCall("agent", "agent", name, "prompt", "hello")),
			toolCall("workflow", "script", flow("return agent('hello', {agentType: '"+name+"'})").Source),
		} {
			task := runners.Task{Dir: dir, Settings: auto, Prompt: orders(toolCall("agent", "agent", "boss", "prompt", orders(way)))}
			contains(t, name+" through "+way.Tool, must(p.Run(w.ctx, task)).Result, want)
		}
	}
}
