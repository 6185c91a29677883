package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/guard/unreviewed"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/portable"
	"github.com/spool-runtime/spool/runners/internal/prompt"
	"github.com/spool-runtime/spool/sandbox/tree"
)

// inCopy returns the state of a portable session as it is on this runner: with the copy for its workspace, or none yet.
func (a *Agent) inCopy(s *projections.State) *projections.State {
	here := *s
	a.uploadedFrom = s.Workspace
	if here.Workspace = ""; a.copy != nil {
		here.Workspace = events.Text(a.copy.Dir)
		a.copy.Used = a.copy.Used || s.Hooks.Open != nil
		// A checkpoint that was made in the copy is in it already.
		if open := s.Checkpoint; open.At != 0 && !open.Orphaned && (open.Tracking == events.TrackFiles || open.Tracking == events.TrackTree) {
			a.making, a.copy.Used = open.At, a.copy.Used || open.Tracking == events.TrackTree
		} else if a.making != 0 {
			a.copy.At, a.making = s.TreeAt, 0
		}
	}
	return &here
}

// Upload stores a directory as the base of a portable workspace, less what is ignored or may not be read.
func (k *Kit) Upload(ctx context.Context, store *stream.Store, s *projections.State) (*events.Portable, error) {
	if s.Workspace == "" {
		return nil, events.Invalidf("a portable workspace needs a directory to upload, or a repository: name one")
	}
	return k.upload(ctx, store, s, "")
}

func (k *Kit) upload(ctx context.Context, store *stream.Store, s *projections.State, cache string) (*events.Portable, error) {
	g, err := k.Guard(s)
	if g.policy == nil {
		return nil, err
	}
	unreadable := func(rel string) bool { return g.policy.Readable(filepath.Join(g.workspace, rel)) != nil }
	forced := portable.Paths{}
	for _, name := range tree.Forced(ctx, g.workspace) {
		forced.Add(name)
	}
	t, err := k.Tree(string(s.Workspace), tree.Options{KeptSize: s.Settings.Limits.OrDefault().KeptSize, Skip: unreadable, Tracked: forced.Has, Cache: cache})
	if err != nil {
		return nil, err
	}
	defer t.Close()
	return portable.Upload(ctx, store, g.workspace, t)
}

// unavailable ends the run for an error that trying again would not mend.
func (a *Agent) unavailable(ctx context.Context, what string, err error) {
	if ctx.Err() == nil && !errors.Is(err, stream.ErrUnavailable) {
		a.fault = events.Failuref(events.CodePortable, "%s: %s", what, a.guard.Redactor.Text(err.Error()))
	}
}

// clone makes a repository's tree the base of the workspace.
func (a *Agent) clone(s *projections.State) effect {
	repo, in := *s.Portable.Repo, &projections.State{Session: s.Session, Roots: s.Roots, Settings: s.Settings, Portable: s.Portable}
	return func(ctx context.Context) []events.Payload {
		cloned, err := a.fetchBase(ctx, repo, in)
		if failure, ok := errors.AsType[*events.Failure](err); ok {
			a.fault = failure
			return nil
		}
		if err != nil {
			a.unavailable(ctx, "the repository cannot be cloned", err)
			return nil
		}
		return []events.Payload{cloned}
	}
}

func (a *Agent) fetchBase(ctx context.Context, repo events.Repo, in *projections.State) (cloned events.WorkspaceCloned, err error) {
	secret, err := a.kit.repoCredential(repo)
	if err != nil {
		return cloned, err
	}
	scratch, err := a.newCopy(in.Session)
	if err != nil {
		return cloned, err
	}
	defer scratch.Remove()
	path, isLocal := LocalRepository(repo.URL)
	commit, err := portable.Clone(ctx, repo, portable.Login{Secret: secret, Users: isLocal || a.Policy.lendsGitLogin(repo)}, scratch.Dir)
	if err != nil {
		return cloned, err
	}
	if isLocal { // an agent's command may have made the commit
		if err := unreviewed.Carry(path, scratch.Dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return cloned, err
		}
	}
	in.Workspace = events.Text(scratch.Dir)
	guards, err := guardsOfClone(in)
	if err != nil {
		return cloned, events.Failuref(events.CodeBadSettings, "%s", a.guard.Redactor.Text(strings.ReplaceAll(err.Error(), scratch.Dir+"/", "")))
	}
	in.Settings = in.Settings.With(guards)
	base, err := a.kit.upload(ctx, a.store, in, scratch.Cache())
	if err != nil {
		return cloned, err
	}
	return events.WorkspaceCloned{Commit: commit, Manifest: base.Manifest, Blobs: base.Blobs, Guards: guards}, nil
}

// guardsOfClone reads a repository's own guards, before any agent has touched its files.
// Its hooks are confined, since the machine that they run on is not their author's.
func guardsOfClone(s *projections.State) (events.Settings, error) {
	src := Sources(s)
	src.Roots = nil // the hooks of their plugins came with the session
	guards, _, err := prompt.Guards(src)
	for i := range guards.Hooks {
		guards.Hooks[i].Unconfined = false
	}
	return guards, cmp.Or(err, s.Settings.With(guards).Validate())
}

func (a *Agent) newCopy(id events.SessionID) (*portable.Copy, error) {
	copies, err := a.kit.copies()
	if err != nil {
		return nil, err
	}
	return copies.New(a.store.Namespace(), id)
}

// writeCopy brings this runner's copy up to the log. A new one is then set up.
func (a *Agent) writeCopy(s *projections.State) effect {
	here := s.Draft()
	return func(ctx context.Context) []events.Payload {
		if a.enter(here.Session); a.Group != "" && !a.site.settle(here.Portable.Manifest) { // a branch has moved between two clones
			a.kit.sites.leave(a.site, false)
			a.site, a.Group = nil, ""
			a.enter(here.Session)
		}
		if !a.site.prepare(ctx) {
			return nil
		}
		defer a.site.prepared()
		c := a.copy
		if a.copy = nil; c == nil {
			// Threads leave theirs in place. Any other claim takes it, so that one that is lost half-way leaves none behind.
			if c = a.site.copy; a.Group == "" {
				a.site.copy = nil
			}
		}
		fresh := c == nil
		var err error
		if fresh {
			owner := here.Session
			if a.Group != "" { // the threads go on using it when this session has ended, and is erased
				owner = events.SessionID("threads-" + a.Group)
			}
			c, err = a.newCopy(owner)
		}
		if err == nil && (fresh || c.At != here.TreeAt) {
			err = c.Write(ctx, a.store, here.Session)
		}
		if err == nil && fresh && here.Settings.Setup != "" && here.Kind == events.KindAgent {
			here.Workspace = events.Text(c.Dir)
			if a.equip(here); a.obstacle == nil && a.shell != nil { // a recording starts no commands
				if err = setUp(ctx, a.shell, string(here.Settings.Setup)); err != nil {
					err = fmt.Errorf("the agent's setup command failed: %w", err)
				} else {
					err = c.Write(ctx, a.store, here.Session) // what checkpoints have changed came after the first setup
				}
				if err == nil {
					a.noteSetup(ctx, here, c)
				}
			}
		}
		if err != nil {
			if fresh || a.Group == "" {
				c.Remove()
			}
			a.unavailable(ctx, "the workspace cannot be written out", err)
			return nil
		}
		if a.copy = c; a.Group != "" {
			a.site.copy = c
		}
		return nil
	}
}

// settle reports whether a base is that of the site's threads. The first to ask decides.
func (s *site) settle(base events.Hash) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.base = cmp.Or(s.base, base)
	return s.base == base
}

// keep leaves a copy for the session's next claim on this runner.
func (s *site) keep(c *portable.Copy) {
	s.preparing <- struct{}{}
	defer s.prepared()
	s.copy.Remove()
	s.copy = c
}

// discard ends the checkpoint of an earlier owner. None of it is in the log, so the workspace is as it was before.
func (p place) discard() []events.Payload {
	list := p.failed(trouble(events.CodeCheckpointCut, "its runner stopped half-way"), nil)
	if p.open.Tracking == events.TrackTree {
		list[1] = events.ToolFinished{Call: p.open.Call, Tool: p.open.Tool, Outcome: events.OutcomeUnknown, Output: textUnknown +
			" The workspace has moved to another runner, and its files are back as they were before this call."}
	}
	return list
}
