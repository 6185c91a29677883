package api

import (
	"net/http"
	"time"

	"github.com/spool-runtime/spool/cli/internal/report"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections/store"
	"github.com/spool-runtime/spool/projections/timeline"
)

type phase struct {
	Title   events.Text `json:"title"`
	Started time.Time   `json:"started,omitzero"`
	Ended   time.Time   `json:"ended,omitzero"`
}

func (s *server) getTree(c *call) error {
	if _, err := s.Runtime.Session(c.id).Origin(c.Context()); err != nil {
		return err
	}
	all, err := view(c.Context(), s, (*store.DB).Sessions)
	if err != nil {
		return err
	}
	t, err := report.Tree(c.Context(), s.Runtime.Client, c.id, all)
	if err != nil {
		return err
	}
	phases := []phase{}
	for _, group := range t.Groups() {
		if group.Title != "" {
			started, ended := group.Span()
			phases = append(phases, phase{group.Title, started, ended})
		}
	}
	return reply(c, http.StatusOK, struct {
		Workflow events.Text      `json:"workflow,omitempty"`
		Phases   []phase          `json:"phases"`
		Log      []events.Text    `json:"log"`
		Children []timeline.Child `json:"children"`
	}{t.Workflow, phases, list(t.Log), list(t.Children())})
}
