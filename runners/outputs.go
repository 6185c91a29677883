package runners

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/history"
	"github.com/spool-runtime/spool/runners/client"
)

// Output is one version of a deliverable.
type Output struct {
	events.OutputPublished
	// Version counts from 1. Of each name, exactly the last is Current.
	Version int  `json:"version"`
	Current bool `json:"current"`
	// Session is the one that published it.
	Session events.SessionID `json:"session"`
	Time    time.Time        `json:"time"`
}

// Outputs returns what a session and all below it have published, the oldest first, less what was rewound.
func (rt *Runtime) Outputs(ctx context.Context, id events.SessionID) ([]Output, error) {
	all, err := rt.published(ctx, id)
	slices.SortStableFunc(all, func(a, b Output) int { return a.Time.Compare(b.Time) })
	versions := map[events.Text]int{}
	for i := range all {
		versions[all[i].Name]++
		all[i].Version = versions[all[i].Name]
	}
	for i := range all {
		all[i].Current = all[i].Version == versions[all[i].Name]
	}
	return all, err
}

func (rt *Runtime) published(ctx context.Context, id events.SessionID) ([]Output, error) {
	// A source is an output, or a child that may have some.
	type source struct {
		at     uint64
		output Output
		child  events.SessionID
	}
	var sources []source
	state, err := rt.fold(ctx, id, history.Hooks{Inherited: true, After: func(s *projections.State, e events.Event) error {
		s.TakeMessages()
		switch data := e.Data.(type) {
		case events.OutputPublished:
			sources = append(sources, source{at: s.At(), output: Output{OutputPublished: data, Session: e.Session, Time: e.Time.UTC()}})
		case events.ChildStarted:
			sources = append(sources, source{at: s.At(), child: data.Child})
		case events.WorkflowReturned:
			if data.Reused > 0 && !slices.ContainsFunc(sources, func(other source) bool { return other.child == data.Child }) {
				sources = append(sources, source{at: s.At(), child: data.Child})
			}
		}
		return nil
	}})
	if err != nil {
		return nil, err
	}
	var all []Output
	for _, from := range sources {
		switch {
		case !state.Stands(from.at):
		case from.child == "":
			all = append(all, from.output)
		default:
			below, err := rt.published(ctx, from.child)
			if err != nil && !errors.Is(err, client.ErrNotFound) && !errors.Is(err, events.ErrErased) { // it may not have started yet, or be gone
				return nil, err
			}
			all = append(all, below...)
		}
	}
	return all, nil
}
