package projections

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// titleLength bounds [State.Title], in characters.
const titleLength = 80

// Apply folds the session's next event into the state. It ignores what it does
// not know. A fork's first event is applied to its source's state at the fork.
func (s *State) Apply(e events.Event) {
	before := s.At()
	s.Seq, s.Updated = e.Seq, e.Time
	switch data := e.Data.(type) {
	case events.SessionStarted:
		s.Base = before
		s.started(e, data)
	case events.SessionConfigured:
		s.configure(data.Settings)
	case events.SessionResumed:
		s.resumed()
	case events.SessionClaimed:
		s.claimed(data)
	case events.SessionReleased:
		s.Owned = false
	case events.CancelRequested:
		s.Cancelling, s.Again, s.Checkpoint.Cancelled = s.Running(), false, s.Checkpoint.At != 0
		s.Context.Asked, s.Request.Open = false, s.Request.Open && s.Running()
	case events.UserMessage:
		s.prompted(e, data)
	case events.PromptBuilt:
		s.built(data)
	case events.MemoryNoted:
		s.noted(data)
	case events.OutputPublished:
		s.published(data.Name)
	case events.MemoryPinned:
		s.pinned(data)
	case events.CompactionRequested:
		s.Context.Asked = true
	case events.CompactionVerified:
		s.spend(data.Usage)
		s.Request.Open, s.Context.Verified, s.Context.Missed = false, true, data.Missed
	case events.CompactionCompleted:
		s.compacted(data)
	case events.ModelRequested:
		s.requested(data)
	case events.ModelFailed:
		s.failed(data)
	case events.AssistantMessage:
		s.replied(e, data)
	case events.ToolStarted:
		if call := s.call(data.Call); call != nil {
			call.Phase, call.Rule, call.Started = Running, data.Rule, cmp.Or(call.Started, e.Time)
			call.Attempts++
			s.Approval, s.Rejudge = nil, false
		}
	case events.ToolFinished:
		s.received(e, data)
	case events.ApprovalRequested:
		s.Approval = &Approval{Session: e.Session, ApprovalRequested: data, Seq: e.Seq, Time: e.Time.UTC()}
		s.Rejudge = false
	case events.ApprovalDecided:
		s.decided(e.Actor, data)
	case events.HookStarted:
		s.Hooks.Open, s.Hooks.Orphaned = &data, false
	case events.HookFinished:
		s.hooked(data)
	case events.WorkspaceMoved:
		s.Workspace, s.Context.Fresh = data.Workspace, true
	case events.WorkspaceBound:
		s.Bound = true
	case events.CheckpointPrepared:
		s.Checkpoint = Open{At: s.At(), CheckpointPrepared: data}
	case events.CheckpointStaged:
		s.Checkpoint.Changes = append(s.Checkpoint.Changes, data.Change)
		s.Changed = true
	case events.CheckpointCompensating:
		s.Checkpoint.Undoing = &data.Error
	case events.CheckpointCompleted, events.CheckpointFailed:
		if len(s.Checkpoint.Changes) > 0 {
			s.TreeAt = s.At()
		}
		s.Checkpoint = Open{}
	case events.RewindRequested:
		if s.Unsettled() == nil {
			s.Rewind = &Rewind{Command: e.Cause, RewindRequested: data}
		}
	case events.RewindRefused:
		if s.Rewind != nil && s.Rewind.Command == data.Command {
			s.Rewind = nil
		}
	case events.RewindApplied:
		s.rewound(data)
	case events.RunFinished:
		s.finished(data)
	case events.AnswerRejected:
		s.Corrections++
	case events.WorktreeCreated:
		s.Lease = LeaseHeld
	case events.WorktreeClosed:
		if s.Lease = LeaseKept; data.Removed {
			s.Lease = LeaseNone
		}
	default:
		s.kin(e)
		s.scripted(e)
		s.sourced(e)
		s.retained(e)
		s.placed(e)
	}
	// Any command may have given the run something to do.
	if e.Cause != "" {
		s.Family.Suspended, s.Family.Starved = false, false
	}
	if len(s.Queued) > 0 && !s.Request.Open && s.OpenCall() < 0 && !s.holdsPrompts() {
		for _, m := range s.Queued {
			m.Unchecked = false
			s.say(m)
		}
		s.Queued, s.Reply.Final = nil, false
	}
	s.tell()
}

// started leaves a fork its source's conversation, and none of its owner, work or spend.
func (s *State) started(e events.Event, data events.SessionStarted) {
	s.Session, s.Created, s.Fork = e.Session, e.Time, data.Fork
	s.Pool, s.Workspace, s.Roots = data.Pool, data.Workspace, data.Roots
	s.Kind, s.Worktree, s.Lease, s.Outbox, s.Family = data.Kind, data.Worktree, LeaseNone, nil, Family{}
	s.Placement, s.Retention = Placement{Host: data.Host, Labels: data.Labels, Owner: e.Actor, Shareable: data.Sharing == events.Shareable}, Retention{}
	// A fork that is given no directory stays portable.
	if data.Portable != nil || data.Host != "" {
		s.Portable = data.Portable
	}
	if data.Parent != "" {
		s.Family.Lineage = events.Lineage{Parent: data.Parent, Root: data.Root, Nesting: data.Nesting, Label: data.Label, Task: data.Task, Caller: data.Caller}
	}
	s.configure(s.Settings.With(data.Settings))
	if data.Fork == nil {
		return
	}
	s.rest()
	s.Claim, s.Owned, s.Takeovers = events.SessionClaimed{}, false, 0
	s.Cancelling, s.Again, s.Request, s.Checkpoint, s.Rewind = false, false, Request{}, Open{}, nil
	s.Usage, s.Cost, s.Unpriced = events.Usage{}, 0, false
	s.Approval, s.Rejudge, s.Hooks = nil, false, Hooks{}
	s.Context.Asked, s.Context.Verified, s.Context.Missed = false, false, ""
}

func (s *State) configure(settings events.Settings) {
	settings = settings.Upgraded()
	if settings.Model != s.Settings.Model {
		s.ModelTurns, s.Context.Prefix = 0, Prefix{}
		s.Request.Overflows, s.Request.Overflowed, s.Request.Fatal = 0, false, nil
		s.Models = slices.DeleteFunc(slices.Clone(s.Models), func(m ModelStatus) bool { return !slices.Contains(settings.Models(), m.Model) })
		s.retryAfresh()
	}
	if settings.ContextWindow != s.Settings.ContextWindow {
		s.forgetWindows()
	}
	// Other rules may need no approval. If they still do, it is asked for again.
	if settings.Mode != s.Settings.Mode || !reflect.DeepEqual(settings.Permissions, s.Settings.Permissions) {
		s.Rejudge = s.Approval != nil
	}
	s.recheck(settings)
	cut := s.revoke(events.Allowance{Tokens: s.Settings.TokenBudget, USD: s.Settings.MaxUSD}, events.Allowance{Tokens: settings.TokenBudget, USD: settings.MaxUSD})
	if cut || !settings.Rights().Equal(s.Settings.Rights()) {
		s.directAll(events.VerbUpdate)
	}
	if settings.System != s.Settings.System {
		s.Context.SystemAt = s.At()
	}
	s.Settings, s.Context.Fresh = settings, true
}

func (s *State) forgetWindows() {
	s.changeStatuses(func(m *ModelStatus) { m.Window, m.ReplyCap = 0, 0 })
}

func (s *State) begin() {
	// The remedy for these is to give the server a larger window.
	if s.Error != nil && (s.Error.Code == events.CodeContextTooLarge || s.Error.Code == events.CodeContextOverflow) {
		s.forgetWindows()
	}
	s.retryAfresh()
	s.Run, s.Began = s.Run+1, s.Updated
	s.Status, s.Error, s.Takeovers = events.StatusRunning, nil, 0
	s.Hooks.Halt, s.Hooks.Refusals = nil, 0
	s.Context.Fresh, s.Hooks.Ending, s.Family.Started, s.Corrections = true, false, 0, 0
}

func (s *State) resumed() {
	// Somebody has asked, so this is not a session that keeps killing its runners unattended.
	s.Takeovers = 0
	s.Again = s.Cancelling && s.Kind != events.KindWorkflow
	s.rouse()
	if s.resumable() {
		s.begin()
	}
}

// claimed is all there is to recovery: what the last owner had in hand becomes
// part of the state, and the next step follows from the state as always.
func (s *State) claimed(claim events.SessionClaimed) {
	// In its root's own pool a child goes on only because somebody has resumed that, which starts the count again.
	if s.Owned && (s.Family.Lineage.Parent == "" || !s.Pool.IsOwn()) {
		s.Takeovers++
	}
	s.Claim, s.Owned, s.Placement.Lack = claim, true, ""
	s.Request.Open, s.Checkpoint.Orphaned, s.Hooks.Orphaned = false, s.Checkpoint.At != 0, s.Hooks.Open != nil
	s.Source.Orphaned = s.Source.Posting != 0
	for i, call := range s.Reply.Calls {
		if call.Phase == Running {
			s.Reply.Calls[i].Phase = Orphaned
		}
	}
}

func (s *State) prompted(e events.Event, data events.UserMessage) {
	message := Message{Seq: s.At(), Role: RoleUser, Run: e.Run, Content: data.Text, Unchecked: e.Cause != ""}
	if e.Cause == "" {
		s.Hooks.Say = ""
	}
	if s.Title == "" {
		s.Title = title(data.Text)
	}
	s.Notice = ""
	if !s.Running() || s.Cancelling {
		s.PromptTurns = 0
	}
	s.Again = s.Cancelling
	if !s.Running() {
		s.begin()
	}
	s.Queued = append(s.Queued, message)
}

func (s *State) replied(e events.Event, data events.AssistantMessage) {
	s.Turns++
	s.PromptTurns++
	if data.Model == "" && s.Request.Intent.Model == s.Settings.Model {
		s.ModelTurns++
	}
	s.Takeovers, s.Hooks.Ending = 0, false
	s.spend(data.Usage)
	s.answered(data.Window)
	// A recording's counts are those of another agent's requests.
	if live := s.Request.Intent.Model; live != "" && live.Provider() != events.RecordedProvider && !data.Usage.Estimated && data.Usage.InputTokens > 0 {
		s.Context.Tokens = int(data.Usage.InputTokens)
	}
	s.Reply = Reply{At: s.At(), Model: s.Request.Intent.Model, Text: data.Blocks.Text(), Stop: data.Stop, StopDetail: data.StopDetail}
	for _, block := range data.Blocks.Calls() {
		call := Call{ID: block.ID, Tool: block.Tool, Arguments: block.Arguments}
		if i := slices.IndexFunc(s.Prompt.Tools, func(t events.ToolSpec) bool { return t.Name == call.Tool }); i >= 0 {
			call.Effect, call.Tracking = s.Prompt.Tools[i].Effect, s.Prompt.Tools[i].Tracking
		}
		s.Reply.Calls = append(s.Reply.Calls, call)
	}
	switch data.Stop {
	case events.StopPause:
	case "", events.StopEnd, events.StopLength: // calls that were cut off get an error, and the model can make them again
		s.Reply.Final = len(s.Reply.Calls) == 0
	default:
		s.Reply.Final = true
	}
	s.say(Message{
		Seq: s.At(), Role: RoleAssistant, Run: e.Run, Turn: e.Turn, Blocks: data.Blocks, Model: cmp.Or(data.Model, s.Request.Intent.Model),
	})
	s.Request = Request{}
}

func (s *State) received(e events.Event, data events.ToolFinished) {
	call := s.call(data.Call)
	if call == nil {
		return
	}
	call.Phase, s.Approval, s.Rejudge = Finished, nil, false
	s.concluded(data.Call)
	if spent := data.Spend; spent != nil {
		s.Usage, s.Cost, s.Unpriced = s.Usage.Plus(spent.Usage), s.Cost+spent.Cost, s.Unpriced || spent.Unpriced
	}
	if data.Outcome != events.OutcomeUnknown {
		s.Takeovers = 0
	}
	s.say(Message{
		Seq: s.At(), Role: RoleTool, Run: e.Run, Turn: e.Turn,
		Content: data.Output, CallID: call.ID, Tool: call.Tool, Outcome: data.Outcome,
	})
}

func (s *State) finished(data events.RunFinished) {
	s.Status, s.Error = data.Status, data.Error
	s.Request, s.Hooks.Say = Request{}, ""
	if data.Status == events.StatusCompleted {
		s.Settings.Permissions.DenyInRun = nil
	}
	if s.Again {
		s.begin()
	}
	s.Cancelling, s.Again = false, false
}

// call returns nil unless the index names a call that still lacks its receipt.
func (s *State) call(index int) *Call {
	if index < 0 || index >= len(s.Reply.Calls) || s.Reply.Calls[index].Phase == Finished {
		return nil
	}
	return &s.Reply.Calls[index]
}

func title(prompt events.Text) string {
	var out []rune
	for word := range strings.FieldsSeq(string(prompt)) {
		for _, r := range word {
			if len(out) >= titleLength {
				return string(out[:titleLength-1]) + "…"
			}
			out = append(out, r)
		}
		out = append(out, ' ')
	}
	return strings.TrimSpace(string(out))
}
