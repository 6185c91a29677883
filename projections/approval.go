package projections

import (
	"slices"
	"strings"
	"time"

	"github.com/spool-runtime/spool/events"
)

// ApprovalState is the part of [State] that holds the session's own open question.
type ApprovalState struct {
	// Approval is the question that the run waits for, if any.
	Approval *Approval
	// Rejudge says that the rules have changed since it was asked. Until they have been applied, it still takes an answer.
	Rejudge bool
}

func (s *State) applyApproval(e events.Event) {
	switch data := e.Data.(type) {
	case events.ApprovalRequested:
		s.Approval = &Approval{Session: e.Session, ApprovalRequested: data, Seq: e.Seq, Time: e.Time.UTC()}
		s.Rejudge = false
	case events.ApprovalDecided:
		s.decideApproval(e.Actor, data)
	}
}

// Approval is a question that has no answer yet.
type Approval struct {
	Session events.SessionID `json:"session"`
	events.ApprovalRequested
	// Seq is the approval.requested event or, for a question from below, the report that brought it.
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"time"`
	// Messages are the prompts that wait behind the call. One of them may take back what the call is for.
	Messages []events.UnseenMessage `json:"messages,omitempty"`
}

// These bound the messages of an approval, which reports and summaries repeat. The newest are kept.
const (
	maxUnseenMessages = 16
	maxUnseenText     = 8 << 10
)

// SameQuestion reports whether a person who was shown a has also seen all of other.
func (a Approval) SameQuestion(other Approval) bool {
	return a.ID == other.ID && slices.Equal(a.Messages, other.Messages)
}

// Waiting reports whether nothing in the session's tree can go on without an answer.
func (s *State) Waiting() bool { return s.treeIsIdle() && len(s.Approvals()) > 0 }

// awaitsOwnApproval reports whether the session's own call waits for an answer.
func (s *State) awaitsOwnApproval() bool { return s.Approval != nil && !s.Rejudge }

// Approvals returns those that are open, in the session or below it.
func (s *State) Approvals() (open []Approval) {
	if s.Cancelling {
		return nil
	}
	if s.Approval != nil {
		open = append(open, *s.Approval)
	}
	for i := range s.Family.Children {
		open = append(open, s.Family.Children[i].Approvals...)
	}
	if len(open) == 0 || len(s.Queued) == 0 {
		return open
	}
	unseen := s.unseenMessages()
	for i := range open {
		all := slices.Concat(open[i].Messages, unseen)
		open[i].Messages = all[max(len(all)-maxUnseenMessages, 0):]
	}
	return open
}

func (s *State) unseenMessages() (unseen []events.UnseenMessage) {
	for _, m := range s.Queued[max(len(s.Queued)-maxUnseenMessages, 0):] {
		text := string(m.Content)
		if len(text) > maxUnseenText {
			text = strings.ToValidUTF8(text[:maxUnseenText], "") + "… (the transcript has the rest)"
		}
		unseen = append(unseen, events.UnseenMessage{Session: s.Session, Seq: m.Seq - s.Base, Text: events.Text(text)})
	}
	return unseen
}

// Awaits reports whether an approval is open.
func (s *State) Awaits(id events.ApprovalID) bool {
	_, open := s.OpenApproval(id)
	return open
}

// OpenApproval returns an approval as it stands, if it is open.
func (s *State) OpenApproval(id events.ApprovalID) (Approval, bool) {
	for _, open := range s.Approvals() {
		if open.ID == id {
			return open, true
		}
	}
	return Approval{}, false
}

// Expect makes the state what it will be once an answer in the inbox is recorded. It is for readers only.
func (s *State) Expect(answer events.ApprovalDecided) { s.decideApproval("", answer) }

// decideApproval passes an answer on if the question came from a child.
func (s *State) decideApproval(actor events.Actor, data events.ApprovalDecided) {
	answered := func(open Approval) bool { return open.ID == data.ID }
	for i := range s.Family.Children {
		if c := &s.Family.Children[i]; slices.ContainsFunc(c.Approvals, answered) {
			c.Approvals = slices.DeleteFunc(slices.Clone(c.Approvals), answered)
			s.queueForChild(c, Mail{Verb: events.VerbDecide, Answer: &data, Actor: actor})
		}
	}
	if s.Approval == nil || s.Approval.ID != data.ID {
		return
	}
	if call := s.call(s.Approval.Call); call != nil {
		call.Answer = data
	}
	s.Approval, s.Rejudge = nil, false
}
