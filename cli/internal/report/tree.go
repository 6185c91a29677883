package report

import (
	"context"
	"slices"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/projections/timeline"
	"github.com/spool-runtime/spool/runners/client"
)

// Tree returns what a session has started, and all below that. The namespace's sessions say whose logs need not be read.
func Tree(ctx context.Context, c *client.Client, id events.SessionID, sessions []projections.Summary) (*timeline.Tree, error) {
	parents := map[events.SessionID]bool{}
	for _, each := range sessions {
		parents[each.Parent] = true
	}
	// The summary says where a damaged log ends, and a child's damage must not hide its parent.
	read := func(id events.SessionID, take func(events.Event)) {
		for e, err := range c.Session(id).Events(ctx) {
			if err == nil {
				take(e)
			}
		}
	}
	t := &timeline.Tree{}
	read(id, func(e events.Event) { t.Apply(e) })
	for queue := slices.Clone(t.Members); len(queue) > 0; queue = queue[1:] {
		if m := queue[0]; m.Session != "" && (m.Live() || parents[m.Session]) {
			read(m.Session, m.Observe)
			if m.Below != nil {
				queue = append(queue, m.Below.Members...)
			}
		}
	}
	return t, ctx.Err()
}
