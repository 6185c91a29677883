package cli

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/runners"
	"github.com/spool-runtime/spool/sandbox"
)

// checkWait bounds the checks that depend on other processes.
const checkWait = 30 * time.Second

func (a *app) runChecks(unbounded context.Context, probes bool) (e diagnosis) {
	ctx, stop := context.WithTimeout(unbounded, checkWait)
	defer stop()
	settings := a.checkConfig(&e)
	e.Trusted = a.config.Trusted()
	if e.Trusted {
		e.note("trust", healthy, "%s is trusted", a.dir)
	} else {
		e.note("trust", healthy, "%s is not trusted, so its files can run and allow nothing; `spool trust` changes that", a.dir)
	}
	e.checkSandbox(settings)
	a.checkStore(ctx, &e)
	a.checkMCP(&e)
	a.checkKeys(&e, settings)
	registries := strings.Join(sandbox.Registries(ctx, filepath.Join(a.config.Data, "builds")), ", ")
	e.note("registries", healthy, "net is %s; your tools name %s", cmp.Or(settings.Sandbox.Net, events.NetRegistries), cmp.Or(registries, "none"))
	if version, err := exec.CommandContext(ctx, "git", "--version").Output(); err != nil {
		e.note("git", doubted, "git does not run (%v): install it, so that checkpoints can refer to a repository's commits", err)
	} else {
		e.note("git", healthy, "%s", strings.TrimSpace(string(version)))
	}
	switch {
	case probes && slices.ContainsFunc(e.Checks, func(c finding) bool { return c.Name == "config" && c.Status == failed }):
		// Without its entry in the file, a provider would be asked at its default address.
		e.note("probe", failed, "not run: correct the configuration first")
	case probes:
		a.probeModels(unbounded, &e, settings)
	}
	redactor := guard.NewRedactor(a.secrets())
	for i, check := range e.Checks {
		e.Checks[i].Detail = redactor.Text(check.Detail)
	}
	e.OK = !slices.ContainsFunc(e.Checks, func(check finding) bool { return check.Status == failed })
	return e
}

func (e *diagnosis) checkSandbox(settings events.Settings) {
	e.Confinement = "none"
	switch mechanism, err := sandbox.Confinement(); {
	case err != nil:
		e.note("sandbox", doubted, "none: %v. Until then approved commands run unconfined, and mode auto needs --no-sandbox", err)
	case settings.Sandbox.Confine == events.Off:
		e.note("sandbox", doubted, "none, because no_sandbox is set: remove it to confine commands with %s", mechanism)
	default:
		e.Confinement = mechanism
		e.note("sandbox", healthy, "commands are confined with %s", mechanism)
	}
}

func (a *app) checkKeys(e *diagnosis, settings events.Settings) {
	var states []string
	for _, name := range append([]string{"ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "OPENAI_API_KEY", "OPENAI_BASE_URL", settings.Web.Search.KeyEnv}, settings.Secrets...) {
		if os.Getenv(name) != "" {
			states = append(states, name+" is set")
		} else if name != "" {
			states = append(states, name+" is not set")
		}
	}
	e.note("keys", healthy, "%s", strings.Join(states, ", "))
	providers, _ := runners.Providers(a.config.Providers) // they were checked when their file was read
	e.note("providers", healthy, "%s", describeKeys(providers))
	for _, ref := range settings.Models() {
		switch warning := retirement(ref); {
		case ref == "":
			e.note("model", doubted, "none is set: pass --model to `spool run`, or set SPOOL_MODEL")
		case warning != "":
			e.note("model", doubted, "%s", warning)
		default:
			e.note("model", healthy, "%s", ref)
		}
	}
}

// checkConfig returns a new session's settings or, after a fault, as much of them as is known.
func (a *app) checkConfig(e *diagnosis) events.Settings {
	var settings events.Settings
	err := a.config.Resolve(a.dir, func(warning string) { e.note("config", doubted, "%s", warning) })
	if err == nil {
		settings, err = a.config.Fresh()
	}
	if err == nil {
		guards, warnings, fault := runners.Guards(runners.Task{Dir: a.dir, Roots: a.config.Roots(), Settings: settings})
		for _, warning := range warnings {
			e.note("config", doubted, "%s", warning)
		}
		settings, err = settings.With(guards), fault
	}
	if err = cmp.Or(err, settings.Validate(), guard.Check(settings)); err != nil {
		e.note("config", failed, "%v. The other checks go by the files that could be read", err)
		return a.config.Settings
	}
	rules := settings.Permissions
	e.note("config", healthy, "valid: mode %s; rules: %d allow, %d ask, %d deny; hooks: %d",
		events.DefaultSettings().With(settings).Mode, len(rules.Allow), len(rules.Ask), len(rules.Deny), len(settings.Hooks))
	return settings
}

func (a *app) checkStore(ctx context.Context, e *diagnosis) {
	where := "embedded in " + a.config.Data
	if a.config.NATS.External() {
		servers, _ := a.config.NATS.Where() // opening the store reports a bad URL
		where = "at " + servers
	}
	err := a.open(ctx, func(rt *runners.Runtime) error {
		e.note("store", healthy, "reachable, %s, namespace %s", where, rt.Store().Namespace())
		if a.config.NATS.External() {
			e.checkServer(rt.Store().Setup(ctx))
		}
		a.checkDamage(ctx, e, rt)
		return nil
	})
	if err != nil {
		e.note("store", failed, "%v", err)
	}
	if a.config.NATS.External() {
		e.checkOwnCertificate(a.config.NATS.TLSCert, a.config.NATS.TLSKey)
	}
}

// checkMCP also reads the file of a project that is not trusted, whose faults do not count yet.
func (a *app) checkMCP(e *diagnosis) {
	task := runners.Task{Dir: a.dir, Roots: a.config.Roots()}
	task.Settings.Permissions.Trusted = e.Trusted
	servers, err := runners.CheckMCP(task)
	if err != nil {
		e.note("mcp", failed, "%v", err)
		return
	}
	e.note("mcp", healthy, "valid; servers: %s", cmp.Or(strings.Join(servers, ", "), "none"))
	if e.Trusted {
		return
	}
	if held, err := runners.CheckMCP(runners.Task{Dir: a.dir, Settings: trusting}); err != nil {
		e.note("mcp", doubted, "%v. The file is ignored until you run `spool trust`", err)
	} else if len(held) > 0 {
		e.note("mcp", doubted, "the servers in .mcp.json (%s) are ignored until you run `spool trust`", strings.Join(held, ", "))
	}
}
