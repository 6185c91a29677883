package workflow

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/internal/script"
)

// step gathers the events of one [scriptEngine.Advance].
type step struct {
	advanceJob
	events []events.Payload
	// calls counts all calls so far, and agents those of agent().
	calls, agents int
	// answered holds the results that this step has added, and clock is what the script's clock says.
	answered []events.WorkflowReturned
	clock    events.Instant
	reuse    *matcher
	// ready holds the results that need no child, by their order of delivery.
	ready []ranked
	done  bool
}

type ranked struct {
	rank   int
	result events.WorkflowReturned
}

func newStep(job advanceJob, old *past) *step {
	s := &step{advanceJob: job, calls: len(job.Calls), clock: job.Script.Clock, reuse: old.matcher(job.Calls)}
	for i := range job.Calls {
		if job.Calls[i].Kind.Converses() {
			s.agents++
		}
	}
	return s
}

func (s *step) result(n int) events.WorkflowReturned {
	if n < len(s.Results) {
		return s.Results[n]
	}
	return s.answered[n-len(s.Results)]
}

func (s *step) take(from script.Step) error {
	for _, out := range from.Outputs {
		switch {
		case out.Call != nil && out.Call.Index != s.calls:
			return &script.Error{File: script.FileName(s.Script), Line: out.Call.Line, Column: out.Call.Column,
				Message: "the script does not make the calls that it made before: start a new run with `spool workflow resume`"}
		case out.Call != nil:
			s.called(callOf(*out.Call))
		case out.Note.Kind == script.NotePhase:
			s.events = append(s.events, events.WorkflowPhase{Title: events.Text(out.Note.Text)})
		default:
			s.events = append(s.events, events.WorkflowLogged{Text: events.Text(out.Note.Text)})
		}
	}
	s.done = from.Done
	if s.done {
		s.events = append(s.events, events.WorkflowFinished{Status: events.StatusCompleted, Result: from.Result})
	}
	return nil
}

func callOf(c script.Call) events.WorkflowCalled {
	return events.WorkflowCalled{
		Call: c.Index, Kind: events.Kind(c.Kind), Line: c.Line, Prompt: events.Text(c.Prompt), Label: events.Text(c.Label), Phase: events.Text(c.Phase),
		Schema: c.Schema, Model: events.ModelRef(c.Model), AgentType: events.Text(c.AgentType), Isolation: events.WorkspaceKind(c.Isolation),
		Name: events.Text(c.Name), ScriptPath: events.Text(c.ScriptPath), Args: c.Args,
	}
}

func (s *step) called(call events.WorkflowCalled) {
	if call.Kind.Converses() {
		s.agents++
	} else {
		call.Seed, call.Clock = rand.Uint32(), s.clock
	}
	old, reusable := s.reuse.match(&call)
	switch {
	case call.Kind.Converses() && s.agents > s.maxAgents:
		failure := events.Failuref(events.CodeTooManyAgents, "a run may start at most %d agents: give each agent more of the work, or split the run", s.maxAgents)
		s.ready = append(s.ready, ranked{-1, thrown(call.Call, *failure, s.spent, time.Now())})
	case reusable:
		old.result.Call, old.result.Spent, old.result.Reused = call.Call, s.spent, 1
		s.ready = append(s.ready, old)
	}
	s.calls, s.events = s.calls+1, append(s.events, call)
}

// answer records the next result that needs no child. Reused ones come in their
// first order, so that the calls which follow from them do too.
func (s *step) answer() events.WorkflowReturned {
	first := 0
	for i := range s.ready {
		if s.ready[i].rank < s.ready[first].rank {
			first = i
		}
	}
	result := s.ready[first].result
	s.ready = slices.Delete(s.ready, first, first+1)
	s.answered, s.events = append(s.answered, result), append(s.events, result)
	return result
}

// failed keeps the code of a limit that the script let through.
func (s *step) failed(err error) events.WorkflowFinished {
	failure := &events.Failure{Code: events.CodeScript, Message: events.Text(err.Error())}
	for _, r := range slices.Concat(s.Results, s.answered) {
		if r.Throws && strings.Contains(err.Error(), fmt.Sprintf("%.200s", r.Error.Message)) {
			failure.Code = r.Error.Code
		}
	}
	return events.WorkflowFinished{Status: events.StatusFailed, Error: failure}
}
