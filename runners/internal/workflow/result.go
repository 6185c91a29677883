package workflow

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/family"
	"github.com/spool-runtime/spool/runners/internal/script"
)

// maxArgs bounds a workflow's arguments.
const maxArgs = 4 << 20

// Start checks a script and its arguments, and returns the event that begins a run of it.
func Start(file, source string, args events.JSON, now time.Time) (events.WorkflowStarted, error) {
	started := events.WorkflowStarted{File: events.Path(file), Source: events.Text(source), Args: args, Seed: rand.Uint32(), Clock: clock(now)}
	if len(args) > maxArgs || args != "" && !json.Valid([]byte(args)) {
		return started, events.Invalidf(`the arguments must be JSON of at most %d MiB, such as {"files": ["a.go"]}`, maxArgs>>20)
	}
	meta, err := script.Check(Name(started), source)
	started.Name, started.Meta = events.Text(meta.Name), meta.JSON
	return started, err
}

// Name is what errors call the script.
func Name(started events.WorkflowStarted) string { return string(cmp.Or(started.File, "script")) }

// clock cuts a time to what a script can see.
func clock(now time.Time) events.Instant { return events.InstantOf(now.Truncate(time.Millisecond)) }

// Thrown is the result of a call that has no child.
func Thrown(call int, failure events.Failure, spent int64, now time.Time) events.WorkflowReturned {
	return events.WorkflowReturned{Call: call, Error: &failure, Throws: true, Spent: spent, Clock: clock(now)}
}

// Returned is the result of a call whose child has ended. An agent that did not
// complete gives null, unless the budget stopped it. A workflow that did not throws.
func Returned(s *projections.State, c projections.Child, now time.Time) events.WorkflowReturned {
	r := events.WorkflowReturned{
		Call: c.Call, Child: c.Child, Status: c.Report.Status, Error: c.Report.Error, Value: "null",
		Spent: s.Total().Tokens(), Clock: clock(now), Reused: c.Report.Reused,
	}
	if conflict := family.Conflict(c); conflict != nil && r.Status == events.StatusCompleted {
		r.Status, r.Error = events.StatusFailed, conflict
	}
	var err error
	switch {
	case r.Status != events.StatusCompleted:
		r.Throws = r.Error != nil && (c.Kind == events.KindWorkflow || family.OutOfBudget(c))
	case c.Kind == events.KindWorkflow:
		r.Value = cmp.Or(events.JSON(c.Report.Result), r.Value)
	case c.Settings.Schema != "":
		r.Value, err = Fit(c.Settings.Schema, c.Report.Result)
	default:
		var text []byte
		text, err = json.Marshal(string(c.Report.Result))
		r.Value = events.JSON(text)
	}
	if err != nil {
		r.Status, r.Value, r.Error = events.StatusFailed, "null", &events.Failure{Code: events.CodeBadAnswer, Message: events.Text(fmt.Sprint(err))}
	}
	return r
}

// Fit returns the value in an answer, or what keeps it from fitting the schema.
func Fit(schema events.JSON, answer events.Text) (events.JSON, error) {
	compiled, err := script.CompileSchema(schema)
	if err != nil {
		return "", err
	}
	return compiled.Extract(string(answer))
}
