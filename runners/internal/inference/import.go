package inference

import (
	"cmp"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/recording"
)

// Imported returns a recording as the events that follow session.started. There
// are no intents among them, since Spool sent no request and ran no call.
func Imported(rec *recording.Recording) []events.Payload {
	list := []events.Payload{events.PromptBuilt{System: rec.System, Tools: rec.Tools}}
	prompt := func(texts []events.Text) {
		for _, text := range texts {
			list = append(list, events.UserMessage{Text: text})
		}
	}
	end := events.RunFinished{Status: events.StatusCompleted}
	for n, turn := range rec.Turns {
		prompt(turn.Inputs)
		reply := events.AssistantMessage{
			Blocks: named(turn.Reply.Blocks, n+1), Usage: turn.Reply.Usage, Stop: cmp.Or(turn.Reply.Stop, events.StopEnd),
			Model: events.ModelRef("imported/" + cmp.Or(rec.Model, "unknown")),
		}
		calls := reply.Blocks.Calls()
		answers := len(calls) == 0 && n+1 < len(rec.Turns)
		if answers && len(rec.Turns[n+1].Inputs) == 0 && reply.Stop.Whole() {
			reply.Stop, answers = events.StopPause, false
		}
		list = append(list, reply)
		for i, result := range turn.Results {
			list = append(list, events.ToolFinished{Call: i, Tool: calls[i].Tool, Outcome: result.Outcome, Output: result.Output})
		}
		end = endingOf(reply.Stop)
		if answers && len(rec.Turns[n+1].Inputs) > 0 {
			list = append(list, end)
		}
	}
	prompt(rec.Trailing)
	return append(list, end)
}

func endingOf(stop events.Stop) events.RunFinished {
	if stop.Whole() {
		return events.RunFinished{Status: events.StatusCompleted}
	}
	return events.RunFinished{Status: events.StatusFailed, Error: projections.Reply{Stop: stop}.Incomplete()}
}
