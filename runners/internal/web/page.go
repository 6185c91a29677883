package web

import (
	"context"
	"fmt"
	"mime"
	"net/http"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"

	"github.com/spool-runtime/spool/events/text"
)

// maxPage bounds the text that is kept of a page.
const maxPage = 256 << 10

// page is the text of a response, in UTF-8.
type page struct {
	text string
	cut  bool // the response had more
}

func (p page) within(limit int) page {
	text, cut := clip(p.text, limit)
	return page{text, cut || p.cut}
}

func (p page) String() string {
	if p.cut {
		return fmt.Sprintf("%s\n\n[Cut after %d bytes: there is more.]", p.text, len(p.text))
	}
	return p.text
}

var textual = regexp.MustCompile(`^text/|[/+-](json|ndjson|xml|yaml|toml|javascript|sh|sql|markdown)$`)

// readPage turns HTML into Markdown, leaves other text as it is, and refuses the rest.
func readPage(ctx context.Context, resp *http.Response) (page, error) {
	declared := resp.Header.Get("Content-Type")
	media, _, _ := mime.ParseMediaType(declared) // "" if it makes no sense
	unknown := media == "" || strings.HasSuffix(media, "/octet-stream")
	if !unknown && !textual.MatchString(media) {
		return page{}, errBinary(media)
	}
	body, err := readBody(resp)
	if err != nil {
		return page{}, err
	}
	if unknown {
		media, _, _ = strings.Cut(http.DetectContentType(body), ";")
		if !textual.MatchString(media) {
			return page{}, errBinary(media)
		}
	}
	isHTML := media == "text/html" || media == "application/xhtml+xml"
	text, err := decode(body, declared, isHTML)
	switch {
	case err != nil:
		return page{}, err
	case isHTML:
		return markdown(ctx, text, resp.Request.URL).within(maxPage), nil
	case strings.ContainsRune(text, 0):
		return page{}, errBinary("served as " + media)
	}
	return page{text: text}.within(maxPage), nil
}

func errBinary(what string) error {
	return fmt.Errorf("it is binary (%.80s), and only HTML and other text can be read", what)
}

// decode goes by the byte order mark, the header, a <meta> element and the bytes, in that order.
func decode(body []byte, contentType string, isHTML bool) (string, error) {
	encoding, name, certain := charset.DetermineEncoding(body, contentType)
	// Windows-1252 is the guess for all that starts with 1 KiB of ASCII.
	guessed := !certain && (!isHTML || name == "windows-1252")
	if !guessed || !utf8.Valid(body) {
		var err error
		if body, err = encoding.NewDecoder().Bytes(body); err != nil {
			return "", fmt.Errorf("it is not valid %s: %w", name, err)
		}
	}
	return strings.ToValidUTF8(string(text.Decode(body)), "\ufffd"), nil
}
