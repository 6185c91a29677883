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
	last, limit := uint64(c.number("after", 0, math.MaxInt, 0)), c.number("limit", 1, maxPageEvents, 1000)
	encoder := c.eventEncoder(last)
	if c.fault != nil {
		return c.fault
	}
	session := s.Runtime.Session(c.id)
	if _, err := session.Origin(c.Context()); err != nil {
		return err
	}
	var page [][]byte
	size, more := 0, false
	for e, err := range session.EventsAfter(c.Context(), encoder.readAfter) {
		if err != nil && len(page) == 0 {
			return err
		}
		// What comes before a damaged commit is given out, and the next page has the error.
		more = err != nil || len(page) == limit || size >= maxPageSize
		if more {
			break
		}
		data, err := encoder.encode(e)
		if err != nil {
			return err
		}
		if data != nil {
			page, size, last = append(page, data), size+len(data), e.Seq
		}
	}
	body := append(make([]byte, 0, size+len(page)+64), `{"events":[`...)
	for i, data := range page {
		if i > 0 {
			body = append(body, ',')
		}
		body = append(body, data...)
	}
	c.write(http.StatusOK, "application/json", fmt.Appendf(body, "],\"last\":%d,\"more\":%t}\n", last, more))
	return nil
}
