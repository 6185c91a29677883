package agent

import (
	"fmt"
	"slices"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/family"
	"github.com/spool-runtime/spool/runners/internal/workflow"
)

// nextOfWorkflow gives the script each result as it comes, and starts its calls as there is room.
func nextOfWorkflow(s *projections.State, world World, end *events.RunFinished) Step {
	w := &s.Workflow
	if !s.Running() {
		return Rest{}
	}
	// What a portable child has changed must be there for the calls that follow from its result.
	if s.Portable != nil && len(s.Family.Changers) > 0 {
		return Adopt{}
	}
	if i := slices.IndexFunc(s.Family.Children, projections.Child.Ended); i >= 0 {
		return Record{workflow.Returned(s, s.Family.Children[i], world.Now)}
	}
	switch {
	case w.End == nil && end != nil:
		return Record{events.WorkflowFinished{Status: end.Status, Error: end.Error}}
	case w.End != nil && s.Live() > 0:
		return Record{events.RunSuspended{Stopping: true}}
	case w.End != nil && len(s.Family.Changers) > 0:
		return Adopt{}
	case w.End != nil:
		return Record{events.RunFinished{Status: w.End.Status, Error: w.End.Error}}
	case !w.Begun && world.Bind && !s.Bound:
		return Bind{}
	}
	if grant, due := family.Grant(s); due {
		return Record{grant}
	}
	if w.Next < len(w.Taken) {
		share, failure, room := family.Room(s, len(w.Taken)-w.Next)
		if failure != nil {
			return Record{workflow.Thrown(w.Next, *failure, s.Total().Tokens(), world.Now)}
		} else if room {
			return Launch{Call: w.Next, Allowance: share}
		}
	}
	if !w.Begun || w.Advanced < w.Returned {
		return Advance{}
	}
	return Record{family.Suspend(s)}
}

// nextOfDelegation sees to calls that start children. Those that stand next to
// each other run together, and get their results together.
func nextOfDelegation(s *projections.State, world World, ending bool) Step {
	live := s.Live()
	if ending && live > 0 {
		return Record{events.RunSuspended{Stopping: true}}
	}
	if grant, due := family.Grant(s); due {
		return Record{grant}
	}
	calls := s.Reply.Calls
	if i := slices.IndexFunc(calls, func(c projections.Call) bool { return c.Phase == projections.Pending }); i >= 0 && !ending && calls[i].Effect == events.EffectChild {
		switch step := admit(s, world, i, false).(type) {
		case Start:
			return delegate(s, step[0])
		case Propose: // a session that waits for an answer hears no child, so the question comes after them
		default:
			return step
		}
	}
	switch {
	case live > 0:
		return Record{family.Suspend(s)}
	case len(s.Family.Changers) > 0:
		return Adopt{}
	default:
		c := s.Family.Children[0]
		return Record{receiptOf(c, calls[c.Call].Tool)}
	}
}

// delegate starts the child of a call that has been admitted, or waits for room.
func delegate(s *projections.State, intent events.ToolStarted) Step {
	waiting := 0
	for _, call := range s.Reply.Calls[intent.Call:] {
		if call.Effect != events.EffectChild {
			break
		}
		waiting++
	}
	share, failure, room := family.Room(s, waiting)
	if most := guard.Children(s.Settings); s.Family.Started >= most {
		failure = events.Failuref(events.CodeTooManyAgents, "this run may start at most %d agents; do the rest yourself", most)
	}
	switch {
	case failure != nil:
		return Record{events.ToolFinished{Call: intent.Call, Tool: intent.Tool, Outcome: events.OutcomeError, Output: "Not run: " + failure.Message}}
	case room:
		return Launch{Call: intent.Call, Rule: intent.Rule, Allowance: share}
	default:
		return Record{family.Suspend(s)}
	}
}

// receiptOf tells the model how a child ended.
func receiptOf(c projections.Child, tool string) events.ToolFinished {
	outcome, text := events.OutcomeOK, string(c.Report.Result)
	switch {
	case c.Report.Status == events.StatusCancelled:
		outcome, text = events.OutcomeInterrupted, textInterrupted
	case c.Report.Error != nil:
		outcome, text = events.OutcomeError, fmt.Sprintf("Error: session %s failed, and may have done part of its work: %s", c.Child, c.Report.Error.Message)
	}
	if failure := family.Conflict(c); failure != nil {
		outcome, text = events.OutcomeError, text+"\nError: "+string(failure.Message)
	}
	for _, kept := range c.Report.Kept {
		text += fmt.Sprintf("\n[Changes are in the worktree %s, on branch %s.]", kept.Dir, kept.Branch)
	}
	return events.ToolFinished{Call: c.Call, Tool: tool, Outcome: outcome, Output: bounded(text)}
}
