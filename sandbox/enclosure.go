package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/spool-runtime/spool/sandbox/internal/confine"
	"github.com/spool-runtime/spool/sandbox/internal/process"
	"github.com/spool-runtime/spool/sandbox/internal/proxy"
	"github.com/spool-runtime/spool/sandbox/internal/toolchain"
)

// Confinement names the mechanism that confines commands on this machine, or says why none can.
func Confinement() (mechanism string, err error) { return confine.Probe() }

// enclosure is what the confined commands of a Shell share. All of it is made at
// the first of them.
type enclosure struct {
	// mu is held while a command is prepared, and not while it starts or runs.
	mu      sync.Mutex
	user    toolchain.User
	network *network
	caches  caches
	denied  denied

	// The rest is made again if the box dies.
	box   *confine.Box
	proxy *proxy.Server
	ports ports
}

// confine returns how to start a command in the sandbox, and its environment.
// needs are paths that it must see even if they lie in a directory that is private.
func (s *Shell) confine(ctx context.Context, o ShellOptions, needs []string) (process.Launcher, environment, error) {
	e := &s.enclosure
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.network == nil {
		e.user = toolchain.User{Env: s.environ()}
		home := environment(e.user.Env).get("HOME")
		e.user.Untrusted = func(path string) bool { return covers(s.options.Load().writable(home), path) }
		e.network = newNetwork(s, e.user, o.Cache, s.dialer)
	}
	if err := e.open(ctx, &s.notes); err != nil {
		return nil, nil, err
	}
	if err := e.caches.prepare(e.user, o.Cache); err != nil {
		return nil, nil, fmt.Errorf("the build caches cannot be made: %w; check Spool's data directory", err)
	}
	e.ports.update(e.box, e.network, o)

	env := environment(e.user.Env).confined(o)
	view := e.view(o, append(env.paths(), needs...))
	e.denied.restrict(ctx, &view, o, &s.notes)
	if err := ctx.Err(); err != nil {
		return nil, nil, err // the view is not whole
	}
	// Some tools fail on a hidden .netrc, where they would pass over a missing one.
	env = env.with("TMPDIR="+e.box.TempDir(), "NETRC=/dev/null").with(e.caches.Env...).with(proxyEnvironment(e.proxy.Addr().String())...)
	return launcherIn(e.box, view), env, nil
}

func launcherIn(box *confine.Box, view confine.View) process.Launcher {
	return func(l process.Launch) (process.Family, error) {
		p, err := box.Start(confine.Command{Argv: l.Argv, Dir: l.Dir, Env: l.Env, Stdin: l.Stdin, Stdout: l.Stdout, Stderr: l.Stderr, View: view})
		if errors.Is(err, confine.ErrClosed) {
			// The command may have begun, so it is not for us to start it again.
			box.Close()
			return nil, fmt.Errorf("%w, and the command may have done part of its work; the next one gets a new sandbox", err)
		}
		if err != nil {
			return nil, err
		}
		return p, nil
	}
}

// open leaves e with a living box.
func (e *enclosure) open(ctx context.Context, notes *notebook) error {
	if e.box != nil && e.box.Alive() {
		return nil
	}
	if e.box != nil {
		e.closeBox()
		notes.addf("The sandbox had ended and was started again. Its background commands and the files in $TMPDIR are gone.")
	}
	if _, err := Confinement(); err != nil {
		return err
	}
	box, err := confine.Open(ctx)
	var l net.Listener
	if err == nil {
		if l, err = box.Listen(); err != nil {
			box.Close()
		}
	}
	if err != nil {
		return fmt.Errorf("the sandbox cannot be started: %w", err)
	}
	e.box, e.proxy = box, e.network.proxy.Serve(l)
	return nil
}

func (e *enclosure) closeBox() {
	if e.box != nil {
		e.ports.close()
		e.proxy.Close()
		e.box.Close()
		e.box, e.proxy = nil, nil
	}
}

func (e *enclosure) close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closeBox()
	e.caches.close()
}
