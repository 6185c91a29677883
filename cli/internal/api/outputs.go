package api

import (
	"math"
	"net/http"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners"
)

func (s *server) listOutputs(c *call) error {
	// JSON replaces bytes that are not UTF-8, so the size cannot be told from the content.
	type output struct {
		runners.Output
		Bytes int `json:"bytes"`
	}
	all, err := s.Runtime.Outputs(c.Context(), c.id)
	if err != nil {
		return err
	}
	outputs := []output{}
	for _, each := range all {
		outputs = append(outputs, output{each, len(each.Content)})
	}
	return reply(c, http.StatusOK, struct {
		Outputs []output `json:"outputs"`
	}{outputs})
}

func (s *server) getOutputContent(c *call) error {
	name, version := c.query.Get("name"), c.number("version", 1, math.MaxInt, 0)
	if c.fault != nil {
		return c.fault
	}
	all, err := s.Runtime.Outputs(c.Context(), c.id)
	if err != nil {
		return err
	}
	for _, each := range all {
		wanted := each.Version == version || version == 0 && each.Current
		if string(each.Name) == name && wanted {
			c.write(http.StatusOK, "application/octet-stream", []byte(each.Content))
			return nil
		}
	}
	return events.Invalidf("session %s has no output %.80q, or not that version of it: /v1/sessions/%[1]s/outputs lists them", c.id, name)
}
