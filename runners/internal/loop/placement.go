package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/projections"
)

// checkPlacement decides whether this runner is one for the session. If it is not at all, the runner only records
// commands. If it only lacks what the run needs, it also sends the outbox, and the request loses its right to act.
func (r *Runner) checkPlacement(ctx context.Context, d *draft, e *request, membership *groupMembership) (stays bool, err error) {
	s := d.state
	d.of.passed = false
	if e.message == nil || !s.Busy() {
		return true, nil
	}
	// Nobody else serves a session's own pool, and somebody is waiting for the outcome.
	pooled := !e.message.Pool.IsOwn()
	if host := s.Placement.Host; pooled && (host != "" && host != r.host || len(e.roles) > 0 && !slices.Contains(e.roles, s.Kind)) {
		d.of.passed = true
		return false, nil
	}
	if !e.act || !s.Running() || s.Cancelling {
		return true, nil
	}
	machine := r.config.Machine(s.Kind)
	var lack string
	if pooled {
		lack = machine.MissingCapability(s, e.message.Pool)
	}
	if lack != "" {
		d.of.passed, e.act = true, false
		if !s.Owned && s.Placement.Lack == "" {
			d.record(events.SessionPassed{Host: r.host, Reason: events.Text(r.config.Redactor(s.Settings).Text(lack))})
		}
		return true, nil
	}
	if group := machine.Group(s); group != "" && membership.group == "" {
		*membership, err = r.joinGroup(ctx, s, group, pooled)
		d.of.passed = membership.group == ""
	}
	return !d.of.passed, err
}

// groupMembership is a shareable session's place in a group of threads on this runner.
type groupMembership struct {
	group  string
	placed events.SessionPlaced
}

// joinGroup joins the session's group here, unless another runner has it. The runners of a pool agree by a register,
// whose entry counts for as long as the runner that it names answers for the group.
func (r *Runner) joinGroup(ctx context.Context, s *projections.State, key string, pooled bool) (groupMembership, error) {
	first, err := r.groups.join(r, key, s.Session)
	if err != nil {
		return groupMembership{}, err
	}
	for register := stream.Register("share." + string(s.Pool) + "." + key); pooled; {
		holder, version, err := r.store.Load(ctx, register)
		if string(holder) == string(r.id) {
			break
		}
		if err == nil && version != 0 && r.store.Ping(ctx, groupAddress(key, events.RunnerID(holder))) == stream.Working {
			r.groups.leave(key)
			return groupMembership{}, nil
		}
		if err == nil {
			_, err = r.store.Swap(ctx, register, version, []byte(r.id))
		}
		if err != nil && !errors.Is(err, stream.ErrConflict) {
			r.groups.leave(key)
			return groupMembership{}, err
		}
	}
	switch {
	case first != s.Session:
		return groupMembership{key, events.SessionPlaced{Joined: first, Reason: "a session with the same bundle, owner and project is running"}}, nil
	case pooled:
		return groupMembership{key, events.SessionPlaced{Reason: "no session with the same bundle, owner and project is running"}}, nil
	default:
		return groupMembership{key, events.SessionPlaced{Reason: "it runs in the foreground, where it shares only with sessions of the same process"}}, nil
	}
}

func groupAddress(key string, runner events.RunnerID) events.SessionID {
	return events.SessionID(fmt.Sprintf("threads-%.40s", events.Sum([]byte(key+string(runner)))))
}

// groups holds the groups of threads that have a member on this runner.
type groups struct {
	mu  sync.Mutex
	all map[string]*group
}

type group struct {
	first   events.SessionID
	members int
	silence func()
}

// join returns the session that began the group.
func (gs *groups) join(r *Runner, key string, id events.SessionID) (events.SessionID, error) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	if gs.all[key] == nil {
		stop, err := r.store.AnswerPings(groupAddress(key, r.id), func() stream.Presence { return stream.Working })
		if err != nil {
			return "", err
		}
		if gs.all == nil {
			gs.all = map[string]*group{}
		}
		gs.all[key] = &group{first: id, silence: stop}
	}
	gs.all[key].members++
	return gs.all[key].first, nil
}

func (gs *groups) leave(key string) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	if g := gs.all[key]; g != nil {
		g.members--
		if g.members == 0 {
			g.silence()
			delete(gs.all, key)
		}
	}
}
