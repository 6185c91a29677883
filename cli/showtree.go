package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/cli/internal/tree"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners"
)

// treeOf reads what a session has started, and all below that.
func (a *app) treeOf(ctx context.Context, rt *runners.Runtime, s projections.Summary, messages []projections.Message) (*tree.Tree, error) {
	delegates := func(m projections.Message) bool {
		return slices.ContainsFunc(m.Blocks, func(b events.Block) bool { return b.Tool == "agent" || b.Tool == "workflow" })
	}
	t := &tree.Tree{}
	if s.Kind != events.KindWorkflow && !slices.ContainsFunc(messages, delegates) {
		return t, nil
	}
	all, err := a.sessions(ctx, rt)
	if err != nil {
		return nil, err
	}
	parents := map[events.SessionID]bool{}
	for _, each := range all {
		parents[each.Parent] = true
	}
	// The summary says where a damaged log ends, and a child's damage must not hide its parent.
	read := func(id events.SessionID, take func(events.Event)) {
		for e, err := range rt.Session(id).Events(ctx) {
			if err == nil {
				take(e)
			}
		}
	}
	read(s.Session, func(e events.Event) { t.Apply(e) })
	for queue := slices.Clone(t.Members); len(queue) > 0; queue = queue[1:] {
		if m := queue[0]; m.Session != "" && (m.Live() || parents[m.Session]) {
			if read(m.Session, m.Observe); m.Below != nil {
				queue = append(queue, m.Below.Members...)
			}
		}
	}
	return t, ctx.Err()
}

// listedChild is a member of a tree as JSON shows it.
type listedChild struct {
	Session  events.SessionID `json:"session,omitempty"`
	Kind     events.Kind      `json:"kind"`
	Label    events.Text      `json:"label"`
	Phase    events.Text      `json:"phase,omitempty"`
	Status   events.Status    `json:"status"`
	Reused   bool             `json:"reused,omitempty"`
	Usage    events.Usage     `json:"usage"`
	Error    *events.Failure  `json:"error,omitempty"`
	Children []listedChild    `json:"children,omitempty"`
}

func childrenOf(t *tree.Tree) (all []listedChild) {
	if t == nil {
		return nil
	}
	for _, m := range t.Members {
		all = append(all, listedChild{m.Session, m.Kind, m.Name, m.Phase, m.Status, m.Reused, m.Spend().Usage, m.Error, childrenOf(m.Below)})
	}
	return all
}

func (a *app) printTree(s projections.Summary, t *tree.Tree) {
	if len(t.Members)+len(t.Phases) > 0 {
		a.out.Line(screen.Plain, "")
		a.out.Tree(t)
	}
	if s.Kind != events.KindWorkflow {
		return
	}
	var log strings.Builder
	for _, line := range t.Log {
		log.WriteString(string(line) + "\n")
	}
	a.out.Section("log", events.Text(log.String()))
	a.out.Section("result", s.Result)
}
