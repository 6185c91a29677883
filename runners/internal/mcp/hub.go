package mcp

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/runners/tools"
)

// Hub is the servers of one session. It is safe for concurrent use, and each server takes one call at a time.
type Hub struct {
	peers    []*peer
	tools    []tools.Tool
	warnings []events.Text
	end      context.CancelCauseFunc
}

// Connect starts the servers, all at once, and lists their tools. What cannot be
// used becomes a warning; of two servers with one name, the first is used. The
// hub outlives ctx, and the caller must close it.
func Connect(ctx context.Context, servers []Server, launch Launch) *Hub {
	life, end := context.WithCancelCause(context.Background())
	h := &Hub{end: end}
	for _, s := range servers {
		s.Name = serverName(s.Name)
		if slices.ContainsFunc(h.peers, func(p *peer) bool { return p.Name == s.Name }) {
			h.warn(s.Name, "it is listed twice, and only the first is used: rename one")
			continue
		}
		h.peers = append(h.peers, &peer{
			Server: s, launch: launch, redactor: guard.NewRedactor(s.Secrets()), life: life, turn: make(chan struct{}, 1),
		})
	}

	offered, problems := make([]map[string]tools.Tool, len(h.peers)), make([][]string, len(h.peers))
	var starts sync.WaitGroup
	for i, p := range h.peers {
		starts.Go(func() { offered[i], problems[i] = p.open(ctx) })
	}
	starts.Wait()

	all := map[string]tools.Tool{}
	for i, p := range h.peers {
		maps.Copy(all, offered[i])
		for _, problem := range slices.Concat(p.remarks, problems[i]) {
			h.warn(p.Name, problem)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		h.tools = append(h.tools, all[name])
	}
	return h
}

func (h *Hub) warn(server, problem string) {
	h.warnings = append(h.warnings, events.Text(fmt.Sprintf("MCP server %s: %s", server, problem)))
}

// Tools returns the tools that the servers had when they first started, sorted by name.
func (h *Hub) Tools() []tools.Tool { return slices.Clone(h.tools) }

// Warnings says which servers, tools and keys could not be used.
func (h *Hub) Warnings() []events.Text { return slices.Clone(h.warnings) }

// Close cuts off the calls under way, and returns when the servers have ended. It may be called again.
func (h *Hub) Close() {
	h.end(errClosed)
	var stops sync.WaitGroup
	for _, p := range h.peers {
		stops.Go(func() {
			p.turn <- struct{}{}
			defer func() { <-p.turn }()
			p.stop()
		})
	}
	stops.Wait()
}
