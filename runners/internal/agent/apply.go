package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/images"
	"github.com/spool-runtime/spool/sandbox"
)

// lockWait bounds one wait for the workspace lock.
const lockWait = 30 * time.Second

// stage runs a file tool with its writes held back, and stores the images. Nothing changes until they are committed.
func (p place) stage(j job, in scope) effect {
	if j.Answer.Decision == events.Approved && (j.Tool == writeTool || j.Tool == editTool) {
		in.policy = in.policy.WithApproval()
	}
	return func(ctx context.Context) []events.Payload {
		stage := sandbox.NewStage(p.limits)
		list := p.kit.run(sandbox.WithStage(ctx, stage), j, in)
		if ctx.Err() != nil {
			return nil
		}
		receipt := list[len(list)-1].(events.ToolFinished)
		changes := stage.Changes()
		if receipt.Outcome != events.OutcomeOK || len(changes) == 0 {
			return j.afterwards(ctx, in, list)
		}
		if err := p.checkStaged(ctx, j, stage); err != nil {
			return notRun(j, "%v.", err)
		}
		if err := p.keep(ctx, changes, stage.Content); err != nil {
			return notRun(j, "its checkpoint could not be stored: %v", err)
		}
		receipt.Diff = p.summary(changes, stage.Content)
		p.pending = pending{content: local(stage.Content), ending: receipt}
		if len(j.after.hooks) > 0 {
			p.pending.hooks = func(ctx context.Context) []events.Payload { return j.afterwards(ctx, in, []events.Payload{receipt}) }
		}
		return append([]events.Payload{events.CheckpointPrepared{Tracking: events.TrackFiles, Call: j.index, Tool: j.Tool, Attributed: true}}, staged(changes)...)
	}
}

// propose asks for an approval. For the built-in file tools it first finds what they would change.
func (a *Agent) propose(s *projections.State, request events.ApprovalRequested) Plan {
	if request.Tool != writeTool && request.Tool != editTool || s.Reply.Calls[request.Call].Tracking != events.TrackFiles {
		return Plan{Record: []events.Payload{request}, Intent: true}
	}
	p, j, in := a.place(s), jobOf(s, request.Call), a.scope(s)
	in.policy = in.policy.WithApproval()
	return Plan{Idle: true, Effect: func(ctx context.Context) []events.Payload {
		stage := sandbox.NewStage(p.limits)
		list := p.kit.run(sandbox.WithStage(ctx, stage), j, in)
		if ctx.Err() != nil {
			return nil
		}
		if receipt := list[len(list)-1].(events.ToolFinished); receipt.Outcome == events.OutcomeOK {
			request.Diff = p.proposal(stage)
		} else {
			request.Reason = "as the file stands, the call would fail"
		}
		return []events.Payload{request}
	}}
}

// proposal draws the diff of changes that may never be made.
func (p place) proposal(stage *sandbox.Stage) *events.Diff {
	changes := stage.Changes()
	// A diff is drawn only of images that are stored.
	for i, c := range changes {
		changes[i].Before.Blob, changes[i].After.Blob = c.Before.Hash, c.After.Hash
	}
	diff := p.summary(changes, stage.Content)
	if diff != nil {
		diff.Digest = digestOf(changes)
	}
	return diff
}

// pending is what the owner that staged a checkpoint needs in order to complete it.
// No other owner does: recovery only undoes.
type pending struct {
	content sandbox.Content
	// ending is the receipt, which counts only once every path is in its after state.
	ending events.Payload
	// hooks, if set, runs the hooks after the call, and returns its last events in place of ending.
	hooks effect
}

var errFenced = errors.New("another runner has taken the session")

// locked runs fn while it holds the workspace lock and the session. The log
// cannot stop a runner that is already writing, so the fence is checked inside the lock.
func (p place) locked(ctx context.Context, fn func(*sandbox.Workspace, sandbox.Batch) error) error {
	t, err := p.scanner()
	if err != nil {
		return err
	}
	w, err := sandbox.Open(p.root)
	if err != nil {
		return err
	}
	defer w.Close()
	// What has been begun is finished or undone, even if the run is cancelled meanwhile.
	ctx = context.WithoutCancel(ctx)
	waiting, stop := context.WithTimeout(ctx, lockWait)
	defer stop()
	unlock, err := t.Lock(waiting)
	if err != nil {
		return fmt.Errorf("the workspace cannot be locked: %w", err)
	}
	defer unlock()
	if fenced, err := p.Fenced(ctx); fenced || err != nil {
		return errors.Join(errFenced, err)
	}
	batch := sandbox.Batch{ID: fmt.Sprint(p.store.Namespace(), ".", p.session, ".", p.open.At), Changes: p.open.Changes, Content: images.Source(ctx, p.store), Step: p.kit.Step}
	_, err = contain(ctx, 0, func() (struct{}, error) { return struct{}{}, fn(w, batch) })
	return err
}

// apply makes the staged changes.
func (p place) apply(ctx context.Context) []events.Payload {
	var begun bool
	var err error
	if len(p.open.Changes) > 0 {
		err = p.locked(ctx, func(w *sandbox.Workspace, batch sandbox.Batch) error {
			if begun = true; p.pending.content != nil {
				batch.Content = p.pending.content
			}
			return w.Apply(batch)
		})
	}
	if err == nil && p.pending.hooks != nil {
		changed, ending := p.watched(ctx, func() []events.Payload { return p.pending.hooks(ctx) })
		return slices.Concat(changed, []events.Payload{events.CheckpointCompleted{}}, ending)
	}
	if err == nil {
		return []events.Payload{events.CheckpointCompleted{}, p.pending.ending}
	}
	cause := trouble(events.CodeCheckpointFailed, "%v", err)
	switch {
	case errors.Is(err, sandbox.ErrModified):
		cause.Code = events.CodeExternalModified
	case errors.Is(err, sandbox.ErrCorrupt), errors.Is(err, events.ErrCorrupt):
		cause.Code = events.CodeCheckpointCorrupt
	}
	if !begun || errors.Is(err, sandbox.ErrUntouched) {
		return p.failed(cause, nil)
	}
	return []events.Payload{events.CheckpointCompensating{Error: cause}}
}

// undo puts the before-images back. It is the same after a failure and after any
// number of crashes. It gives up only if they are lost: otherwise the checkpoint stays open.
func (p place) undo(ctx context.Context) []events.Payload {
	var left []events.Path
	var err error
	if len(p.open.Changes) > 0 {
		err = p.locked(ctx, func(w *sandbox.Workspace, batch sandbox.Batch) (err error) {
			left, err = w.Undo(batch)
			return err
		})
	}
	cause := *p.open.Undoing
	switch {
	case errors.Is(err, events.ErrCorrupt):
		cause, left = trouble(events.CodeCheckpointCorrupt, "%s; then it could not be repaired: %v", cause.Message, err), nil
		for _, change := range p.open.Changes {
			left = append(left, change.Path)
		}
	case err != nil:
		p.blocked = fmt.Errorf("session %s has a half-made change that cannot be repaired yet (%w): resume it when that is mended", p.session, err)
		return nil
	}
	return p.failed(cause, left)
}

// failed ends the checkpoint and its call or rewind together.
func (p place) failed(cause events.Failure, left []events.Path) []events.Payload {
	text, outcome := fmt.Sprintf("did not happen, and nothing was changed: %s.", cause.Message), events.OutcomeError
	if cause.Code == events.CodeCheckpointCut {
		outcome = events.OutcomeSkipped
	}
	if len(left) > 0 {
		text, outcome = fmt.Sprintf("did not complete: %s. These paths were changed by somebody else or could not be put back, "+
			"and were left as they are: %s. All others are as before.", cause.Message, listed(left)), events.OutcomeError
	}
	end := events.Payload(events.ToolFinished{Call: p.open.Call, Tool: p.open.Tool, Outcome: outcome, Output: events.Text("This call " + text)})
	if p.open.Tracking == events.TrackRewind && p.rewind != nil {
		end = events.RewindRefused{Command: p.rewind.Command, Error: trouble(cause.Code, "the rewind %s", text)}
	}
	return []events.Payload{events.CheckpointFailed{Error: cause, Left: left}, end}
}

// giveUp ends a checkpoint whose workspace is gone, so that any part of it may have happened.
func (p place) giveUp() []events.Payload {
	var left []events.Path
	for _, change := range p.open.Changes {
		left = append(left, change.Path)
	}
	list := p.failed(trouble(events.CodeWorkspaceChanged, "its runner stopped half-way, and the workspace was gone when the run was cancelled"), left)
	if p.open.Tracking == events.TrackTree {
		list[1] = events.ToolFinished{Call: p.open.Call, Tool: p.open.Tool, Outcome: events.OutcomeUnknown, Output: textUnknown}
	}
	return list
}

// maxNamed bounds the paths that a message names.
const maxNamed = 20

func listed(paths []events.Path) string {
	var names []string
	for _, path := range paths[:min(len(paths), maxNamed)] {
		names = append(names, fmt.Sprintf("%q", path))
	}
	if more := len(paths) - maxNamed; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
}
