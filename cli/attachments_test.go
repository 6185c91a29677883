package cli_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/model/scripted"
)

// serveAttachments has a server run the session s, whose prompt has attachments and whose model reads an image. It returns that image.
func (m *machine) serveAttachments() (*site, string) {
	var picture bytes.Buffer
	m.check(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 30, 20))))
	m.save("shot.png", picture.String())
	m.serve(scripted.Script(func(req scripted.Request) scripted.Reply {
		if req.Turn == 1 {
			return calls(tool("read_file", `{"path": "shot.png"}`))
		}
		return scripted.Reply{Text: fmt.Sprintf("%d files", len(req.Files))}
	}))
	s := m.startServe("--run")
	s.gives(http.StatusAccepted, "POST /v1/sessions", fmt.Sprintf(`{"session": "s", "prompt": "Look.", "attachments": [%s, %s, %s]}`,
		attachment("", "image/png", picture.String()), attachment("paper.html", "application/pdf", "%PDF-1.4 <script>alert(2)</script> %%EOF"),
		attachment("drawing.svg", "image/svg+xml", "<svg onload=alert(1)/>")))
	m.wantEqual("the answer", dig(s.rests("s", "completed"), "result"), "3 files")
	return s, picture.String()
}

func attachment(name, mediaType, content string) string {
	return fmt.Sprintf(`{"name": %q, "media_type": %q, "data": %q}`, name, mediaType, base64.StdEncoding.EncodeToString([]byte(content)))
}

func TestAttachmentsOverHTTP(t *testing.T) {
	m := newMachine(t).released()
	s, picture := m.serveAttachments()
	message := func(content string) string {
		return fmt.Sprintf(`{"text": "Again.", "attachments": [%s]}`, attachment("", "image/png", content))
	}
	s.refuses(http.StatusBadRequest, "invalid_input", "POST /v1/sessions/s/messages", message("<html>"))
	s.gives(http.StatusAccepted, "POST /v1/sessions/s/messages", message(picture))
	m.wantEqual("the second answer", dig(s.rests("s", "completed"), "result"), "4 files")

	blob := events.Sum([]byte(picture)).String()
	m.wantEqual("the part in a request", dig(s.get("/sessions/s/requests/1"), "messages", 0, "parts", 0, "blob"), blob)
	m.wantEqual("its bytes", s.get("/sessions/s/attachments/"+blob), picture)
	_, response := s.request("GET /v1/sessions/s/attachments/"+blob, "")
	defer response.Body.Close()
	for name, want := range map[string]string{"Content-Type": "image/png", "X-Content-Type-Options": "nosniff", "Content-Security-Policy": "default-src 'none'; sandbox"} {
		m.wantEqual(name, response.Header.Get(name), want)
	}
	s.refuses(http.StatusBadRequest, "invalid_input", "GET /v1/sessions/s/attachments/"+events.Sum(nil).String(), "")
	s.refuses(http.StatusBadRequest, "invalid_input", "GET /v1/sessions/s/attachments/short", "")
}

func TestTheConsoleShowsAttachments(t *testing.T) {
	needsNode(t, "chromium")
	m := newMachine(t).released()
	s, _ := m.serveAttachments()
	m.node("console_attachments.mjs", s.url, testToken)
}
