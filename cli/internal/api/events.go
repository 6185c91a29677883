package api

import (
	"fmt"
	"math"
	"net/http"
)

const (
	maxPageEvents = 50_000
	maxPageSize   = 32 << 20
)

func (s *server) listEvents(c *call) error {
	last, limit, clipper := uint64(c.number("after", 0, math.MaxInt, 0)), c.number("limit", 1, maxPageEvents, 1000), c.clipper()
	if c.fault != nil {
		return c.fault
	}
	session := s.Runtime.Session(c.id)
	if _, err := session.Origin(c.Context()); err != nil {
		return err
	}
	page, n, more := []byte(`{"events":[`), 0, false
	for e, err := range session.Events(c.Context()) {
		if err != nil && n == 0 {
			return err
		}
		if err == nil && e.Seq <= last {
			continue
		}
		// What comes before a damaged commit is given out, and the next page has the error.
		if more = err != nil || n == limit || len(page) >= maxPageSize; more {
			break
		}
		data, err := e.MarshalJSON()
		if err != nil {
			return err
		}
		if n > 0 {
			page = append(page, ',')
		}
		page, n, last = append(page, clipper.clip(data)...), n+1, e.Seq
	}
	c.write(http.StatusOK, "application/json", fmt.Appendf(page, "],\"last\":%d,\"more\":%t}\n", last, more))
	return nil
}
