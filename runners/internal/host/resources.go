package host

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/internal/mcp"
	"github.com/spool-runtime/spool/runners/internal/portable"
	"github.com/spool-runtime/spool/sandbox"
	"github.com/spool-runtime/spool/sandbox/tree"
)

// linger is how long resources outlive a claim, for a session that is expected back.
const linger = 30 * time.Minute

// Resources are the processes that a session has on this runner: its commands, its
// MCP servers and its copy of a portable workspace. Nothing in the log depends on them, so they can be lost at any time.
type Resources struct {
	// key is the session's id, or names the threads that share them.
	key string
	// users and expiry belong to [resourceCache].
	users  int
	expiry *time.Timer

	hidden sandbox.HiddenContent

	// mu is for the moment in which one claim ends while the next begins.
	mu    sync.Mutex
	shell *sandbox.Shell
	hub   *mcp.Hub
	// servers identifies what hub is connected to.
	servers events.Hash
	// base is the manifest of the portable workspace that threads share.
	base events.Hash

	// OpenFiles is for the checkpoints of the shell's background commands.
	OpenFiles tree.OpenFiles

	// preparing is held while the servers are started or the copy is written, which threads do only once between them.
	preparing chan struct{}
	// Copy is the portable workspace as this runner has it, if it has.
	Copy *portable.Copy
}

// BeginPreparing waits for its turn, unless ctx ends first: another thread's setup can take minutes.
func (r *Resources) BeginPreparing(ctx context.Context) bool {
	select {
	case r.preparing <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// EndPreparing ends the turn.
func (r *Resources) EndPreparing() { <-r.preparing }

// configure returns the session's shell, with the options in force from now on.
func (r *Resources) configure(opts sandbox.ShellOptions) *sandbox.Shell {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.shell == nil {
		r.shell = sandbox.NewShell(opts)
	} else {
		r.shell.Configure(opts)
	}
	return r.shell
}

// connected returns the hub of the given servers, or nil.
func (r *Resources) connected(servers events.Hash) *mcp.Hub {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.servers != servers {
		return nil
	}
	return r.hub
}

func (r *Resources) replace(servers events.Hash, hub *mcp.Hub) {
	r.mu.Lock()
	old := r.hub
	r.servers, r.hub = servers, hub
	r.mu.Unlock()
	if old != nil {
		old.Close()
	}
}

func (r *Resources) close() {
	r.replace(events.Hash{}, nil)
	if r.shell != nil {
		r.shell.Close()
	}
	r.Copy.Remove()
}

// resourceCache carries a session's resources from one claim to the next.
type resourceCache struct {
	mu  sync.Mutex
	all map[string]*Resources
}

func (c *resourceCache) enter(key string) *Resources {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.all[key]
	if r == nil {
		r = &Resources{key: key, OpenFiles: tree.OpenFiles{}, preparing: make(chan struct{}, 1)}
		c.all[key] = r
	}
	r.users++
	if r.expiry != nil {
		r.expiry.Stop()
	}
	return r
}

// leave ends the resources once nobody uses them: at once, or with keep after [linger].
func (c *resourceCache) leave(r *Resources, keep bool) {
	c.mu.Lock()
	r.users--
	if keep && r.users == 0 {
		r.expiry = time.AfterFunc(linger, func() { c.drop(r) })
	}
	c.mu.Unlock()
	if !keep {
		c.drop(r)
	}
}

func (c *resourceCache) drop(r *Resources) {
	c.mu.Lock()
	unused := r.users == 0 && c.all[r.key] == r
	if unused {
		delete(c.all, r.key)
	}
	c.mu.Unlock()
	if unused {
		r.close()
	}
}

func (c *resourceCache) close() {
	c.mu.Lock()
	all := c.all
	c.all = map[string]*Resources{}
	c.mu.Unlock()
	for _, r := range all {
		if r.expiry != nil {
			r.expiry.Stop()
		}
		r.close()
	}
}

// AgreeOnBase reports whether a base is that of the threads that share the resources. The first to ask decides.
func (r *Resources) AgreeOnBase(base events.Hash) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.base = cmp.Or(r.base, base)
	return r.base == base
}

// KeepCopy leaves a copy for the session's next claim on this runner.
func (r *Resources) KeepCopy(kept *portable.Copy) {
	r.preparing <- struct{}{}
	defer r.EndPreparing()
	r.Copy.Remove()
	r.Copy = kept
}
