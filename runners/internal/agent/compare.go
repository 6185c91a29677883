package agent

import (
	"context"
	"slices"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/internal/mcp"
)

// baseline reads the tree before a call, which is also what tells the user's edits from the call's.
func (p place) baseline(j job) effect {
	return func(ctx context.Context) []events.Payload {
		name, err := p.begin(ctx, p.guard.observes(j.Tool))
		switch {
		case err == nil:
			return []events.Payload{events.CheckpointPrepared{Tracking: events.TrackTree, Call: j.index, Tool: j.Tool, Baseline: name, Attributed: true}}
		case ctx.Err() != nil:
			return nil
		default:
			return notRun(j, "the workspace could not be checkpointed: %v", err)
		}
	}
}

// begin saves a baseline, and has the sandbox keep a journal. observed says that the call works only through the sandbox.
func (p place) begin(ctx context.Context, observed bool) (baseline string, err error) {
	t, err := p.scanner()
	if err != nil {
		return "", err
	}
	began := time.Now()
	baseline, err = t.Begin(ctx)
	if err != nil || p.shell == nil || p.copy != nil {
		return baseline, err
	}
	p.shell.Observe(t.Journal(baseline), began, p.family != p.session)
	if !observed {
		p.shell.Unobserved()
	}
	return baseline, nil
}

// since returns what the call with that baseline has changed, with its content stored.
func (p place) since(ctx context.Context, baseline string) (changes []events.Change, content func(events.Hash) ([]byte, bool), err error) {
	resume := func() {}
	if p.shell != nil && p.copy == nil {
		resume = p.shell.EndObserving()
	}
	t, err := p.scanner()
	if err == nil {
		changes, err = t.Since(context.WithoutCancel(ctx), baseline)
	}
	resume()
	if err != nil {
		return nil, nil, err
	}
	return changes, t.Content, p.keep(ctx, changes, t.Content)
}

// observes reports whether a tool changes files only through processes in the session's sandbox.
func (g Guard) observes(tool string) bool {
	return tool == shellTool || slices.ContainsFunc(g.Servers, func(s mcp.Server) bool { return s.Has(tool) && s.Command != "" && !s.Unconfined })
}

// survey ends the checkpoint of a call that has ended, or whose runner has. Its changes stay, and can be rewound.
func (p place) survey(ctx context.Context, list []events.Payload) []events.Payload {
	receipt := list[len(list)-1].(events.ToolFinished)
	changes, content, err := p.since(ctx, p.open.Baseline)
	p.settled = p.open.Baseline
	if err != nil {
		cause := trouble(events.CodeCheckpointFailed, "what the call changed could not be recorded, and cannot be rewound: %v", err)
		p.logger.Info(string(cause.Message))
		if p.copy != nil { // the run must not go on in a copy that the log does not give
			p.fault = events.Failuref(events.CodePortable, "what a call changed could not be stored, and is gone (%v): resume the session when that is mended", err)
			receipt.Output = bounded(string(receipt.Output) + "\n[Its changes to files could not be stored, and are gone.]")
			list[len(list)-1] = receipt
		}
		return append([]events.Payload{events.CheckpointFailed{Error: cause}}, list...)
	}
	receipt.Diff = p.summary(changes, content)
	return slices.Concat(staged(changes), []events.Payload{events.CheckpointCompleted{}}, list[:len(list)-1], []events.Payload{receipt})
}

// watched runs the hooks after a file tool, so that what they change is part of its checkpoint.
func (p place) watched(ctx context.Context, hooks func() []events.Payload) (changed, ending []events.Payload) {
	var err error
	p.settled, err = p.begin(ctx, true)
	ending = hooks()
	var changes []events.Change
	if err == nil {
		changes, _, err = p.since(ctx, p.settled)
	}
	if err != nil {
		p.logger.Warn("what a hook changed is not checkpointed", "error", err)
		return nil, ending
	}
	return staged(changes), ending
}

// bind records where a workspace in a git repository starts from. Without that a session still runs.
func (p place) bind(ctx context.Context) []events.Payload {
	p.bound = true
	var bound events.WorkspaceBound
	t, err := p.scanner()
	if err == nil && !t.InGit() {
		return nil
	}
	if err == nil {
		bound, err = t.Base(ctx)
	}
	if err == nil {
		err = p.keep(ctx, bound.Changes, t.Content)
	}
	if err != nil {
		p.logger.Info("the workspace's base commit is not recorded", "error", err)
		return nil
	}
	return []events.Payload{bound}
}
