package tree

import (
	"context"
	"slices"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/client"
)

// Read returns what a session has started, and all below that. The namespace's sessions say whose logs need not be read.
func Read(ctx context.Context, c *client.Client, id events.SessionID, sessions []projections.Summary) (*Tree, error) {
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
	t := &Tree{}
	read(id, func(e events.Event) { t.Apply(e) })
	for queue := slices.Clone(t.Members); len(queue) > 0; queue = queue[1:] {
		if m := queue[0]; m.Session != "" && (m.Live() || parents[m.Session]) {
			if read(m.Session, m.Observe); m.Below != nil {
				queue = append(queue, m.Below.Members...)
			}
		}
	}
	return t, ctx.Err()
}

// Child is a member as JSON shows it.
type Child struct {
	Session events.SessionID `json:"session,omitempty"`
	Kind    events.Kind      `json:"kind"`
	Label   events.Text      `json:"label"`
	Phase   events.Text      `json:"phase,omitempty"`
	Status  events.Status    `json:"status"`
	Reused  bool             `json:"reused,omitempty"`
	Seq     uint64           `json:"seq"`
	Called  time.Time        `json:"called"`
	Started time.Time        `json:"started,omitzero"`
	Ended   time.Time        `json:"ended,omitzero"`
	Usage   events.Usage     `json:"usage"`
	// CostUSD is nil when a price is not known.
	CostUSD  *float64        `json:"cost_usd"`
	Error    *events.Failure `json:"error,omitempty"`
	Children []Child         `json:"children,omitempty"`
}

// Children returns the members of a tree, which may be nil, as JSON shows them.
func (t *Tree) Children() (all []Child) {
	if t == nil {
		return nil
	}
	for _, m := range t.Members {
		spend := m.Spend()
		child := Child{m.Session, m.Kind, m.Name, m.Phase, m.Status, m.Reused, m.Seq, m.Called, m.Started, m.Ended, spend.Usage, nil, m.Error, m.Below.Children()}
		if !spend.Unpriced {
			child.CostUSD = &spend.Cost
		}
		all = append(all, child)
	}
	return all
}
