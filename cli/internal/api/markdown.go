package api

import (
	"net/http"

	"github.com/spool-runtime/spool/cli/internal/prose"
)

// markdownRoute is a POST only because a text does not fit in a URL. It changes nothing, so any token may use it.
const markdownRoute = "POST /v1/markdown"

func (*server) parseMarkdown(c *call) error {
	body, err := read[struct {
		Text string `json:"text"`
	}](c)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, struct {
		Elements []prose.Element `json:"elements"`
	}{append([]prose.Element{}, prose.Elements(body.Text)...)})
}
