package projections

import (
	"fmt"
	"slices"

	"github.com/spool-runtime/spool/events"
)

// Open is the checkpoint that is not settled yet.
type Open struct {
	// At is its checkpoint.prepared event, numbered as [Message.Seq] is, or 0 if none is open.
	At uint64
	events.CheckpointPrepared
	Changes []events.Change
	// Orphaned says that an earlier owner prepared it, so that any part of it may have happened.
	Orphaned bool
	// Cancelled says that the user has asked for its run or rewind to end.
	Cancelled bool
	// Undoing is why its changes are being put back, once that intent is recorded.
	Undoing *events.Failure
}

// Rewind is a rewind that was asked for and has not ended.
type Rewind struct {
	Command events.CommandID
	events.RewindRequested
}

// Gap is a part of the transcript that a rewind took back: the messages from
// index From up to To, and the events after After up to and including Until.
type Gap struct {
	From, To     int
	After, Until uint64
}

// Rewound is [events.RewindApplied] together with the state that it goes back
// to, for [State.Record]. Only the event is stored.
type Rewound struct {
	events.RewindApplied
	Past *State
}

func checkpointID(at uint64) events.CheckpointID { return events.CheckpointID(fmt.Sprint("c", at)) }

// applyCheckpoint folds the checkpoints and rewinds of [WorkspaceState].
func (s *State) applyCheckpoint(e events.Event) {
	switch data := e.Data.(type) {
	case events.CheckpointPrepared:
		s.Checkpoint = Open{At: s.At(), CheckpointPrepared: data}
	case events.CheckpointStaged:
		s.Checkpoint.Changes = append(s.Checkpoint.Changes, data.Change)
		s.Changed = true
	case events.CheckpointCompensating:
		s.Checkpoint.Undoing = new(data.Error)
	case events.CheckpointCompleted, events.CheckpointFailed:
		if len(s.Checkpoint.Changes) > 0 {
			s.TreeAt = s.At()
		}
		s.Checkpoint = Open{}
	case events.RewindRequested:
		if s.RewindObstacle() == nil {
			s.Rewind = &Rewind{Command: e.Cause, RewindRequested: data}
		}
	case events.RewindRefused:
		if s.Rewind != nil && s.Rewind.Command == data.Command {
			s.Rewind = nil
		}
	case events.RewindApplied:
		s.finishRewind(data)
	}
}

// RewindObstacle returns why no rewind can start now, or nil.
func (s *State) RewindObstacle() *events.Failure {
	switch {
	case s.Checkpoint.At != 0 || s.Rewind != nil:
		return events.Failuref(events.CodeOutcomeUnknown,
			"session %s is in the middle of changing files: if its runner has stopped, `spool cancel %[1]s` settles that", s.Session)
	case s.Waiting() && len(s.Approvals()) > 0:
		return events.Failuref(events.CodeSessionRunning,
			"session %s is waiting for an approval: answer it, or stop the run with `spool cancel %[1]s`", s.Session)
	case s.Waiting():
		return events.Failuref(events.CodeSessionRunning,
			"session %s is waiting for an answer or a signal: give it, or stop the run with `spool cancel %[1]s`", s.Session)
	case s.Busy() || s.Running():
		return events.Failuref(events.CodeSessionRunning,
			"session %s is running: wait for it, or stop it with `spool cancel %[1]s`", s.Session)
	default:
		return nil
	}
}

// Restore takes the conversation back to an earlier state of the same session.
// It comes just before Apply of a rewind.applied that names that state. Counters,
// spend and settings go on.
func (s *State) Restore(past *State) {
	now := s.Context
	s.Prompt, s.Context, s.Reply, s.Messages = past.Prompt, past.Context, past.Draft().Reply, slices.Clone(past.Messages)
	c := &s.Context
	c.Count, c.Taken, c.Passes, c.Asked = now.Count, now.Taken, now.Passes, now.Asked
	c.SystemAt, s.Queued = now.SystemAt, slices.Clone(past.Queued)
	c.Fresh, c.Verified, c.Missed = true, false, ""
	c.Gaps = append(slices.Clip(c.Gaps), Gap{From: past.Context.Count, To: now.Count, After: past.At(), Until: s.At()})
}

// Current drops from a whole transcript the messages that rewinds took back.
func (s *State) Current(transcript []Message) []Message {
	return slices.DeleteFunc(transcript, func(m Message) bool {
		return slices.ContainsFunc(s.Context.Gaps, func(g Gap) bool { return g.From <= m.Index && m.Index < g.To })
	})
}

// Stands reports whether no rewind took back an event, numbered as [Message.Seq] is.
func (s *State) Stands(at uint64) bool {
	return !slices.ContainsFunc(s.Context.Gaps, func(g Gap) bool { return g.After < at && at <= g.Until })
}

func (s *State) finishRewind(data events.RewindApplied) {
	s.Rewind, s.Notice = nil, data.Notice
	if data.Conversation == 0 {
		return
	}
	s.forgetWaits()
	for i, call := range s.Reply.Calls {
		if call.Phase != Finished {
			s.Reply.Calls[i].Phase = Finished
			s.appendMessage(Message{Seq: s.At(), Role: RoleTool, Content: data.Note, CallID: call.ID, Tool: call.Tool, Outcome: events.OutcomeRewound})
		}
	}
	s.Reply.Final = s.Reply.Final || s.Context.Task.Seq == 0
	s.setIdleStatus()
}
