package projections

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// maxRefusals is how often in one run hooks may refuse its end. One that never passes would otherwise use up all turns.
const maxRefusals = 8

// Hooks tracks the occasions whose hooks have run, so that none runs twice, and what they have decided.
type Hooks struct {
	// Open is the intent that has no end yet, if any. Orphaned says that an earlier owner recorded it.
	Open     *events.HookStarted
	Orphaned bool
	// Started holds for the session, Compacting until the next pass, and Ending until the next reply or run.
	Started, Compacting, Ending bool
	// Say is what hooks have for the model, until it is recorded as a message.
	Say events.Text
	// Halt is set once a hook has stopped the run.
	Halt *events.Failure
	// Refusals counts the times that hooks have sent the run back to work.
	Refusals int
}

func (s *State) applyHooks(e events.Event) {
	switch data := e.Data.(type) {
	case events.HookStarted:
		s.Hooks.Open, s.Hooks.Orphaned = &data, false
	case events.HookFinished:
		s.finishHooks(data)
	}
}

// UncheckedPrompt returns the index in Queued of the first prompt that hooks must check, or -1.
func (s *State) UncheckedPrompt() int {
	if len(s.Queued) == 0 || len(s.Settings.HooksOn(events.OnBeforePrompt)) == 0 {
		return -1
	}
	return slices.IndexFunc(s.Queued, func(m Message) bool { return m.Unchecked })
}

// holdsPrompts reports whether the queued prompts must stay out of the conversation for now.
// The hooks of a trusted repository are not known until it has been cloned.
func (s *State) holdsPrompts() bool {
	uncloned := s.PendingClone() != nil
	return uncloned && s.Settings.Permissions.Trusted || s.UncheckedPrompt() >= 0
}

func (s *State) finishHooks(data events.HookFinished) {
	h := &s.Hooks
	denial, denied := data.Decided(events.HookDeny)
	stop, stopped := data.Decided(events.HookStop)
	if stopped && data.On != events.OnRunEnd && s.Running() {
		h.halt("a hook stopped the run", stop)
	}
	if data.On == events.OnAfterTool { // what it says is in the receipt
		return
	}
	h.Open, h.Orphaned = nil, false
	switch data.On {
	case events.OnSessionStart:
		h.Started = true
	case events.OnBeforePrompt:
		s.finishPromptCheck(data)
	case events.OnBeforeTool:
		if call := s.call(data.Call); call != nil {
			call.checkedBy(data)
		}
	case events.OnBeforeCompaction:
		h.Compacting = !denied
		if denied && !s.Context.Asked {
			h.halt("the context must be compacted, and a hook refused that", denial)
		}
		s.Context.Asked = s.Context.Asked && !denied
	case events.OnRunEnd:
		h.Ending = true
		if denied && !stopped {
			h.refuseEnd(denial)
		}
	}
	for _, run := range data.Runs {
		if run.Context != "" && data.On != events.OnRunEnd {
			h.Say += "[A hook adds: " + run.Context + "]\n"
		}
	}
}

func (c *Call) checkedBy(data events.HookFinished) {
	c.Checked = &data
	if data.Arguments != "" { // an answer is for the arguments that were shown
		c.Arguments, c.Answer = data.Arguments, events.ApprovalDecided{}
	}
}

// resetHookChecks has the calls that are yet to start, or to run again after a wait, checked again if there are new hooks for them.
func (s *State) resetHookChecks(settings events.Settings) {
	if slices.Equal(settings.HooksOn(events.OnBeforeTool), s.Settings.HooksOn(events.OnBeforeTool)) {
		return
	}
	s.Rejudge = s.ownApproval() != nil
	for i, call := range s.Reply.Calls {
		runsAgain := (call.Phase == Waiting || call.Phase == Woken) && call.Effect != events.EffectChild
		if call.Phase == Pending || runsAgain {
			s.Reply.Calls[i].Checked = nil
		}
	}
}

// finishPromptCheck drops a prompt that was refused. One whose check was cut short is checked again.
func (s *State) finishPromptCheck(data events.HookFinished) {
	i := s.UncheckedPrompt()
	if i < 0 || data.Cut {
		return
	}
	s.Queued = slices.Clone(s.Queued)
	denial, denied := data.Decided(events.HookDeny)
	if denied {
		s.Hooks.halt("a hook refused the prompt, so the model was not sent it", denial)
	}
	if _, stopped := data.Decided(events.HookStop); denied || stopped {
		s.Queued = slices.Delete(s.Queued, i, i+1)
	} else {
		s.Queued[i].Unchecked = false
	}
}

func (h *Hooks) refuseEnd(denial events.HookResult) {
	h.Refusals++
	if h.Refusals > maxRefusals {
		h.halt("a hook refused the end of the run too many times", denial)
		return
	}
	h.Say += "[A hook does not let the run end yet: " + reasonOf(denial) + "]\n"
}

func (h *Hooks) halt(what string, by events.HookResult) {
	h.Halt = events.Failuref(events.CodeHookStopped, "%s (%.80s): %s", what, by.Command, reasonOf(by))
}

func reasonOf(run events.HookResult) events.Text {
	return events.Text(cmp.Or(strings.TrimSpace(string(run.Output)), "it gave no reason"))
}
