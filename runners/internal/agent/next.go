// Package agent is the state machine of a session: a conversation with a model, or a run of a workflow.
//
// [Next] is pure: it maps the folded log to the next step. [Agent] turns steps
// into a [Plan] for the runner's loop, whose duties are, in order:
//
//  1. Apply the events that a plan records, and plan again.
//  2. On a plan with an effect, commit everything recorded so far.
//  3. Only then perform the effect, and record the events that it returns.
//
// So an intent is always durable before its effect, and a result shares a
// commit with the next intent.
package agent

import (
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/family"
)

// maxTakeovers stops a session that kills every runner that takes it.
const maxTakeovers = 5

// Step is what a session needs next: one of the types below.
type Step interface{ step() }

type (
	// Rest means that there is nothing to do.
	Rest struct{}
	// Record is a decision that follows from the state alone.
	Record struct{ Event events.Payload }
	// Consult asks the working-memory provider for its text.
	Consult struct{}
	// Ask is the decision to request a reply, after a compaction if one is due.
	Ask struct{ Model events.ModelRef }
	// Compact is the compaction that was asked for by hand.
	Compact struct{}
	// Wait is the pause before a retry.
	Wait struct{ Until time.Time }
	// Generate sends the request whose intent is recorded.
	Generate struct{}
	// Start is the decision to run calls.
	Start []events.ToolStarted
	// Judged is a decision that rests on the rules and hooks, so only a runner that goes on with the run makes it.
	Judged struct{ Event events.Payload }
	// Propose asks for an approval.
	Propose struct{ Request events.ApprovalRequested }
	// RunHooks runs the hooks whose intent is recorded.
	RunHooks struct{}
	// Connect starts the MCP servers.
	Connect struct{}
	// Execute runs the calls whose intents are recorded, all at once.
	Execute struct{ Calls []int }

	// Bind records where the workspace starts from.
	Bind struct{}
	// Prepare opens the checkpoint of a call. It changes no file.
	Prepare struct{ Call int }
	// PrepareRewind does that for a rewind.
	PrepareRewind struct{}
	// Apply makes the staged changes.
	Apply struct{}
	// Undo puts back whatever of them was made.
	Undo struct{}
	// Survey records what a call changed before its runner stopped.
	Survey struct{}
	// Abandon ends a checkpoint of which nothing has happened.
	Abandon struct{}

	// Launch starts the child of a call: a tool's, which Rule admits, or a workflow's.
	Launch struct {
		Call      int
		Rule      events.Text
		Allowance events.Allowance
	}
	// Send stores the commands in the outbox.
	Send struct{}
	// Adopt makes the changes of ended children the session's own.
	Adopt struct{}
	// Advance runs the script as far as the recorded results take it.
	Advance struct{}
	// Answer ends the run if its last reply fits the schema, and otherwise asks again.
	Answer struct{}
	// OpenWorktree makes the session's worktree.
	OpenWorktree struct{}
	// CloseWorktree removes it if it is unchanged.
	CloseWorktree struct{}
	// Clone stores a repository as the base of a portable workspace.
	Clone struct{}
	// Copy writes a portable workspace out on this runner.
	Copy struct{}
	// Discard ends a checkpoint whose copy of a portable workspace was lost with its runner.
	Discard struct{}
)

func (Clone) step()         {}
func (Copy) step()          {}
func (Discard) step()       {}
func (Launch) step()        {}
func (Send) step()          {}
func (Adopt) step()         {}
func (Advance) step()       {}
func (Answer) step()        {}
func (OpenWorktree) step()  {}
func (CloseWorktree) step() {}
func (Judged) step()        {}
func (Propose) step()       {}
func (RunHooks) step()      {}
func (Connect) step()       {}
func (Bind) step()          {}
func (Prepare) step()       {}
func (PrepareRewind) step() {}
func (Apply) step()         {}
func (Undo) step()          {}
func (Survey) step()        {}
func (Abandon) step()       {}
func (Rest) step()          {}
func (Record) step()        {}
func (Consult) step()       {}
func (Compact) step()       {}
func (Ask) step()           {}
func (Wait) step()          {}
func (Generate) step()      {}
func (Start) step()         {}
func (Execute) step()       {}

// World is what [Next] knows besides the log.
type World struct {
	Now time.Time
	// Obstacle is a reason that the run cannot go on here, such as a workspace that is gone.
	Obstacle *events.Failure
	// Profile is what the runner knows of the session's model.
	Profile events.Profile
	// Consult says that a working-memory provider has not been asked about the next request.
	Consult bool
	// Bind says that the workspace has not been looked at for a starting point.
	Bind bool
	// Copied says that this runner has the portable workspace as the log has it.
	Copied bool
	// Connect says that there are MCP servers which this runner has not started, or that one which the run needs is down.
	Connect bool
	// Judge applies the session's rules to a call.
	Judge func(projections.Call) guard.Verdict
}

// Next returns the step that follows from the state.
func Next(s *projections.State, world World) Step {
	step := next(s, world)
	switch step.(type) {
	case Record, Launch: // what they add to the outbox goes with the rest
		return step
	}
	if len(s.Outbox) > 0 {
		return Send{}
	}
	return step
}

func next(s *projections.State, world World) Step {
	switch {
	case s.Tidying():
		return CloseWorktree{}
	case !s.Active():
		return Rest{}
	}
	var end *events.RunFinished
	if s.Running() {
		end = ending(s, world)
	}
	if s.Checkpoint.Orphaned && s.Portable != nil {
		return Discard{}
	}
	if s.Checkpoint.At != 0 {
		return nextOfCheckpoint(s.Checkpoint, end != nil)
	}
	switch hook := s.Hooks.Open; {
	case end == nil && s.Running() && s.Worktree != nil && s.Lease != projections.LeaseHeld:
		return OpenWorktree{}
	case end == nil && s.Running() && s.Portable != nil && s.Portable.Repo != nil && s.Portable.Manifest.IsZero():
		return Clone{}
	case end == nil && s.Running() && s.Portable != nil && !world.Copied:
		return Copy{}
	case hook != nil && (s.Hooks.Orphaned || s.Cancelling):
		return Record{events.HookFinished{On: hook.On, Call: hook.Call, Cut: true}}
	case hook != nil:
		return RunHooks{}
	case s.Rewind != nil:
		return PrepareRewind{}
	}
	if end == nil && s.Running() {
		if step := nextOfHooks(s); step != nil {
			return step
		}
		if answered := s.Reply.Final && len(s.Reply.Calls) == 0; world.Connect && !s.Request.Open && !answered {
			return Connect{}
		}
	}
	if s.Kind == events.KindWorkflow {
		return nextOfWorkflow(s, world, end)
	}
	if len(s.Family.Children) > 0 {
		return nextOfDelegation(s, world, end != nil)
	}
	if i := s.OpenCall(); i >= 0 {
		return nextCall(s, world, i, end != nil)
	}
	ref, at := s.NextModel(world.Now)
	switch {
	case s.Context.Asked && !s.Request.Open:
		return Compact{}
	case end != nil:
		return Record{*end}
	case s.Request.Open:
		return Generate{}
	case s.Reply.Final && !s.Reply.Stop.Whole():
		return Record{events.RunFinished{Status: events.StatusFailed, Error: s.Reply.Incomplete()}}
	case s.Reply.Final && s.Settings.Schema != "":
		return Answer{}
	case s.Reply.Final:
		return Record{events.RunFinished{Status: events.StatusCompleted}}
	case s.PromptTurns >= s.Settings.MaxTurns:
		return Record{*failure(events.CodeMaxTurns, "the limit on turns, %d, was reached: resume the session with a higher --max-turns", s.Settings.MaxTurns)}
	case s.Settings.Known().IsZero() && !world.Profile.IsZero():
		return Record{events.SessionConfigured{Settings: s.Settings.With(events.Settings{Profile: world.Profile})}}
	case overBudget(s) != nil:
		return Record{overBudget(s)}
	case world.Now.Before(at):
		return Wait{Until: at}
	case world.Bind && !s.Bound && s.Context.Fresh:
		return Bind{}
	case world.Consult:
		return Consult{}
	default:
		return Ask{Model: ref}
	}
}

// nextOfCheckpoint settles the open checkpoint before anything else happens.
// Changes are made only by the owner that staged them; any other undoes them.
func nextOfCheckpoint(open projections.Open, ending bool) Step {
	switch compares := open.Tracking == events.TrackTree; {
	case open.Undoing != nil:
		return Undo{}
	case open.Orphaned && compares:
		return Survey{}
	case open.Orphaned:
		return Record{events.CheckpointCompensating{Error: trouble(events.CodeCheckpointCut, "its runner stopped half-way")}}
	case ending && open.Tracking != events.TrackRewind:
		return Abandon{}
	case compares:
		return Execute{Calls: []int{open.Call}}
	default:
		return Apply{}
	}
}

// overBudget returns how the run ends or waits if a budget forbids another generation.
func overBudget(s *projections.State) events.Payload {
	switch limit, starved := family.Purse(s).Check(); {
	case limit != nil:
		return events.RunFinished{Status: events.StatusFailed, Error: limit}
	case starved:
		return events.RunSuspended{Starved: true}
	default:
		return nil
	}
}

// ending returns how the run must end, if it cannot go on.
func ending(s *projections.State, world World) *events.RunFinished {
	switch {
	case s.Cancelling:
		return &events.RunFinished{Status: events.StatusCancelled}
	case s.Takeovers >= maxTakeovers:
		return failure(events.CodeTakeovers, "%d runners in a row were lost with no progress: see why they died, then resume the session", s.Takeovers)
	case s.Hooks.Halt != nil:
		return &events.RunFinished{Status: events.StatusFailed, Error: s.Hooks.Halt}
	case s.Request.Fatal != nil:
		return &events.RunFinished{Status: events.StatusFailed, Error: s.Request.Fatal}
	case world.Obstacle != nil:
		return &events.RunFinished{Status: events.StatusFailed, Error: world.Obstacle}
	default:
		return nil
	}
}

func failure(code events.Code, format string, args ...any) *events.RunFinished {
	return &events.RunFinished{
		Status: events.StatusFailed,
		Error:  events.Failuref(code, format, args...),
	}
}

// nextCall takes the calls in order, from the first with no receipt. Reads that
// stand next to each other go together; a read after a change sees that change.
func nextCall(s *projections.State, world World, first int, ending bool) Step {
	calls := s.Reply.Calls
	if calls[first].Phase == projections.Running && calls[first].Tracking != "" && !ending {
		return Prepare{Call: first}
	}
	if calls[first].Phase == projections.Running && calls[first].Tracking == "" {
		var running []int
		for i, call := range calls {
			if call.Phase == projections.Running {
				running = append(running, i)
			}
		}
		return Execute{Calls: running}
	}
	step := admit(s, world, first, ending)
	start, admitted := step.(Start)
	if !admitted {
		return step
	}
	if calls[first].Effect == events.EffectChild && s.Reply.Model.Provider() != events.RecordedProvider {
		return delegate(s, start[0])
	}
	for i := first + 1; i < len(calls) && calls[i].Phase != projections.Finished; i++ {
		if calls[first].Effect != events.EffectRead || calls[i].Effect != events.EffectRead {
			break
		}
		next, admitted := admit(s, world, i, ending).(Start)
		if !admitted {
			break
		}
		start = append(start, next...)
	}
	return start
}
