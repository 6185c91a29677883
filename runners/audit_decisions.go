package runners

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
)

// Decided is an answer to an approval, as one session's log records it.
type Decided struct {
	Session events.SessionID `json:"session"`
	Seq     uint64           `json:"seq"`
	Time    time.Time        `json:"time"`
	events.ApprovalDecided
	Tool      string       `json:"tool"`
	Arguments events.JSON  `json:"arguments"`
	Actor     events.Actor `json:"actor"`
	Proven    bool         `json:"proven"`
	// RecordedBy is the process that checked the proof, if there was one.
	RecordedBy events.RunnerID `json:"recorded_by"`
	// AskedBy is the session whose call it was, if that is a descendant.
	AskedBy events.SessionID `json:"asked_by,omitempty"`
	// PassedOn says that the answer came as from the parent, whose log has any proof.
	PassedOn bool `json:"passed_on,omitempty"`
}

// Decisions returns the answers to approvals in a session or, for "", in the namespace, oldest
// first. It reads the logs. If a commit is damaged, it returns the other answers with the error.
func (rt *Runtime) Decisions(ctx context.Context, id events.SessionID) ([]Decided, error) {
	sources, err := rt.store.Sources(id)
	if err != nil {
		return nil, err
	}
	found := decisions{open: map[question]Decided{}}
	for _, source := range sources {
		end, err := source.End(ctx)
		if err == nil {
			err = source.Scan(ctx, 0, end, found.add)
		}
		if err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(found.list, func(a, b Decided) int { return a.Time.Compare(b.Time) })
	return found.list, found.damage
}

// question is an approval as one session knows it.
type question struct {
	session events.SessionID
	id      events.ApprovalID
}

type decisions struct {
	open   map[question]Decided
	list   []Decided
	damage error
}

func (d *decisions) add(r stream.Record) error {
	if r.Damage != nil {
		d.damage = cmp.Or(d.damage, fmt.Errorf("session %s: %w", r.Session, r.Damage))
	}
	var fromParent events.CommandID
	for _, e := range r.Commit.Events {
		switch data := e.Data.(type) {
		case events.ApprovalRequested:
			d.open[question{e.Session, data.ID}] = Decided{Tool: data.Tool, Arguments: data.Arguments}
		case events.ChildReported:
			for _, q := range data.Questions {
				d.open[question{e.Session, q.Request.ID}] = Decided{Tool: q.Request.Tool, Arguments: q.Request.Arguments, AskedBy: q.Session}
			}
		case events.ParentDirected:
			fromParent = e.Cause
		case events.ApprovalDecided:
			answer := d.open[question{e.Session, data.ID}]
			delete(d.open, question{e.Session, data.ID})
			answer.Session, answer.Seq, answer.Time, answer.ApprovalDecided = e.Session, e.Seq, e.Time, data
			answer.Actor, answer.Proven, answer.RecordedBy = e.Actor, e.Proven, r.Commit.Writer
			answer.PassedOn = fromParent != "" && e.Cause == fromParent
			d.list = append(d.list, answer)
		}
	}
	return nil
}
