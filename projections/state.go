package projections

import (
	"slices"
	"time"

	"github.com/spool-runtime/spool/events"
)

// State is what a session's events add up to. The zero State is a session that has not started.
type State struct {
	Session events.SessionID
	Kind    events.Kind
	// Seq is the number of the last event applied.
	Seq              uint64
	Created, Updated time.Time
	Pool             events.Pool
	Workspace        events.Text
	Roots            []events.Text
	Settings         events.Settings
	// Fork is the point that the session goes on from, if any. Base counts the events before it.
	Fork *events.Point
	Base uint64
	// Title is the start of the first prompt.
	Title string

	// Claim is the latest claim, and Owned says that it has not been released.
	Claim events.SessionClaimed
	Owned bool
	// Takeovers counts the claims taken from another owner since anything was achieved.
	Takeovers int

	// Run is the number of the latest run, and Turns counts the replies of all runs.
	Run, Turns int
	// Began is when the latest run did.
	Began time.Time
	// Asked is the last turn for which a reply was requested.
	Asked int
	// PromptTurns counts the replies since a prompt last started a run.
	PromptTurns int
	// ModelTurns counts the replies since the model was last changed.
	ModelTurns int
	Status     events.Status
	Error      *events.Failure
	// Cancelling says that the run must end. Again says that a command has since asked for another.
	Cancelling, Again bool
	// Usage is the session's own spend. Cost is that in dollars, unless some of it was Unpriced.
	Usage    events.Usage
	Cost     float64
	Unpriced bool

	Prompt  events.PromptBuilt
	Context Context
	// Messages is the part of the transcript that no compaction has cut.
	Messages []Message
	// Queued holds prompts that came during a request or a call. They join
	// Messages once that cannot part a call from its result.
	Queued []Message

	// Request is the request for the next reply, and Reply is the latest reply.
	Request Request
	Reply   Reply
	// Models has what requests have shown of the model and its fallbacks.
	Models []ModelStatus

	// Approval is the question that the run waits for, if any.
	Approval *Approval
	// Rejudge says that the rules have changed since it was asked. Until they have been applied, it still takes an answer.
	Rejudge bool
	Hooks   Hooks

	// Bound says that the workspace's starting point is recorded.
	Bound      bool
	Checkpoint Open
	Rewind     *Rewind
	// Notice is what the model must be told of a rewind before the next run.
	Notice events.Text
	// Changed says that a checkpoint of the session has changed files.
	Changed bool

	Family    Family
	Outbox    []Mail
	Workflow  Workflow
	Source    Source
	Retention Retention
	Placement Placement
	// Worktree is set if the session has one to itself, and Lease says whether that is on disk.
	Worktree *events.Worktree
	Lease    Lease
	// Portable is set if the workspace lives in the log, and TreeAt is the last checkpoint that changed files.
	Portable *events.Portable
	TreeAt   uint64
	// Corrections counts the answers of this run that did not fit the schema.
	Corrections int
}

// Lease is how far the use of a worktree has come.
type Lease int

// The states of a lease.
const (
	// LeaseNone means that the worktree is not made yet, or was removed.
	LeaseNone Lease = iota
	// LeaseHeld means that a run is using it.
	LeaseHeld
	// LeaseKept means that a run has left changes in it.
	LeaseKept
)

// Reply tracks a reply and its calls.
type Reply struct {
	// At is the reply's event, numbered as [Message.Seq] is.
	At    uint64
	Model events.ModelRef
	Text  events.Text
	Stop  events.Stop
	// StopDetail is what the provider said of that.
	StopDetail events.Text
	Calls      []Call
	// Final says that the reply ends the run once its calls have results.
	Final bool
}

// IsPlayed reports whether the reply is a recording's, whose calls have their results already.
func (r Reply) IsPlayed() bool { return r.Model.IsRecording() }

// Incomplete returns why a reply is no answer, or nil if it is whole.
func (r Reply) Incomplete() *events.Failure {
	detail := ""
	if r.StopDetail != "" {
		detail = " (" + string(r.StopDetail) + ")"
	}
	switch {
	case r.Stop.Whole():
		return nil
	case r.Stop == events.StopLength:
		return events.Failuref(events.CodeReplyCutOff, "the reply was cut off at the output limit or the end of the window%s: "+
			"resume the session to ask again, with a higher --max-tokens or a lower --effort if you set one", detail)
	case r.Stop == events.StopRefusal:
		return events.Failuref(events.CodeReplyRefused, "the provider declined to give the reply, or part of it%s: "+
			"reword the prompt, or resume the session with another --model", detail)
	default:
		return events.Failuref(events.CodeReplyIncomplete, "the reply ended for a reason that Spool does not know%s: resume the session to ask again", detail)
	}
}

// Phase is how far a call has come.
type Phase int

// The phases of a call.
const (
	// Pending calls have no recorded intent, so they have not run.
	Pending Phase = iota
	// Running calls were started by the present owner.
	Running
	// Orphaned calls were started by an earlier owner, and may or may not have run.
	Orphaned
	// Delegated calls are with a child, whoever owns the session.
	Delegated
	// Finished calls have a receipt.
	Finished
)

// Call is a tool call of the latest reply.
type Call struct {
	ID        string
	Tool      string
	Arguments events.JSON
	// Effect is what the tool declared, or "" if no such tool was offered.
	Effect   events.Effect
	Tracking events.Tracking
	Phase    Phase
	// Attempts counts the recorded intents, and Started is the time of the first.
	Attempts int
	Started  time.Time
	// Checked is the end of the hooks before it, and Answer is the answer to its approval.
	Checked *events.HookFinished
	Answer  events.ApprovalDecided
	// Rule is what let it start.
	Rule events.Text
}

// Running reports whether a run is under way.
func (s *State) Running() bool { return s.Status == events.StatusRunning }

// Busy reports whether the session has work to do.
func (s *State) Busy() bool { return s.Active() || len(s.Outbox) > 0 || s.Tidying() }

// Active reports whether a run, a compaction or a rewind can go on now.
func (s *State) Active() bool {
	if s.Kind == events.KindSource {
		return s.Source.busy()
	}
	if s.Family.Suspended || s.blocked() && !s.Cancelling {
		return false
	}
	return s.Running() || s.Context.Asked || s.Request.Open || s.Rewind != nil || s.Hooks.Open != nil
}

// Tidying reports whether a run has ended and its worktree is yet to be closed.
func (s *State) Tidying() bool { return s.Lease == LeaseHeld && !s.Running() }

// Result returns the answer of a completed run. That of a workflow is JSON.
func (s *State) Result() events.Text {
	switch {
	case s.Status != events.StatusCompleted:
		return ""
	case s.Workflow.End != nil:
		return events.Text(s.Workflow.End.Result)
	default:
		return s.Reply.Text
	}
}

// noticeIncomplete keeps the rest of a reply from passing for all of it, when the session is resumed.
const noticeIncomplete = "[Your last reply was stopped before its end, so it was not taken as an answer and none of its calls ran. " +
	"Unless the user asks for something else, give the whole reply again, and keep it shorter if it was long.]"

// Notices returns all that the model must be told before the next run.
func (s *State) Notices() events.Text {
	if s.Reply.Final && !s.Reply.Stop.Whole() && len(s.Queued) == 0 {
		return s.Notice + noticeIncomplete
	}
	return s.Notice
}

// Unsettled returns why no rewind can start now, or nil.
func (s *State) Unsettled() *events.Failure {
	switch {
	case s.Checkpoint.At != 0 || s.Rewind != nil:
		return events.Failuref(events.CodeOutcomeUnknown,
			"session %s is in the middle of changing files: if its runner has stopped, `spool cancel %[1]s` settles that", s.Session)
	case s.Waiting():
		return events.Failuref(events.CodeSessionRunning,
			"session %s is waiting for an approval: answer it, or stop the run with `spool cancel %[1]s`", s.Session)
	case s.Busy() || s.Running():
		return events.Failuref(events.CodeSessionRunning,
			"session %s is running: wait for it, or stop it with `spool cancel %[1]s`", s.Session)
	default:
		return nil
	}
}

// At returns the last event applied, numbered as [Message.Seq] is.
func (s *State) At() uint64 { return s.Base + s.Seq }

// OpenCall returns the index of the first call with no receipt, or -1.
func (s *State) OpenCall() int {
	return slices.IndexFunc(s.Reply.Calls, func(c Call) bool { return c.Phase != Finished })
}

// Draft returns a copy for trying out events, at a cost that does not grow with
// the conversation. The two share the spare room of Messages and of a workflow's lists, so after events
// are applied to s or to another draft, this one must be dropped.
func (s *State) Draft() *State {
	draft := *s
	draft.Queued = slices.Clip(s.Queued)
	draft.Checkpoint.Changes = slices.Clip(s.Checkpoint.Changes)
	draft.Reply.Calls = slices.Clone(s.Reply.Calls)
	draft.Family.Children, draft.Outbox = slices.Clone(s.Family.Children), slices.Clip(s.Outbox)
	draft.Workflow.Taken = slices.Clone(s.Workflow.Taken)
	return &draft
}

// Record numbers e as the session's next event, applies it and returns it.
func (s *State) Record(e events.Event) events.Event {
	e.Seq = s.Seq + 1
	if e.Type() == events.TypeSessionStarted {
		e.Seq = 1
	}
	if rewound, ok := e.Data.(Rewound); ok {
		if e.Data = rewound.RewindApplied; rewound.Past != nil {
			s.Restore(rewound.Past)
		}
	}
	e.Run, e.Turn = s.place(e.Data)
	s.Apply(e)
	return e
}

// place returns the run and the turn that data belongs to as the next event.
func (s *State) place(data events.Payload) (run, turn int) {
	switch data.(type) {
	case events.UserMessage:
		if !s.Running() || s.Cancelling {
			return s.Run + 1, 0
		}
		return s.Run, 0
	case events.SessionResumed:
		if s.resumable() || s.Cancelling {
			return s.Run + 1, 0
		}
		return s.Run, 0
	case events.WorkflowStarted:
		return s.Run + 1, 0
	case events.CancelRequested, events.RunFinished, events.ApprovalIgnored, events.RunSuspended, events.ChildGranted, events.ChildReported,
		events.WorkflowCalled, events.WorkflowReturned, events.WorkflowAdvanced, events.WorkflowPhase, events.WorkflowLogged, events.WorkflowFinished:
		return s.Run, 0
	case events.ModelRequested, events.ModelFailed, events.AssistantMessage,
		events.MemoryPinned, events.CompactionVerified, events.CompactionCompleted:
		return s.Run, s.Turns + 1
	case events.ToolStarted, events.ToolFinished, events.MemoryNoted, events.ChildStarted, events.OutputPublished, events.AnswerRejected,
		events.ApprovalRequested, events.ApprovalDecided, events.HookStarted, events.HookFinished:
		return s.Run, s.Turns
	case events.CheckpointPrepared, events.CheckpointStaged, events.CheckpointCompleted, events.CheckpointCompensating, events.CheckpointFailed:
		if s.Rewind != nil {
			return 0, 0
		}
		return s.Run, s.Turns
	default:
		return 0, 0
	}
}

func (s *State) resumable() bool {
	return s.Kind != events.KindWorkflow && (s.Status == events.StatusFailed || s.Status == events.StatusCancelled || s.Status == events.StatusWaiting)
}
