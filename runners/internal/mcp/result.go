package mcp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/spool-runtime/spool/events/media"
	"github.com/spool-runtime/spool/events/text/excerpt"
	"github.com/spool-runtime/spool/runners/internal/plainjson"
)

// maxResult bounds what a model is shown of one call.
const maxResult = 64 << 10

// render returns a result as text, and adds its images and PDFs to attachments.
func render(result *sdk.CallToolResult, attachments *media.Set) string {
	if result.IsError || result.NeedsInput() { // the result of a call that has failed holds only text
		attachments = nil
	}
	var parts []string
	structured := result.StructuredContent
	for _, content := range result.Content {
		if text, ok := content.(*sdk.TextContent); ok && structured != nil && repeats(text.Text, structured) {
			structured = nil
		}
		parts = append(parts, describe(content, attachments))
	}
	if structured != nil {
		parts = append(parts, string(plainjson.Of(structured)))
	}
	return strings.Join(parts, "\n")
}

// repeats reports whether text says all that the structured content does. Servers
// send both: the same JSON, or an object whose one member is the text.
func repeats(text string, structured any) bool {
	var value any
	isJSON := json.Unmarshal([]byte(text), &value) == nil
	same := func(other any) bool { return other == any(text) || isJSON && reflect.DeepEqual(value, other) }
	if wrapper, _ := structured.(object); len(wrapper) == 1 {
		for _, member := range wrapper {
			if same(member) {
				return true
			}
		}
	}
	return same(structured)
}

func describe(content sdk.Content, attachments *media.Set) string {
	switch c := content.(type) {
	case *sdk.TextContent:
		return c.Text
	case *sdk.ImageContent:
		return attach(attachments, "Image", media.Attachment{MediaType: c.MIMEType, Data: c.Data})
	case *sdk.AudioContent:
		return unseen("Audio", c.MIMEType, c.Data)
	case *sdk.ResourceLink:
		return strings.TrimSpace(fmt.Sprintf("[Resource %s: %s] %s", c.URI, cmp.Or(c.Title, c.Name), c.Description))
	case *sdk.EmbeddedResource:
		if r := c.Resource; r != nil && r.Blob != nil {
			return attach(attachments, "Resource "+r.URI, media.Attachment{MediaType: r.MIMEType, Data: r.Blob})
		} else if r != nil {
			return fmt.Sprintf("[Resource %s]\n%s", r.URI, r.Text)
		}
	}
	return "[Content of a kind that is not shown]"
}

func attach(to *media.Set, what string, file media.Attachment) string {
	if to == nil || !media.Recognizes(file.Data) {
		return unseen(what, file.MediaType, file.Data)
	}
	part, err := to.Add(file)
	if err != nil {
		return fmt.Sprintf("[%s, not shown: %v]", what, err)
	}
	return fmt.Sprintf("[%s: %s]", what, part)
}

func unseen(what, mediaType string, data []byte) string {
	return fmt.Sprintf("[%s, not shown: %.80s, %d bytes]", what, cmp.Or(mediaType, "binary"), len(data))
}

func bound(text string) string {
	if len(text) <= maxResult {
		return text
	}
	return fmt.Sprintf("%s\n[Cut: the result has %d bytes, and %d are shown. Ask for less.]", excerpt.Marked(text, maxResult), len(text), maxResult)
}
