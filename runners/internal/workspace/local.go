package workspace

import (
	"context"
	"errors"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/family"
	"github.com/spool-runtime/spool/runners/internal/loop"
)

// local is a directory on this machine, in which other people and programs may work too.
type local struct {
	*Checkpoints
	// looked says that this claim has looked for a starting point.
	looked bool
	// flushed is where the changes of background commands were last given a checkpoint of their own.
	flushed position
}

// position is a place between two calls.
type position struct{ run, turn, call int }

func (*local) Locate(s *projections.State) *projections.State { return s }
func (*local) Prepare(*projections.State) loop.Step           { return nil }
func (*local) Save(*projections.State) loop.Step              { return nil }
func (*local) Remove(*projections.State) loop.Step            { return nil }
func (*local) IsShared() bool                                 { return true }
func (w *local) Close(*projections.State)                     { w.closeTree() }

func (w *local) Continue(s *projections.State, ending bool) loop.Step { return w.next(s, ending) }

// Bind records the commit of a workspace in a git repository. Without that a session still runs.
func (w *local) Bind(s *projections.State) loop.Step {
	if w.looked || s.Bound || s.Workspace == "" || !w.Host.Tools.HasTracked() || s.Settings.Model.IsRecording() {
		return nil
	}
	v := w.view(s)
	return loop.Effect{Name: "bind", OnStop: loop.Interrupt, Run: func(ctx context.Context) []events.Payload {
		w.looked = true
		var bound events.WorkspaceBound
		t, err := v.scanner()
		if err == nil && !t.InGit() {
			return nil
		}
		if err == nil {
			bound, err = t.Base(ctx)
		}
		if err == nil {
			err = v.keep(ctx, bound.Changes, t.Content)
		}
		if err != nil {
			v.Logger.Info("the workspace's base commit is not recorded", "error", err)
			return nil
		}
		return []events.Payload{bound}
	}}
}

// Flush does not wait for the next comparison of the tree, which is too late if something else changes files first.
func (w *local) Flush(s *projections.State) loop.Step {
	at := position{s.Run, s.Turns, s.OpenCall()}
	if w.Shell == nil || !s.Running() || w.flushed == at || !w.Shell.HasUnjournaled() {
		return nil
	}
	v := w.view(s)
	return loop.Effect{Name: "flush", OnStop: loop.MustFinish, Run: func(ctx context.Context) []events.Payload {
		w.flushed = at
		baseline, err := v.begin(context.WithoutCancel(ctx), true)
		var changes []events.Change
		if err == nil {
			changes, _, err = v.since(ctx, baseline)
			v.tree.End(baseline)
		}
		if err != nil {
			v.Logger.Warn("what background commands changed is not checkpointed", "error", err)
		}
		if err != nil || len(changes) == 0 {
			return nil
		}
		return completeCheckpoint(events.CheckpointPrepared{Tracking: events.TrackBackground, Attributed: true}, changes)
	}}
}

func (w *local) PlaceChild(ctx context.Context, s *projections.State, child *events.ChildStarted, settings events.Settings) (err error) {
	// In plan mode nothing can change, so there is nothing to keep apart.
	if settings.Workspace == events.WorkspaceWorktree && settings.Mode != events.ModePlan {
		child.Worktree, err = PlanWorktree(ctx, w.Host, w.Store.Namespace(), child.Child, string(s.Workspace))
	}
	return err
}

func (w *local) Adopt(s *projections.State, prepared events.CheckpointPrepared) loop.Step {
	changers := s.Family.Changers
	return adoption(s, prepared, func(ctx context.Context) ([]events.Change, []events.Conflict, error) {
		changes, err := family.Changes(ctx, w.Store, changers)
		return changes, nil, err
	})
}

// adoption records what merge finds as one checkpoint, whose file states are in the log already.
func adoption(s *projections.State, prepared events.CheckpointPrepared, merge func(context.Context) ([]events.Change, []events.Conflict, error)) loop.Step {
	merged := len(s.Family.Changers)
	return loop.Effect{
		Name: "adopt", OnStop: loop.MustFinish,
		// children.adopted stands for every child that has reported before it, so one that reports meanwhile must be merged too.
		Outdated: func(s *projections.State) bool { return len(s.Family.Changers) != merged },
		Run: func(ctx context.Context) []events.Payload {
			changes, conflicts, err := merge(context.WithoutCancel(ctx))
			if errors.Is(err, stream.ErrUnavailable) {
				return nil
			}
			list := completeCheckpoint(prepared, changes)
			if err != nil {
				cause := events.Failuref(events.CodeCheckpointFailed, "what the children changed cannot be rewound: %v", err)
				list[len(list)-1] = events.CheckpointFailed{Error: *cause, Left: []events.Path{"."}}
			}
			return append(list, events.ChildrenAdopted{Conflicts: conflicts})
		},
	}
}
