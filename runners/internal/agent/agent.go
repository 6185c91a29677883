package agent

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/portable"
	"github.com/spool-runtime/spool/runners/internal/workflow"
	"github.com/spool-runtime/spool/sandbox/tree"
)

// Plan has events to record, or an effect to perform, or neither if the session is at rest.
type Plan struct {
	Record []events.Payload
	// Intent says that Record commits the runner to an effect, or ends the run
	// for what this runner lacks. One that is only passing by leaves that to another.
	Intent bool
	// Effect shares nothing with the state, which may change while it runs. It
	// returns soon after ctx ends, with whatever it can say for certain.
	Effect func(ctx context.Context) []events.Payload
	// Idle says that cutting the effect short loses nothing.
	Idle bool
	// Duty says that the effect settles what has been begun, so that a runner that is leaving still performs it.
	Duty bool
	// Brief says that the effect is likely to be over at once, so that new commands can wait for the commit of its results.
	Brief bool
	// Blocked is why this runner can neither go on nor end the run. It releases the session, whose work stays.
	Blocked error
	// Moot, if set, reports whether commands since have left the effect with no purpose.
	Moot func(*projections.State) bool
	// Outdated, if set, reports whether events since have made the effect's results unfit to record. The step is then planned again.
	Outdated func(*projections.State) bool
}

// Agent plans the steps of one claim on one session.
type Agent struct {
	kit    *Kit
	store  *stream.Store
	logger *slog.Logger

	equipment
	site *site

	// rendered is the request of the latest [Ask], and sent is the latest that was committed.
	rendered, sent rendering
	// consulted is the request for which the working-memory provider was last asked.
	consulted occasion

	// Passing says that the runner will not carry on with the run, so that what it lacks is no reason to fail it.
	Passing bool
	// Policy bounds what the session may ask of this machine. It is nil on the embedded store.
	Policy *ClientPolicy
	// Group names the threads that the session shares its site with, if any.
	Group string
	// copy is the portable workspace that this claim works in.
	copy *portable.Copy
	// uploadedFrom is the directory that it was made from, on whichever machine.
	uploadedFrom events.Text
	// making is the checkpoint that is being made in it.
	making uint64
	// copyRecorded says that the last effect compared it with the log.
	copyRecorded bool
	// Fenced reports whether another runner has claimed the session. The loop sets it before each effect.
	Fenced func(context.Context) (bool, error)
	// tree reads the workspace with keptSize as its limit. settled is a baseline that it may drop once its checkpoint's end is committed.
	tree     *tree.Tree
	keptSize int64
	settled  string
	pending  pending
	blocked  error
	bound    bool
	// flushed is where the changes of background commands were last given a checkpoint of their own.
	flushed position
	// fault is why this claim could not make the worktree or the copy.
	fault *events.Failure
	// engine holds a workflow's script.
	engine *workflow.Engine
	// ahead says that an effect has done more than is committed, so that neither the engine nor the copy can be kept.
	ahead bool
}

// New returns an agent. It uses the store to show replies as they are written, and to recall history.
func New(kit *Kit, store *stream.Store, logger *slog.Logger) *Agent {
	return &Agent{kit: kit, store: store, logger: logger}
}

// Plan has no effect of its own, so a plan that loses a conflict is simply dropped.
func (a *Agent) Plan(s *projections.State, now time.Time) Plan {
	if s.Kind == events.KindSource {
		return a.planSource(s, now)
	}
	if s.Portable != nil {
		s = a.inCopy(s)
	}
	if s.Active() {
		a.equip(s)
	}
	// A key_command may give a new key with any request.
	a.guard.Redactor = a.guard.Redactor.With(a.kit.Providers.IssuedKeys())
	plan := a.plan(s, now)
	if effect, redactor := plan.Effect, a.guard.Redactor; effect != nil {
		plan.Effect = func(ctx context.Context) []events.Payload {
			a.ahead, a.copyRecorded = true, false
			results := effect(ctx)
			return redacted(redactor.With(a.kit.Providers.IssuedKeys()), results)
		}
	}
	if !s.Cancelling && a.obstacle == nil && a.fault == nil && s.Takeovers < maxTakeovers {
		plan = interpose(s, plan)
	}
	// Whoever sees the run end, such as a parent, takes the tree as it is then.
	if record := a.recordCopy(s); record.Effect != nil && endsRun(plan) {
		return record
	}
	return plan
}

func redacted(r *guard.Redactor, list []events.Payload) []events.Payload {
	for i, data := range list {
		list[i] = r.Payload(data)
	}
	return list
}

func (a *Agent) plan(s *projections.State, now time.Time) Plan {
	// A checkpoint is settled only where its files are.
	if s.Checkpoint.Orphaned || s.Checkpoint.Undoing != nil {
		if obstacle := moved(s.Workspace); obstacle != nil && s.Checkpoint.Cancelled {
			return Plan{Record: a.place(s).giveUp()}
		} else if obstacle != nil {
			return Plan{Blocked: obstacle}
		}
	}
	if a.blocked != nil {
		return Plan{Blocked: a.blocked}
	}
	world := World{Now: now, Obstacle: cmp.Or(a.fault, a.obstacle), Profile: a.profile, Consult: a.kit.consults(s) && a.consulted != occasionOf(s)}
	world.Judge, world.Connect = a.guard.judge, len(a.guard.Servers) > 0 && a.shell != nil && (a.hub == nil || a.hub.Lacks(neededTools(s)))
	if a.Passing {
		world.Obstacle = nil
	}
	_, recorded := a.model.(*playback)
	world.Bind = !a.bound && !recorded && s.Workspace != "" && a.kit.tracks && s.Portable == nil
	world.Copied = a.copy != nil && a.copy.At == s.TreeAt

	next := Next(s, world)
	if a.mustFlush(s, next) {
		return Plan{Effect: a.place(s).flush(positionOf(s)), Duty: true}
	}
	switch step := next.(type) {
	case Record:
		return Plan{Record: []events.Payload{step.Event}}
	case Start:
		return a.start(s, step)
	case Judged:
		return Plan{Record: []events.Payload{step.Event}, Intent: true}
	case Propose:
		return a.propose(s, step.Request)
	case RunHooks:
		hooks, in := hookRunOf(s, *s.Hooks.Open), a.scope(s)
		return Plan{Effect: func(ctx context.Context) []events.Payload {
			end, _ := hooks.run(ctx, in)
			return []events.Payload{end}
		}}
	case Connect:
		return Plan{Effect: a.connect(neededTools(s)), Idle: true}
	case Ask:
		return a.ask(s, step.Model)
	case Compact:
		return a.compactNow(s)
	case Consult:
		return Plan{Effect: a.consult(s), Idle: true}
	case Generate:
		return Plan{Effect: a.generate(s), Moot: func(s *projections.State) bool { return !s.Request.Open }}
	case Execute:
		return Plan{Effect: a.execute(s, step.Calls), Duty: s.Checkpoint.At != 0}
	case Bind:
		return Plan{Effect: a.place(s).bind, Idle: true}
	case Prepare:
		j := jobOf(s, step.Call)
		if j.Tracking == events.TrackTree {
			return Plan{Effect: a.place(s).baseline(j), Idle: true}
		}
		return Plan{Effect: a.place(s).stage(j, a.scope(s)), Idle: true}
	case PrepareRewind:
		return Plan{Effect: a.place(s).stageRewind, Duty: true}
	case Apply:
		if s.Portable != nil && s.Rewind != nil { // the log is the workspace, and a copy follows when one is needed
			return Plan{Record: []events.Payload{events.CheckpointCompleted{}, a.pending.ending}}
		}
		return Plan{Effect: a.place(s).apply, Duty: true}
	case Undo:
		return Plan{Effect: a.place(s).undo, Duty: true}
	case Survey:
		p := a.place(s)
		receipt := events.ToolFinished{Call: p.open.Call, Tool: p.open.Tool, Outcome: events.OutcomeUnknown, Output: textUnknown}
		return Plan{Duty: true, Effect: func(ctx context.Context) []events.Payload { return p.survey(ctx, []events.Payload{receipt}) }}
	case Abandon:
		return Plan{Record: a.place(s).failed(trouble(events.CodeCheckpointCut, "the run ended first"), nil)}
	case Launch:
		return a.launch(s, step, now)
	case Send:
		return Plan{Effect: a.send(s), Duty: true, Brief: true}
	case Adopt:
		// children.adopted stands for every child that has reported before it, so one that reports meanwhile must be merged too.
		merged := len(s.Family.Changers)
		return Plan{Effect: a.adopt(s), Duty: true, Outdated: func(s *projections.State) bool { return len(s.Family.Changers) != merged }}
	case Advance:
		return Plan{Effect: a.advance(s), Idle: true, Brief: true}
	case Answer:
		return Plan{Record: answer(s)}
	case OpenWorktree:
		return Plan{Effect: a.openWorktree(s), Idle: true}
	case CloseWorktree:
		return Plan{Effect: a.closeWorktree(s), Duty: true}
	case Clone:
		return Plan{Effect: a.clone(s), Idle: true}
	case Copy:
		return Plan{Effect: a.writeCopy(s), Idle: true}
	case Discard:
		return Plan{Record: a.place(s).discard()}
	case Wait:
		moot := func(s *projections.State) bool {
			_, at := s.NextModel(now)
			return !at.Equal(step.Until)
		}
		return Plan{Idle: true, Moot: moot, Effect: func(ctx context.Context) []events.Payload {
			sleep(ctx, step.Until)
			return nil
		}}
	default:
		return Plan{}
	}
}

func sleep(ctx context.Context, until time.Time) {
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(until)):
	}
}

// Committed follows each commit that the agent's effects led to.
func (a *Agent) Committed() {
	if a.settled != "" && a.tree != nil {
		a.tree.End(a.settled)
	}
	a.settled, a.ahead = "", false
}

// Close comes after the last effect has returned. The session's processes end,
// unless it is waiting, or has completed a run that left a background command for the next.
func (a *Agent) Close(s *projections.State) {
	a.closeTree()
	if s.Portable != nil && s.Status == events.StatusCancelled {
		a.enter(s.Session) // a cancel needs no copy, but ends the one that an earlier claim has left
	}
	if a.copy != nil && !s.Owned && !a.ahead && a.Group == "" {
		a.site.keep(a.copy)
	} else if a.Group == "" {
		a.copy.Remove()
	}
	if a.engine != nil && s.Family.Suspended && !a.ahead {
		a.kit.engines.Put(s.Session, a.engine)
	} else if a.engine != nil {
		a.engine.Close()
	}
	if a.site != nil {
		a.kit.sites.leave(a.site, !s.Owned && (s.Waiting() || s.Family.Suspended || s.Status == events.StatusCompleted && a.shell != nil && a.shell.Busy()))
	}
}

func (a *Agent) closeTree() {
	if a.tree != nil {
		a.tree.Close()
		a.tree = nil
	}
}
