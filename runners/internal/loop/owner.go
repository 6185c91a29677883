package loop

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/events/suspension"
	"github.com/spool-runtime/spool/runners/internal/agent"
)

// lookEvery is how often an owner reads the inbox and the log unasked. It
// bounds the delay after a lost ping, and how long a fenced owner's call lives on.
const lookEvery = time.Second

// looksPerSecond bounds those reads among the sessions that only wait for a model, where a late one costs no more than a request.
const looksPerSecond = 200

var errFenced = errors.New("another runner has taken the session")

// owner holds one claim.
type owner struct {
	*session
	errand
	fence events.Fence
	agent *agent.Agent
	door  *door
	look  *time.Ticker
}

// own adds a claim to the draft and works until the claim ends. It returns
// [stream.ErrConflict] only if the claim was never made.
func (r *Runner) own(ctx context.Context, d *draft, e errand, seat seat) error {
	o := &owner{
		session: d.of, errand: e, fence: d.state.Claim.Fence + 1,
		agent: agent.New(r.kit, r.store, d.of.logger), door: newDoor(), look: time.NewTicker(lookEvery),
	}
	defer o.look.Stop()
	defer func() { o.agent.Close(o.State) }()
	o.agent.Passing, o.agent.Group = !e.act, seat.group
	// The session's own record of its pool is no guide, because any command can come through any pool.
	pool := d.state.Pool
	if e.letter != nil {
		pool = e.letter.Pool
	}
	o.agent.Policy = r.kit.PolicyFor(pool)
	takeover := d.state.Owned
	d.record(events.SessionClaimed{Runner: r.id, Fence: o.fence, Host: r.host, Command: e.command()})
	if was := d.state.Placement.Placed; seat.group != "" && (was.Reason == "" || was.Joined != seat.placed.Joined) {
		d.record(seat.placed)
	}
	plan := o.decide(d)
	if err := d.commit(ctx, o.fence); err != nil || plan.Effect == nil {
		return cmp.Or(err, plan.Blocked)
	}
	o.logger.Info("claimed", "fence", o.fence, "takeover", takeover)
	r.tally.count(func(s *Stats) {
		if s.Sessions++; takeover {
			s.Takeovers++
		}
	})
	defer r.tally.count(func(s *Stats) { s.Sessions-- })

	stop, err := r.store.AnswerPings(o.id, o.door.knock)
	if err != nil {
		return err
	}
	defer stop()
	for plan.Effect != nil && err == nil {
		var facts []events.Payload
		if facts, err = o.perform(ctx, plan); err == nil {
			plan, err = o.advance(ctx, plan, facts)
		}
		if err == nil {
			o.agent.Committed()
		}
	}
	if err == nil {
		o.logger.Info("released", "status", o.State.Status, "turns", o.State.Turns)
	}
	return cmp.Or(err, plan.Blocked)
}

// decide adds to the draft all that follows without an effect. It returns the
// effect that comes next, or else ends the draft with the release.
func (o *owner) decide(d *draft) agent.Plan {
	leaving := !o.act || o.taking.Err() != nil
	for {
		plan := o.agent.Plan(o.agent.Policy.Narrow(d.state), d.now)
		switch {
		case plan.Effect != nil && (!leaving || plan.Duty && o.acting.Err() == nil):
			return plan
		case len(plan.Record) == 0, plan.Intent && leaving:
			if last := o.agent.BeforeRelease(d.state); last.Effect != nil && o.acting.Err() == nil {
				return last
			}
			d.record(events.SessionReleased{})
			return agent.Plan{Blocked: plan.Blocked}
		}
		d.record(plan.Record...)
	}
}

// advance commits an effect's results with the decisions that follow from
// them. After a conflict the results stand, unless they are outdated, and the decisions are made again.
func (o *owner) advance(ctx context.Context, done agent.Plan, facts []events.Payload) (agent.Plan, error) {
	stale := false
	for {
		// An intent that was recorded now would stand, with no effect, for as long as the process is suspended.
		if err := suspension.Wait(ctx); err != nil {
			return agent.Plan{}, err
		}
		if o.door.answer() || stale {
			if err := o.catchUp(ctx); errors.Is(err, stream.ErrUnavailable) {
				stale = true
				continue
			} else if err != nil {
				return agent.Plan{}, err
			}
		}
		if done.Outdated != nil && done.Outdated(o.State) {
			facts = nil
		}
		d := o.draft(facts...)
		plan := o.decide(d)
		if plan.Effect == nil && !o.door.close() {
			continue
		}
		if err := d.commit(ctx, o.fence); !errors.Is(err, stream.ErrConflict) {
			return plan, err
		}
		stale = true
	}
}

// perform runs an effect, and meanwhile records commands and watches the fence.
func (o *owner) perform(ctx context.Context, plan agent.Plan) ([]events.Payload, error) {
	if err := suspension.Wait(ctx); err != nil {
		return nil, err
	}
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	deadline := o.acting
	if plan.Idle {
		deadline = o.taking
	}
	defer context.AfterFunc(deadline, func() { stop(agent.ErrHandOver) })()
	o.agent.Fenced = o.Fenced(o.fence)
	done := make(chan []events.Payload, 1)
	go func() { done <- plan.Effect(running) }()
	knocked := o.door.knocked
	if plan.Brief {
		knocked = nil
	}
	for looks := 0; ; {
		select {
		case facts := <-done:
			return facts, nil
		case <-knocked:
		case <-o.look.C:
			if looks++; plan.Moot != nil && looks%(1+o.tally.sessions()/looksPerSecond) != 0 {
				continue
			}
		}
		if err := o.listen(ctx); err != nil && !errors.Is(err, stream.ErrUnavailable) {
			stop(err)
			<-done
			return nil, err
		}
		if o.State.Cancelling || plan.Moot != nil && plan.Moot(o.State) {
			stop(nil)
		}
	}
}

// listen records new commands.
func (o *owner) listen(ctx context.Context) error {
	for {
		if err := o.catchUp(ctx); err != nil {
			return err
		}
		if err := o.draft().commit(ctx, o.fence); !errors.Is(err, stream.ErrConflict) {
			return err
		}
	}
}

func (o *owner) catchUp(ctx context.Context) error {
	err := o.refresh(ctx)
	if o.State.Claim.Fence != o.fence {
		return errFenced
	}
	return err
}
