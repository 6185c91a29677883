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

func (s *State) rewound(data events.RewindApplied) {
	s.Rewind, s.Notice = nil, data.Notice
	if data.Conversation == 0 {
		return
	}
	for i, call := range s.Reply.Calls {
		if call.Phase != Finished {
			s.Reply.Calls[i].Phase = Finished
			s.say(Message{Seq: s.At(), Role: RoleTool, Content: data.Note, CallID: call.ID, Tool: call.Tool, Outcome: events.OutcomeRewound})
		}
	}
	s.Reply.Final = s.Reply.Final || s.Context.Task.Seq == 0
	s.rest()
}

// rest gives the status of a conversation that was cut at some point, and that nobody has asked to go on.
func (s *State) rest() {
	s.Status, s.Error, s.PromptTurns = events.StatusWaiting, nil, 0
	if s.Reply.Final && s.Reply.Stop.Whole() && len(s.Queued) == 0 {
		s.Status = events.StatusCompleted
	}
}
