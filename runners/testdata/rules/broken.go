// Package rules breaks each rule of rules_test.go on purpose, which shows that the checks can fail.
package rules

import (
	"context"
	"os"
	"time"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/internal/loop"
)

type reader interface{ read() }

type disk struct{}

func (disk) read() { os.ReadFile("through an interface") }

type planner struct {
	loop.Planner
	reader reader
	look   func()
}

func newPlanner() *planner {
	return &planner{reader: disk{}, look: func() { os.Stat("through a field") }}
}

func (p *planner) Next(s *projections.State, _ time.Time) loop.Step {
	p.reader.read()
	p.look()
	if s.Updated.After(time.Now()) {
		load(nil)
	}
	if s.Running() {
		return loop.Load{Run: load}
	}
	return loop.Effect{Run: func(context.Context) []events.Payload {
		os.Remove("allowed in an effect")
		return nil
	}}
}

func load(context.Context) { os.ReadDir("allowed in a load") }

func asks(s *projections.State) bool {
	switch s.Kind {
	case events.KindSource:
		return s.Portable == nil
	case "":
		return nil != s.WorkspaceState.Portable
	}
	return s.Kind != events.KindAgent || string(s.Kind) == "workflow" || s.Kind.Converses()
}
