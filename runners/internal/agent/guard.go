package agent

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/guard/unreviewed"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/mcp"
	"github.com/spool-runtime/spool/runners/internal/prompt"
	"github.com/spool-runtime/spool/sandbox"
)

const (
	shellTool   = "shell"
	serversFile = ".mcp.json"
)

// Guard is what a session's settings and files come to on this runner.
type Guard struct {
	Servers  []mcp.Server
	Redactor *guard.Redactor

	policy    *guard.Policy
	workspace string
	// commands says that the session can start processes, and confined that they are confined.
	commands, confined bool
	warnings           []events.Text
}

// Redactor knows the secrets of this runner and those that the settings name.
func (k *Kit) Redactor(settings events.Settings) *guard.Redactor {
	return guard.NewRedactor(guard.Secrets(os.Getenv, settings)).With(k.Providers.IssuedKeys()).With(k.Secrets)
}

// RedactorOf also knows the secrets of the session's MCP servers, if their files can be read here.
func (k *Kit) RedactorOf(s *projections.State) *guard.Redactor {
	lent := k.lentTo(s)
	servers, _, _ := Servers(s)
	return withSecretsIn(s.Workspace, withSecretsOf(slices.Concat(servers, lent), k.Redactor(s.Settings)))
}

// withSecretsIn adds the credentials in the files of a project, which commands or git can read.
func withSecretsIn(workspace events.Text, r *guard.Redactor) *guard.Redactor {
	if workspace == "" {
		return r
	}
	return r.WithCredentials(sandbox.Credentials(string(workspace), os.Environ()))
}

func withSecretsOf(servers []mcp.Server, r *guard.Redactor) *guard.Redactor {
	for _, server := range servers {
		r = r.WithCredentials(server.Credentials())
	}
	return r
}

// Guard reads a session's rules and MCP files. With an error, nothing may run;
// the Redactor is still of use.
func (k *Kit) Guard(s *projections.State) (Guard, error) {
	lent := k.lentTo(s)
	g := Guard{Redactor: withSecretsOf(lent, k.Redactor(s.Settings)), workspace: string(s.Workspace)}
	policy, err := guard.NewPolicy(s.Settings, k.placeOf(s))
	if g.policy = policy; err != nil || s.Workspace == "" || s.Settings.Model.Provider() == events.RecordedProvider {
		return g, err
	}
	if _, untrusted := hooksFor(s, events.HookStarted{On: events.OnBeforePrompt}); len(untrusted) > 0 {
		return g, events.Invalidf("a hook in %s checks each prompt, and cannot run in a project that is not trusted: "+
			"read its files, then run `spool trust`, or pass --skip-hooks to go on without it", untrusted[0].Untrusted)
	}
	if g.Servers, g.warnings, err = Servers(s, lent...); err != nil {
		return g, err
	}
	g.Redactor = withSecretsIn(s.Workspace, withSecretsOf(g.Servers, g.Redactor))
	waiting, err := unreviewed.Warnings(g.workspace)
	if err != nil {
		return g, err
	}
	for _, warning := range waiting {
		g.warnings = append(g.warnings, events.Text(warning))
	}
	if s.Kind == events.KindWorkflow { // only its agents call tools
		g.Servers = nil
	}
	if g.commands = k.startsCommands(s, g.Servers); !g.commands || !k.confines(s.Settings) {
		return g, nil
	}
	switch _, err := k.confinement(); {
	case err == nil:
		g.confined = true
	case s.Settings.Mode == events.ModeAuto:
		return g, events.Failuref(events.CodeNoSandbox, "mode auto needs a sandbox, and there is none here (%v): pass --no-sandbox to run commands unconfined", err)
	default:
		g.warnings = append(g.warnings, events.Text(fmt.Sprintf("commands run unconfined, since there is no sandbox here (%v)", err)))
	}
	return g, nil
}

// startsCommands reports whether a session with a workspace can start processes.
func (k *Kit) startsCommands(s *projections.State, servers []mcp.Server) bool {
	_, hasShell := k.tools[shellTool]
	calls := s.Kind != events.KindWorkflow && (hasShell && s.Settings.Tools.Allows(shellTool) || len(servers) > 0)
	hooks := slices.ContainsFunc(s.Settings.Hooks, func(h events.Hook) bool { return h.Untrusted == "" })
	return calls || hooks || s.Settings.WorkingMemory+s.Settings.Setup != ""
}

func (k *Kit) confines(settings events.Settings) bool {
	return !k.NoSandbox && settings.Sandbox.Confine != events.Off
}

func (k *Kit) placeOf(s *projections.State) guard.Place {
	if s.Workspace == "" {
		return guard.Place{}
	}
	home, _ := os.UserHomeDir() // with none, there is nothing in it to hide
	place := guard.Place{Workspace: string(s.Workspace), Home: home, Roots: Sources(s).Roots}
	data, _ := k.DataDir() // with none, checkpoints say so
	for _, private := range append([]string{data}, k.Private...) {
		if abs, err := filepath.Abs(private); private != "" && err == nil {
			place.Private = append(place.Private, abs)
		}
	}
	return sandbox.Locate(place)
}

// Lend gives a session and its children MCP servers that only this process knows of. None takes them back.
func (k *Kit) Lend(root events.SessionID, servers []mcp.Server) {
	if len(servers) == 0 {
		k.lent.Delete(root)
	} else {
		k.lent.Store(root, servers)
	}
}

func (k *Kit) lentTo(s *projections.State) []mcp.Server {
	found, _ := k.lent.Load(cmp.Or(s.Family.Lineage.Root, s.Session))
	servers, _ := found.([]mcp.Server)
	return servers
}

// Servers returns the MCP servers of a session: the lent ones, those of its roots and, if
// it is trusted, those of its project. A later one replaces any of the same name.
func Servers(s *projections.State, lent ...mcp.Server) (servers []mcp.Server, warnings []events.Text, err error) {
	byName := map[string]mcp.Server{}
	for _, server := range lent {
		byName[server.Name] = server
	}
	for _, root := range s.Roots {
		listed, err := mcp.Load(filepath.Join(string(root), "mcp.json"), os.Getenv)
		if err != nil {
			return nil, nil, err
		}
		for _, server := range listed {
			byName[server.Name] = server
		}
	}
	own, warnings, err := projectServers(s)
	if err != nil {
		return nil, nil, err
	}
	for _, server := range own {
		byName[server.Name] = server
	}
	// A server starts only if the session could call one of its tools.
	if only := s.Settings.Tools; s.Settings.Mode == events.ModePlan || only != "" && !strings.Contains(string(only), "mcp__") {
		return nil, warnings, nil
	}
	servers = slices.SortedFunc(maps.Values(byName), func(a, b mcp.Server) int { return cmp.Compare(a.Name, b.Name) })
	for _, name := range s.Settings.Tools.List() {
		if strings.HasPrefix(name, "mcp__") && !slices.ContainsFunc(servers, func(server mcp.Server) bool { return server.Has(name) }) {
			warnings = append(warnings, events.Text(fmt.Sprintf("the agent lists %.80q, and no such MCP server is configured: add it to %s", name, serversFile)))
		}
	}
	return servers, warnings, nil
}

// projectServers returns the servers of the workspace and of the directories above it, the nearest last.
func projectServers(s *projections.State) (servers []mcp.Server, warnings []events.Text, err error) {
	files, rejected, err := prompt.ServerFiles(Sources(s))
	if err != nil {
		return nil, nil, err
	}
	for _, file := range files {
		if _, err := os.Stat(file.Path); err == nil && !s.Settings.Permissions.Trusted {
			warnings = append(warnings, events.Text(file.Path+" is ignored, because this directory is not trusted: run `spool trust`, or pass --trust"))
		}
		if !s.Settings.Permissions.Trusted {
			continue
		}
		listed, err := mcp.Load(file.Path, os.Getenv)
		if err != nil {
			return nil, nil, err
		}
		for _, server := range listed {
			if file.Up != "" && server.Command != "" && !filepath.IsAbs(server.Dir) {
				server.Dir = filepath.Join(file.Up, server.Dir)
			}
			if !slices.Contains(rejected, server.Name) {
				servers = append(servers, server)
			}
		}
	}
	return servers, warnings, nil
}

// obstacleOf turns an error of [Kit.Guard] into the end of a run.
func obstacleOf(err error) *events.Failure {
	if failure, ok := errors.AsType[*events.Failure](err); ok || err == nil {
		return failure
	}
	return events.Failuref(events.CodeBadSettings, "%v", err)
}

// judge applies the allow-list, the protected paths, the rules and the mode.
func (g Guard) judge(call projections.Call) guard.Verdict {
	if g.policy == nil {
		return guard.Verdict{Action: guard.Deny, Rule: "settings", Reason: "the session's rules cannot be read"}
	}
	if call.Tracking != "" || call.Tool == shellTool {
		if placeholder, found := g.Redactor.Placeholder(string(call.Arguments)); found {
			return guard.Verdict{Action: guard.Deny, Rule: "secret " + placeholder, Reason: placeholder +
				" only stands for a secret, and writing it would destroy the real value. Leave the lines that hold it as they are"}
		}
	}
	if _, _, inside := sharedPath(call); inside {
		return guard.Verdict{Action: guard.Allow, Rule: "run directory"}
	}
	asked := guard.Call{
		Tool: call.Tool, Effect: call.Effect, Tracking: call.Tracking, Arguments: call.Arguments,
		Resolve: func(name string) string { return sandbox.Resolve(g.workspace, name) },
	}
	if call.Effect == events.EffectChild { // the child's own calls are judged, by no laxer rules
		asked.Effect = events.EffectRead
	}
	verdict := g.policy.Decide(asked)
	if call.Tool == publishTool && verdict.Action == guard.Allow {
		return g.judgeSource(verdict, asked)
	}
	return verdict
}

// secret reports whether a path of the workspace must stay out of checkpoints.
func (g Guard) secret(rel string) bool {
	return g.policy != nil && g.policy.Secret(filepath.Join(g.workspace, rel))
}

// Drawn returns images as diffs show them. The stored ones are exact.
func Drawn(r *guard.Redactor, content sandbox.Content) sandbox.Content {
	return func(image events.Image) ([]byte, error) {
		data, err := content(image)
		return []byte(r.Text(string(data))), err
	}
}
