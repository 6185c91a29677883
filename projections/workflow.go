package projections

import "github.com/spool-runtime/spool/events"

// Workflow is how far a workflow's script has come.
type Workflow struct {
	Script events.WorkflowStarted
	// Calls and Results only grow. [State.TakeMessages] drops them.
	Calls   []events.WorkflowCalled
	Results []events.WorkflowReturned
	// Taken says for each call that it has a child or a result. None before Next lacks both.
	Taken []bool
	Next  int
	// Begun says that the script's first calls are recorded. Of Returned results, it has been given Advanced.
	Begun              bool
	Returned, Advanced int
	// Reused counts the agents that an earlier run stood in for.
	Reused int
	End    *events.WorkflowFinished
}

func (w *Workflow) take(call int) {
	if call >= 0 && call < len(w.Taken) {
		w.Taken[call] = true
	}
	for w.Next < len(w.Taken) && w.Taken[w.Next] {
		w.Next++
	}
}

// applyWorkflow folds the events of a workflow.
func (s *State) applyWorkflow(e events.Event) {
	w := &s.Workflow
	switch data := e.Data.(type) {
	case events.WorkflowStarted:
		w.Script, s.Title = data, title("workflow "+data.Name)
		s.beginRun()
	case events.WorkflowCalled:
		w.Calls, w.Taken = append(w.Calls, data), append(w.Taken, false)
	case events.WorkflowReturned:
		w.Results, w.Returned, w.Reused = append(w.Results, data), w.Returned+1, w.Reused+data.Reused
		w.take(data.Call)
		s.removeChild(data.Call)
	case events.WorkflowAdvanced:
		w.Begun, w.Advanced, s.Takeovers = true, data.Results, 0
	case events.WorkflowFinished:
		w.End = &data
	}
}
