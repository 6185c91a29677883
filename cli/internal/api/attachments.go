package api

import (
	"net/http"

	"github.com/spool-runtime/spool/events"
)

// getAttachment serves bytes that a user or a tool chose, so a browser must neither guess their type nor run anything in them.
func (s *server) getAttachment(c *call) error {
	var blob events.Hash
	if err := blob.UnmarshalText([]byte(c.PathValue("blob"))); err != nil {
		return events.Invalidf("%.80q is not the name of a blob: give its 64 hexadecimal digits", c.PathValue("blob"))
	}
	part, data, err := s.Runtime.Attachment(c.Context(), c.id, blob)
	if err != nil {
		return err
	}
	header := c.w.Header()
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", "default-src 'none'; sandbox")
	header.Set("Content-Disposition", "attachment")
	c.write(http.StatusOK, string(part.MediaType), data)
	return nil
}
