package projections

import (
	"cmp"
	"time"

	"github.com/spool-runtime/spool/events"
)

// Receipt is the final result of a tool call.
type Receipt struct {
	Operation events.OperationID `json:"operation_id"`
	// Seq is the tool.finished event.
	Seq       uint64         `json:"seq"`
	Time      time.Time      `json:"time"`
	Run       int            `json:"run"`
	Turn      int            `json:"turn"`
	CallID    string         `json:"call_id"`
	Tool      string         `json:"tool"`
	Arguments events.JSON    `json:"arguments"`
	Outcome   events.Outcome `json:"outcome"`
	// Output is what the model was told.
	Output events.Text  `json:"output"`
	Parts  events.Parts `json:"parts,omitempty"`
	// Attempts counts the times that the call was started: 0 if it never was.
	Attempts int           `json:"attempts"`
	Duration time.Duration `json:"duration_ns"`
	Diff     *events.Diff  `json:"diff,omitempty"`
	// Rule is what let the call run, or refused it.
	Rule events.Text `json:"rule,omitempty"`
}

// Receipt returns the receipt that e records, if any. e is the event to be applied next.
func (s *State) Receipt(e events.Event) (Receipt, bool) {
	data, ok := e.Data.(events.ToolFinished)
	if !ok {
		return Receipt{}, false
	}
	call := s.call(data.Call)
	if call == nil {
		return Receipt{}, false
	}
	return Receipt{
		Operation: s.Session.Operation(e.Run, e.Turn, data.Call), Seq: e.Seq, Time: e.Time, Run: e.Run, Turn: e.Turn,
		CallID: call.ID, Tool: call.Tool, Arguments: call.Arguments,
		Outcome: data.Outcome, Output: data.Output, Parts: data.Parts, Attempts: call.Attempts, Duration: data.Duration, Diff: data.Diff,
		Rule: cmp.Or(data.Rule, call.Rule),
	}, true
}
