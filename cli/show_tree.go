package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/cli/internal/report"
	"github.com/spool-runtime/spool/cli/internal/screen"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/timeline"
	"github.com/spool-runtime/spool/runners"
)

// treeOf reads what a session has started, and all below that.
func (a *app) treeOf(ctx context.Context, rt *runners.Runtime, s projections.Summary, messages []projections.Message) (*timeline.Tree, error) {
	delegates := func(m projections.Message) bool {
		return slices.ContainsFunc(m.Blocks, func(b events.Block) bool { return b.Tool == "agent" || b.Tool == "workflow" })
	}
	t := &timeline.Tree{}
	if !s.Kind.RunsScript() && !slices.ContainsFunc(messages, delegates) {
		return t, nil
	}
	all, err := a.sessions(ctx, rt)
	if err != nil {
		return nil, err
	}
	return report.Tree(ctx, rt.Client, s.Session, all)
}

func (a *app) printTree(s projections.Summary, t *timeline.Tree) {
	if len(t.Members)+len(t.Phases) > 0 {
		a.out.Line(screen.Plain, "")
		a.out.Tree(t)
	}
	if !s.Kind.RunsScript() {
		return
	}
	var log strings.Builder
	for _, line := range t.Log {
		log.WriteString(string(line) + "\n")
	}
	a.out.Section("log", events.Text(log.String()))
	a.out.Section("result", s.Result)
}
