package agent

import (
	"fmt"
	"os/exec"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/mcp"
)

// Lack says what a session's run needs that this runner does not have or does not allow, or is "". The policy may be nil.
func (k *Kit) Lack(s *projections.State, policy *ClientPolicy) string {
	if s.Kind == events.KindSource { // a pull that is not allowed fails, which shows in the list of sources
		return ""
	}
	judged := *s
	if s.Portable != nil { // the directory that it was uploaded from has no part in the run
		judged.Workspace = ""
	}
	servers, _, _ := Servers(policy.Narrow(&judged)) // a file that is wrong fails the run on any runner
	if err := k.checkClient(policy, &judged, servers); err != nil {
		return err.Error()
	}
	if s.Settings.Model.Provider() == events.RecordedProvider {
		return ""
	}
	if _, err := k.ModelOf(s.Settings); err != nil && s.Settings.Model != "" {
		return fmt.Sprintf("a runner lacks the model %s: %v", s.Settings.Model, err)
	}
	needed := strings.Split(string(s.Settings.Tools), ",")
	for _, spec := range offeredTools(s) {
		needed = append(needed, spec.Name)
	}
	for _, name := range needed {
		// The tools of MCP servers come with the session.
		if _, has := k.tools[name]; !has && name != "" && !strings.HasPrefix(name, "mcp__") && s.Settings.Tools.Allows(name) {
			return fmt.Sprintf("a runner lacks the tool %.80q: start one that has it, or resume the session here", name)
		}
	}
	p := s.Portable
	clones := p != nil && p.Repo != nil && p.Manifest.IsZero()
	if clones {
		if _, err := k.repoCredential(*p.Repo); err != nil {
			return err.Error()
		}
	}
	if clones || s.Worktree != nil && s.Lease != projections.LeaseHeld {
		if _, err := exec.LookPath("git"); err != nil {
			return "a runner lacks git, which makes this session's workspace: install it there, or start a runner that has it"
		}
	}
	return k.lacksSandbox(s, servers)
}

// lacksSandbox foresees the refusal of [Kit.Guard], which would end the run.
func (k *Kit) lacksSandbox(s *projections.State, servers []mcp.Server) string {
	if s.Settings.Mode != events.ModeAuto || !k.confines(s.Settings) || !k.needsSandbox(s, servers) {
		return ""
	}
	if _, err := k.confinement(); err != nil {
		return fmt.Sprintf("a runner lacks the sandbox that mode auto needs (%v): start one that has it, or one with --no-sandbox", err)
	}
	return ""
}

// needsSandbox reports whether a session can start processes. One that cannot does not pay for the probe of the sandbox.
func (k *Kit) needsSandbox(s *projections.State, servers []mcp.Server) bool {
	hasFiles := s.Workspace != "" || s.Portable != nil
	return hasFiles && s.Settings.Model.Provider() != events.RecordedProvider && k.startsCommands(s, servers)
}

// Shareable refuses settings that would share a workspace among agents that can change it.
func (k *Kit) Shareable(settings events.Settings) error {
	return guard.Shareable(settings, func(name string) bool {
		spec, _ := k.tools[name].Spec()
		return spec.Tracking != ""
	})
}
