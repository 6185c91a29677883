package agent

import (
	"context"
	"slices"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/portable"
)

// BeforeRelease plans the checkpoint of what background commands and hooks have changed in the copy of a
// portable workspace, which the next runner would otherwise lack. The plan is empty if there is nothing to look for.
func (a *Agent) BeforeRelease(s *projections.State) Plan {
	if s.Portable == nil || s.Status.Ended() { // the end of a run has a checkpoint of its own
		return Plan{}
	}
	return a.recordCopy(a.inCopy(s))
}

func (a *Agent) recordCopy(s *projections.State) Plan {
	// After a fault the copy may hold changes that the model has been told are gone.
	current := a.copy != nil && a.copy.At == s.TreeAt && a.fault == nil
	settled := s.Checkpoint.At == 0 && s.Rewind == nil
	if !current || !settled || !a.copy.Used || a.copyRecorded || a.Group != "" {
		return Plan{}
	}
	p, at := a.place(s), s.At()
	effect := func(ctx context.Context) []events.Payload {
		a.copyRecorded, a.ahead = true, true
		changes, err := p.unrecorded(context.WithoutCancel(ctx))
		if err != nil {
			a.logger.Warn("what changed between calls cannot be recorded", "error", err)
		}
		if err != nil || len(changes) == 0 {
			return nil
		}
		a.making = at
		prepared := events.CheckpointPrepared{Tracking: events.TrackBackground, Attributed: true}
		return slices.Concat([]events.Payload{prepared}, staged(changes), []events.Payload{events.CheckpointCompleted{}})
	}
	return Plan{Effect: effect, Duty: true}
}

// unrecorded returns how the copy differs from the log, with the content stored.
func (p place) unrecorded(ctx context.Context) ([]events.Change, error) {
	t, err := p.scanner()
	if err != nil {
		return nil, err
	}
	changes, err := p.copy.Unrecorded(ctx, p.store, p.session, t)
	if err != nil {
		return nil, err
	}
	if err := p.keep(ctx, changes, t.Content); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(changes, func(c events.Change) bool { return !c.After.Kept() }), nil
}

// endsRun reports whether a plan records the end of the run.
func endsRun(plan Plan) bool {
	return slices.ContainsFunc(plan.Record, func(data events.Payload) bool { return data.Type() == events.TypeRunFinished })
}

// noteSetup keeps what the setup command has made in a new copy out of later checkpoints.
func (a *Agent) noteSetup(ctx context.Context, s *projections.State, c *portable.Copy) {
	if a.Group != "" { // threads record no changes
		return
	}
	a.copy = c
	defer func() { a.copy = nil }()
	t, err := a.place(s).scanner()
	if err == nil {
		err = c.NoteSetup(ctx, a.store, s.Session, t)
	}
	if err != nil {
		a.logger.Warn("the files of the setup command may enter a checkpoint", "error", err)
	}
}
