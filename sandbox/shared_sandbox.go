package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/sandbox/internal/confine"
	"github.com/spool-runtime/spool/sandbox/internal/process"
	"github.com/spool-runtime/spool/sandbox/internal/proxy"
	"github.com/spool-runtime/spool/sandbox/internal/toolchain"
)

// Confinement names the mechanism that confines commands on this machine, or says why none can.
func Confinement() (mechanism string, err error) { return confine.Probe() }

// sharedSandbox is what the confined commands of a Shell share. All of it is made at
// the first of them.
type sharedSandbox struct {
	// mu is held while a command is prepared, and not while it starts or runs.
	mu      sync.Mutex
	user    toolchain.User
	network *network
	caches  caches
	denied  denied
	tracked trackedFiles
	// hidden stands in for a [ShellOptions.Hidden] that was not given.
	hidden     HiddenContent
	toolchains toolchains

	// The rest is made again if the box dies.
	box    *confine.Box
	limits confine.Limits
	proxy  *proxy.Server
	ports  ports
}

// confinement is how one command starts in the sandbox.
type confinement struct {
	launcher process.Launcher
	env      environment
	filters  outputFilters
}

// confine prepares the sandbox for a command.
func (s *Shell) confine(ctx context.Context, o ShellOptions, where commandContext) (confinement, error) {
	e := &s.shared
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.network == nil {
		e.setUp(s, o)
	}
	if err := e.open(ctx, o.limits(), &s.notes); err != nil {
		return confinement{}, err
	}
	s.observer.attach(e.box)
	user := environment(e.user.Env)
	p := findProject(o.Workspace, o.Policy, user)
	p.tracked = &e.tracked
	if err := e.caches.prepare(e.user, o.Cache, cmp.Or(o.Project, p.name())); err != nil {
		return confinement{}, fmt.Errorf("the build caches cannot be made: %w; check Spool's data directory", err)
	}
	e.ports.update(e.box, e.network, o)

	env := user.confined(o)
	view, err := e.view(ctx, o, p, slices.Concat(env.toolPaths(), where.needed(homesOf(user))), &s.notes)
	if err != nil {
		return confinement{}, err
	}
	reviewer := newReviewer(p, view, o.Policy, user, &s.notes)
	if err := reviewer.review.Recover(ctx, false); err != nil {
		s.notes.addf("What an earlier command did to protected files could not be checked, so those changes are not loaded for now: %v.", err)
	}
	gitEnv, err := e.gitEnvironment(p)
	if err != nil {
		return confinement{}, fmt.Errorf("git's settings cannot be written: %w; check Spool's data directory", err)
	}
	// Some tools fail on a hidden .netrc, where they would pass over a missing one.
	env = env.with("TMPDIR="+e.box.TempDir(), "NETRC=/dev/null").with(gitEnv...)
	env = env.with(e.caches.Env...).with(proxyEnvironment(e.proxy.Addr().String())...)

	hidden := cmp.Or(o.Hidden, &e.hidden)
	hidden.locate(ctx, p.top, o.Policy, slices.Concat(view.Hidden, view.GitOnlyRead), e.tracked.files)
	filters := outputFilters{redactor: func() *guard.Redactor { return hidden.extend(s.life, o.Redactor) }}
	if where.script != "" {
		env = e.caches.forScript(env)
		filters.blocked = &blockedAccess{view: view, policy: o.Policy, home: user.get("HOME"), settings: e.caches.Readable, notes: &s.notes}
		filters.blocked.scan(where.script)
	}
	return confinement{launcherIn(e.box, view, reviewer, e.limits), env, filters}, nil
}

// setUp learns what does not change during a session.
func (e *sharedSandbox) setUp(s *Shell, o ShellOptions) {
	e.user = toolchain.User{Env: s.environ()}
	env := environment(e.user.Env)
	e.user.Untrusted = func(path string) bool { return covers(s.options.Load().writable(env.get("HOME")), path) }
	e.network = newNetwork(s, e.user, o.Cache, s.dialer)
	e.toolchains = findToolchains(e.user, env.confined(o).toolPaths())
}

// gitEnvironment returns the variables that give git what stands for the user's global configuration.
func (e *sharedSandbox) gitEnvironment(p *project) ([]string, error) {
	excludes, err := e.caches.Setting(p.excludes())
	if err != nil {
		return nil, err
	}
	global, err := e.caches.Setting(p.config.ForCommands(excludes))
	// Without optional locks, git status does not get in the way of the user's git.
	env := []string{"GIT_CONFIG_GLOBAL=" + global, "GIT_OPTIONAL_LOCKS=0"}
	if len(p.untracked) > 0 && p.config.IsLocal("core.excludesfile") {
		env = append(env, "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=core.excludesFile", "GIT_CONFIG_VALUE_0="+excludes)
	}
	return env, err
}

func launcherIn(box *confine.Box, view confine.View, reviewer *reviewer, limits confine.Limits) process.Launcher {
	return func(l process.Launch) (process.Family, error) {
		p, err := box.Start(confine.Command{Argv: l.Argv, Dir: l.Dir, Env: l.Env, Stdin: l.Stdin, Stdout: l.Stdout, Stderr: l.Stderr, View: view, Reviewer: reviewer})
		if errors.Is(err, confine.ErrClosed) {
			// The command may have begun, so it is not for us to start it again.
			box.Close()
			return nil, fmt.Errorf("%w, and the command may have done part of its work; the next one gets a new sandbox", err)
		}
		if err != nil {
			return nil, err
		}
		return limitedProcess{p, limits, reviewer.notes}, nil
	}
}

// open leaves e with a living box.
func (e *sharedSandbox) open(ctx context.Context, limits confine.Limits, notes *noteList) error {
	if e.box != nil && e.box.Alive() && e.limits == limits {
		return nil
	}
	if e.box != nil {
		e.closeBox()
		notes.addf("The sandbox had ended and was started again. Its background commands and the files in $TMPDIR are gone.")
	}
	if _, err := Confinement(); err != nil {
		return err
	}
	box, err := confine.Open(ctx, limits)
	var l net.Listener
	if err == nil {
		if l, err = box.Listen(); err != nil {
			box.Close()
		}
	}
	if err != nil {
		return fmt.Errorf("the sandbox cannot be started: %w", err)
	}
	e.box, e.limits, e.proxy = box, limits, e.network.proxy.Serve(l)
	return nil
}

func (e *sharedSandbox) closeBox() {
	if e.box != nil {
		e.ports.close()
		e.proxy.Close()
		e.box.Close()
		e.box, e.proxy = nil, nil
	}
}

func (e *sharedSandbox) close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closeBox()
	e.caches.close()
}
