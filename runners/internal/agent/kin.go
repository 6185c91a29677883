package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/family"
	"github.com/spool-runtime/spool/runners/internal/portable"
	"github.com/spool-runtime/spool/runners/internal/workflow"
)

const (
	// idleEngines and engineLinger bound the scripts' processes that a runner keeps for suspended workflows.
	idleEngines  = 32
	engineLinger = 2 * time.Minute
	// maxCorrections is how often an agent is asked again for an answer that fits its schema.
	maxCorrections = 3
)

// send empties the outbox. A cancel does not cut it short, since a cancel is passed on this way.
func (a *Agent) send(s *projections.State) effect {
	post, session := family.Write(s), s.Session
	return func(ctx context.Context) []events.Payload {
		switch err := post.Send(context.WithoutCancel(ctx), a.store); {
		case err == nil:
			return []events.Payload{events.MessagesSent{Through: post.Through}}
		case !errors.Is(err, stream.ErrUnavailable):
			a.blocked = fmt.Errorf("session %s cannot reach its parent or a child (%w): resume it when that is mended", session, err)
		}
		return nil
	}
}

// adopt records what children have changed as one checkpoint, whose images are in the log already.
func (a *Agent) adopt(s *projections.State) effect {
	changers, prepared := s.Family.Changers, events.CheckpointPrepared{Tracking: events.TrackChildren, Tool: workflowTool, Attributed: true}
	if s.Kind != events.KindWorkflow {
		prepared.Call = s.Family.Children[0].Call
		prepared.Tool = s.Reply.Calls[prepared.Call].Tool
	}
	session, patches := s.Session, s.Portable != nil
	return func(ctx context.Context) []events.Payload {
		var changes []events.Change
		var adopted events.ChildrenAdopted
		var err error
		if ctx = context.WithoutCancel(ctx); patches {
			changes, adopted.Conflicts, err = portable.Merge(ctx, a.store, session, changers)
		} else {
			changes, err = family.Changes(ctx, a.store, changers)
		}
		end := events.Payload(events.CheckpointCompleted{})
		if errors.Is(err, stream.ErrUnavailable) {
			return nil
		} else if err != nil {
			end = events.CheckpointFailed{Error: trouble(events.CodeCheckpointFailed, "what the children changed cannot be rewound: %v", err), Left: []events.Path{"."}}
			for i := 0; i < len(changers) && patches; i++ {
				adopted.Conflicts = append(adopted.Conflicts, events.Conflict{Child: changers[i], Paths: []events.Path{"."}})
			}
		}
		return slices.Concat([]events.Payload{prepared}, staged(changes), []events.Payload{end, adopted})
	}
}

// advance runs the script, in the process that this runner last used for it if that is still there.
func (a *Agent) advance(s *projections.State) effect {
	job, session := workflow.JobOf(s), s.Session
	return func(ctx context.Context) []events.Payload {
		if a.engine == nil {
			var kept bool
			if a.engine, kept = a.kit.engines.Take(session); !kept {
				a.engine = &workflow.Engine{}
			}
		}
		return a.engine.Advance(ctx, a.store, job)
	}
}

// answer holds a final reply against the session's schema.
func answer(s *projections.State) []events.Payload {
	_, err := workflow.Fit(s.Settings.Schema, s.Reply.Text)
	switch {
	case err == nil:
		return []events.Payload{events.RunFinished{Status: events.StatusCompleted}}
	case s.Corrections >= maxCorrections:
		return []events.Payload{*failure(events.CodeBadAnswer, "%d answers in a row did not fit the schema (%v): loosen it, or say more in the prompt", s.Corrections+1, err)}
	default:
		reason := events.Text(err.Error())
		return []events.Payload{events.AnswerRejected{Reason: reason}, events.UserMessage{
			Text: "Your answer does not fit the schema: " + reason + "\nAnswer again, with nothing but the JSON value.",
		}}
	}
}
