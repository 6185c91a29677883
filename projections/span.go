package projections

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spool-runtime/spool/events"
)

// Span is a stretch of work that has ended. It follows from the log alone, so it is the same whichever runners did the work.
type Span struct {
	// Trace names the run at the top of the session's tree. ID and Parent name spans within it, and the top has no Parent.
	Trace, ID, Parent string
	Kind              SpanKind
	// Name is that of the agent's definition, the workflow, the model or the tool.
	Name    string
	Session events.SessionID
	Label   events.Text
	Run     int
	// Turn is zero for a run.
	Turn  int
	Start time.Time
	// End is the event that ends it.
	End events.Event
	// Intent and Profile are those of a request, and Call is that of a call.
	Intent  events.ModelRequested
	Profile events.Profile
	Call    Call
	// Input is what is new in a request since the last reply. It shares the state's messages.
	Input []Message
}

// SpanKind says what a span stands for.
type SpanKind string

// The kinds of span.
const (
	SpanAgent      SpanKind = "agent"
	SpanWorkflow   SpanKind = "workflow"
	SpanRequest    SpanKind = "request"
	SpanCall       SpanKind = "call"
	SpanApproval   SpanKind = "approval"
	SpanCompaction SpanKind = "compaction"
)

// spanID names a call or, with no turn, a run.
func spanID(id events.SessionID, run, turn, call int) string {
	if turn == 0 {
		return fmt.Sprintf("%s.%d", id, run)
	}
	return string(id.Operation(run, turn, call))
}

// Caller returns what a child that the session starts now is told of its place.
func (s *State) Caller(call int) events.Caller {
	return events.Caller{RootRun: cmp.Or(s.Family.Lineage.Caller.RootRun, s.Run), Run: s.Run, Turn: s.Turns, Call: call}
}

// Span returns the span that e ends, if any. e is the event to be applied next.
func (s *State) Span(e events.Event) (Span, bool) {
	lineage, run := s.Family.Lineage, spanID(s.Session, s.Run, 0, 0)
	span := Span{
		Trace: spanID(cmp.Or(lineage.Root, s.Session), s.Caller(0).RootRun, 0, 0), ID: fmt.Sprintf("%s#%d", s.Session, s.Seq+1), Parent: run,
		Session: s.Session, Run: s.Run, Turn: s.Turns, Start: e.Time, End: e,
	}
	switch data := e.Data.(type) {
	case events.RunFinished:
		span.ID, span.Parent, span.Kind, span.Name, span.Label = run, "", SpanAgent, s.Settings.Agent.Slug, lineage.Label
		span.Turn, span.Start, span.Intent.Model = 0, s.Began, s.Settings.Model
		if by := lineage.Caller; lineage.Parent != "" {
			span.Parent = spanID(lineage.Parent, by.Run, by.Turn, by.Call)
		}
		if s.Kind.RunsScript() {
			span.Kind, span.Name = SpanWorkflow, string(s.Workflow.Script.Name)
		}
	case events.AssistantMessage, events.ModelFailed, events.CompactionVerified, events.SessionClaimed:
		r := s.Request
		span.Kind, span.Name, span.Turn, span.Start, span.Intent, span.Profile = SpanRequest, r.Intent.Model.Name(), s.Turns+1, r.Time, r.Intent, r.Profile
		first := len(s.Messages)
		for first > 0 && s.Messages[first-1].Role != RoleAssistant {
			first--
		}
		span.Input = s.Messages[first:]
		return span, r.Open
	case events.ToolFinished:
		call := s.call(data.Call)
		if call == nil {
			return span, false
		}
		span.ID, span.Kind, span.Name, span.Call = spanID(s.Session, s.Run, s.Turns, data.Call), SpanCall, call.Tool, *call
		span.Start = cmp.Or(call.Started, e.Time)
	case events.ApprovalDecided:
		wait := s.ownApproval()
		if wait == nil || wait.Request.ID != data.ID {
			return span, false
		}
		span.Kind, span.Name, span.Start = SpanApproval, wait.Tool, wait.Time
	case events.CompactionCompleted:
		span.Kind, span.Turn = SpanCompaction, s.Turns+1
	default:
		return span, false
	}
	return span, s.Kind.HasRuns()
}
