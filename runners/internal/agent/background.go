package agent

import (
	"context"
	"slices"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
)

// position is a place between two calls.
type position struct{ run, turn, call int }

func positionOf(s *projections.State) position { return position{s.Run, s.Turns, s.OpenCall()} }

// mustFlush reports whether what background commands have changed needs a checkpoint before a step. The next comparison
// of the tree would have it, but that is too late if something else changes files first, or if the session may stop here.
func (a *Agent) mustFlush(s *projections.State, step Step) bool {
	if s.Portable != nil { // it keeps no journal, and is compared with the log: see [Agent.BeforeRelease]
		return false
	}
	if a.shell == nil || !s.Running() || a.flushed == positionOf(s) || !a.shell.HasUnjournaled() {
		return false
	}
	switch step := step.(type) {
	case Prepare:
		return s.Reply.Calls[step.Call].Tracking != events.TrackTree
	case Record:
		_, ends := step.Event.(events.RunFinished)
		return ends
	case Launch:
		return len(s.Family.Children) == 0
	case Propose, Answer:
		return true
	default:
		return false
	}
}

// flush records what background commands have changed as a checkpoint, all in one commit.
func (p place) flush(at position) effect {
	return func(ctx context.Context) []events.Payload {
		p.flushed = at
		baseline, err := p.begin(context.WithoutCancel(ctx), true)
		var changes []events.Change
		if err == nil {
			changes, _, err = p.since(ctx, baseline)
			p.tree.End(baseline)
		}
		if err != nil {
			p.logger.Warn("what background commands changed is not checkpointed", "error", err)
		}
		if err != nil || len(changes) == 0 {
			return nil
		}
		prepared := events.CheckpointPrepared{Tracking: events.TrackBackground, Attributed: true}
		return slices.Concat([]events.Payload{prepared}, staged(changes), []events.Payload{events.CheckpointCompleted{}})
	}
}
