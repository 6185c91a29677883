package agent

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/mcp"
	"github.com/spool-runtime/spool/runners/model"
	"github.com/spool-runtime/spool/sandbox"
)

// equipment is what a runner finds for a session's settings.
type equipment struct {
	settings *events.Settings
	lease    projections.Lease
	dir      events.Text
	model    model.Model
	profile  events.Profile
	guard    Guard
	// obstacle is why no run can go on here, if anything is missing.
	obstacle *events.Failure
	hidden   *sandbox.HiddenContent
	shell    *sandbox.Shell
	// hub is nil until the guard's servers have been connected to.
	hub *mcp.Hub
}

// equip runs once for each claim, and again when the settings change.
func (a *Agent) equip(s *projections.State) {
	// Through pointers, since this runs for every step and the settings are large.
	same := reflect.DeepEqual(a.settings, &s.Settings)
	if same && a.obstacle == nil && a.lease == s.Lease && a.dir == s.Workspace {
		return
	}
	e := equipment{settings: new(s.Settings), lease: s.Lease, dir: s.Workspace, profile: a.kit.Profile(s.Settings.Model)}
	var err error
	if e.model, err = a.kit.ModelOf(s.Settings); err != nil && s.Kind != events.KindWorkflow {
		e.obstacle = events.Failuref(events.CodeNoModel, "%v", err)
	}
	e.guard, err = a.kit.guardUnder(a.Policy, s)
	if e.obstacle = cmp.Or(obstacleOf(err), e.obstacle); s.Worktree == nil || s.Lease == projections.LeaseHeld {
		e.obstacle = cmp.Or(moved(s.Workspace), e.obstacle)
	}
	e.hidden = cmp.Or(a.hidden, new(sandbox.HiddenContent))
	if e.guard.commands && err == nil {
		a.enter(s.Session)
		e.hidden = &a.site.hidden
		data, _ := a.kit.DataDir() // with none, commands have no build cache
		// A project's own tests may need a provider's key, and can be given it by name.
		keys := slices.DeleteFunc(a.kit.Providers.Variables(), func(name string) bool { return slices.Contains(s.Settings.Sandbox.Env, name) })
		e.shell = a.site.configure(sandbox.ShellOptions{
			Workspace: string(s.Workspace), Policy: e.guard.policy, Settings: s.Settings.Sandbox, Confined: e.guard.confined,
			Cache: filepath.Join(data, "builds"), Project: a.projectOfCopy(s), Redactor: e.guard.Redactor, Hidden: e.hidden,
			Secrets: slices.Concat(s.Settings.Secrets, []string{s.Settings.Web.Search.KeyEnv}, keys),
		})
		e.hub = a.site.connected(e.guard.fingerprint())
	}
	if a.settings != nil && !same && s.Checkpoint.At == 0 {
		a.closeTree() // it skips what the old rules hid
	}
	a.equipment = e
}

// projectOfCopy names the project whose build caches a portable workspace uses, since its copies have no lasting place. For any other it is "".
func (a *Agent) projectOfCopy(s *projections.State) string {
	switch {
	case s.Portable == nil:
		return ""
	case s.Portable.Repo != nil:
		return "repository " + s.Portable.Repo.URL
	}
	return "upload of " + cmp.Or(string(a.uploadedFrom), s.Portable.Manifest.String())
}

func (a *Agent) enter(id events.SessionID) {
	if a.site == nil {
		a.site = a.kit.sites.enter(cmp.Or(a.Group, string(id)))
	}
}

// fingerprint changes when the servers must be started again.
func (g Guard) fingerprint() events.Hash {
	return events.Sum(fmt.Appendf(nil, "%v %q %#v", g.confined, g.workspace, g.Servers))
}

// neededTools returns the tools and servers that a run cannot do without: those that its agent lists, and those of the calls that are yet to start.
func neededTools(s *projections.State) []string {
	needed := s.Settings.Tools.List()
	for _, call := range s.Reply.Calls {
		if call.Phase == projections.Pending && call.Effect != "" && call.Answer.Decision != events.Denied {
			needed = append(needed, call.Tool)
		}
	}
	return needed
}

// connect starts the MCP servers. It waits for those that are needed, and ends the run if one stays down.
// Any other that fails is a warning, and its tools are not offered.
func (a *Agent) connect(needed []string) effect {
	return func(ctx context.Context) []events.Payload {
		if !a.site.prepare(ctx) {
			return nil
		}
		defer a.site.prepared()
		a.hub = a.site.connected(a.guard.fingerprint())
		if a.hub == nil {
			hub := mcp.Connect(ctx, a.guard.Servers, a.shell.Spawn)
			if ctx.Err() != nil {
				hub.Close()
				return nil
			}
			a.hub = hub
			a.site.replace(a.guard.fingerprint(), hub)
		}
		if err := a.hub.Await(ctx, needed); err != nil && ctx.Err() == nil {
			a.fault = events.Failuref(events.CodeServerDown, "%s; resume the session once the server is up", a.guard.Redactor.Text(err.Error()))
		}
		return nil
	}
}

// moved returns a failure unless the workspace is where the session started.
func moved(root events.Text) *events.Failure {
	if found, err := filepath.EvalSymlinks(string(root)); root == "" || err == nil && found == string(root) {
		return nil
	}
	return events.Failuref(events.CodeWorkspaceChanged, "the session's workspace %s is gone, or now leads elsewhere: put it back, or name its new place with `spool resume -C DIR`", root)
}
