package agent

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/stream"
	"github.com/spool-runtime/spool/guard"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/family"
	"github.com/spool-runtime/spool/runners/internal/mcp"
	"github.com/spool-runtime/spool/runners/internal/prompt"
	"github.com/spool-runtime/spool/runners/tools"
	"github.com/spool-runtime/spool/sandbox"
)

// scope is what a call has of its session. It shares nothing with the state that can change.
type scope struct {
	kit      *Kit
	store    *stream.Store
	session  events.SessionID
	sources  prompt.Sources
	settings events.Settings
	window   int
	purse    guard.Purse
	lineage  events.Lineage

	policy   *guard.Policy
	redactor *guard.Redactor
	hidden   *sandbox.HiddenContent
	shell    *sandbox.Shell
	hub      *mcp.Hub

	// record and spend are committed with the call's receipt.
	record chan events.Payload
	spend  *atomic.Pointer[events.Spend]
}

func (a *Agent) scope(s *projections.State) scope {
	return scope{
		kit: a.kit, store: a.store, session: s.Session, sources: Sources(s), settings: s.Settings, window: window(s), purse: family.Purse(s), lineage: s.Family.Lineage,
		policy: a.guard.policy, redactor: a.guard.Redactor, hidden: a.hidden, shell: a.shell, hub: a.hub,
	}
}

type scopeKey struct{}

func scopeOf(ctx context.Context) scope { return *ctx.Value(scopeKey{}).(*scope) }

func (in scope) tool(name string) (tools.Tool, bool) {
	if tool, ok := in.kit.tools[name]; ok || in.hub == nil {
		return tool, ok
	}
	for _, tool := range in.hub.Tools() {
		if spec, _ := tool.Spec(); spec.Name == name {
			return tool, true
		}
	}
	return tools.Tool{}, false
}

// offer returns the tools that a session's model is told of. A runtime with no
// tools of its own is a plain conversation, and gets only those that it has a use for.
func (k *Kit) offer(s *projections.State, hasSkills bool, hub *mcp.Hub) []events.ToolSpec {
	offered := make([]events.ToolSpec, 0, len(k.specs))
	add := func(spec events.ToolSpec) {
		if s.Workspace == "" || spec.Tracking == events.TrackTree && s.Settings.Checkpoints == events.CoverFiles && s.Portable == nil {
			spec.Tracking = ""
		}
		if s.Settings.Tools.Allows(spec.Name) {
			offered = append(offered, spec)
		}
	}
	for i, spec := range k.specs {
		if spec.Name == CatalogTool && k.Indexes != nil {
			var ok bool
			if spec, ok = k.stocked(s, spec); !ok {
				continue
			}
		}
		if i < k.own && k.offersWeb(s.Settings.Web, spec.Name) && (spec.Effect != events.EffectChild || guard.Children(s.Settings) > 0) ||
			spec.Name == skillTool && hasSkills ||
			spec.Name == recallTool && k.own > 0 ||
			spec.Name == rememberTool && k.own > 0 && !k.consults(s) {
			add(spec)
		}
	}
	if hub != nil {
		for _, tool := range hub.Tools() {
			if spec, err := tool.Spec(); err == nil && !slices.ContainsFunc(k.specs, func(own events.ToolSpec) bool { return own.Name == spec.Name }) {
				add(spec)
			}
		}
	}
	return offered
}
