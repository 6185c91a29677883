package agent

import (
	"context"
	"sync"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/internal/mcp"
	"github.com/spool-runtime/spool/runners/internal/portable"
	"github.com/spool-runtime/spool/sandbox"
	"github.com/spool-runtime/spool/sandbox/tree"
)

// linger is how long a site outlives a claim, for a session that is expected back.
const linger = 30 * time.Minute

// site is the processes that a session has on this runner: its commands, its
// MCP servers and its copy of a portable workspace. Nothing in the log depends on them, so they can be lost at any time.
type site struct {
	// key is the session's id, or names the threads that share the site.
	key string
	// users and expiry belong to [sites].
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

	// openFiles is for the checkpoints of the shell's background commands.
	openFiles tree.OpenFiles

	// preparing is held while the servers are started or the copy is written, which threads do only once between them.
	preparing chan struct{}
	// copy is the portable workspace as this runner has it, if it has.
	copy *portable.Copy
}

// prepare waits for its turn, unless ctx ends first: another thread's setup can take minutes.
func (s *site) prepare(ctx context.Context) bool {
	select {
	case s.preparing <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s *site) prepared() { <-s.preparing }

// configure returns the session's shell, with the options in force from now on.
func (s *site) configure(opts sandbox.ShellOptions) *sandbox.Shell {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shell == nil {
		s.shell = sandbox.NewShell(opts)
	} else {
		s.shell.Configure(opts)
	}
	return s.shell
}

// connected returns the hub of the given servers, or nil.
func (s *site) connected(servers events.Hash) *mcp.Hub {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.servers != servers {
		return nil
	}
	return s.hub
}

func (s *site) replace(servers events.Hash, hub *mcp.Hub) {
	s.mu.Lock()
	old := s.hub
	s.servers, s.hub = servers, hub
	s.mu.Unlock()
	if old != nil {
		old.Close()
	}
}

func (s *site) close() {
	s.replace(events.Hash{}, nil)
	if s.shell != nil {
		s.shell.Close()
	}
	s.copy.Remove()
}

// sites carries a session's site from one claim to the next.
type sites struct {
	mu  sync.Mutex
	all map[string]*site
}

func (ss *sites) enter(key string) *site {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s := ss.all[key]
	if s == nil {
		s = &site{key: key, openFiles: tree.OpenFiles{}, preparing: make(chan struct{}, 1)}
		ss.all[key] = s
	}
	if s.users++; s.expiry != nil {
		s.expiry.Stop()
	}
	return s
}

// leave ends the site once nobody uses it: at once, or with keep after [linger].
func (ss *sites) leave(s *site, keep bool) {
	ss.mu.Lock()
	if s.users--; keep && s.users == 0 {
		s.expiry = time.AfterFunc(linger, func() { ss.drop(s) })
	}
	ss.mu.Unlock()
	if !keep {
		ss.drop(s)
	}
}

func (ss *sites) drop(s *site) {
	ss.mu.Lock()
	unused := s.users == 0 && ss.all[s.key] == s
	if unused {
		delete(ss.all, s.key)
	}
	ss.mu.Unlock()
	if unused {
		s.close()
	}
}

func (ss *sites) close() {
	ss.mu.Lock()
	all := ss.all
	ss.all = map[string]*site{}
	ss.mu.Unlock()
	for _, s := range all {
		if s.expiry != nil {
			s.expiry.Stop()
		}
		s.close()
	}
}
