package web

import (
	"net/url"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/spool-runtime/spool/events/text/excerpt"
)

// The bounds on an outline. They are ample for maxPage of Markdown.
const (
	maxOutline = 1 << 20
	maxTags    = 50_000
)

// outline is a page with only the tags and attributes that Markdown can show.
// It is made in one pass over the tokens, and spares the parser and the converter
// what they are slow on: unclosed formatting with attributes, which the parser
// clones into every later block, and cells that span thousands of columns.
type outline struct {
	html, plain strings.Builder
	title       string
	base        *url.URL
	tags        int
	cut         bool
}

func newOutline(source string, base *url.URL) *outline {
	o := &outline{base: base}
	var within atom.Atom // the element whose start was the last token
	for z := html.NewTokenizer(strings.NewReader(source)); z.Next() != html.ErrorToken; {
		if o.html.Len() >= maxOutline || o.tags >= maxTags {
			o.cut = true
			break
		}
		token, parent := z.Token(), within
		within = 0
		switch token.Type {
		case html.TextToken:
			o.text(token.Data, parent)
		case html.StartTagToken:
			within = token.DataAtom
			o.tag(token)
		case html.SelfClosingTagToken:
			z.NextIsNotRawText() // or <script/> would swallow the page
			o.tag(token)
		case html.EndTagToken:
			o.tag(token)
		}
	}
	return o
}

func (o *outline) text(text string, parent atom.Atom) {
	switch parent {
	case atom.Script, atom.Style, atom.Noscript, atom.Iframe, atom.Textarea, atom.Noembed, atom.Noframes:
	case atom.Title:
		if o.title == "" {
			o.title = oneLine(text)
		}
	default:
		text, cut := clip(text, maxOutline-o.html.Len())
		o.cut = o.cut || cut
		o.html.WriteString(html.EscapeString(text))
		o.plain.WriteString(text)
	}
}

func (o *outline) tag(token html.Token) {
	switch token.DataAtom {
	case atom.A, atom.B, atom.Strong, atom.I, atom.Em, atom.Code, atom.Img:
	case atom.P, atom.Div, atom.Br, atom.Hr, atom.Pre, atom.Blockquote, atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6,
		atom.Ul, atom.Ol, atom.Li, atom.Dl, atom.Dt, atom.Dd, atom.Table, atom.Caption, atom.Thead, atom.Tbody, atom.Tfoot, atom.Tr, atom.Th, atom.Td,
		atom.Main, atom.Nav, atom.Article, atom.Section, atom.Header, atom.Footer, atom.Aside, atom.Details, atom.Summary, atom.Figure, atom.Figcaption,
		atom.Address, atom.Form, atom.Fieldset:
		if token.Type != html.EndTagToken {
			o.plain.WriteByte('\n')
		}
	case atom.Base:
		if attrs := o.attributes(token); len(attrs) > 0 {
			if base, err := url.Parse(attrs[0].Val); err == nil {
				o.base = base
			}
		}
		return
	default:
		return
	}
	token.Attr = o.attributes(token)
	o.html.WriteString(token.String())
	o.tags++
}

func (o *outline) attributes(token html.Token) (kept []html.Attribute) {
	for _, attr := range token.Attr {
		if len(attr.Val) > maxURL {
			continue
		}
		switch token.Data + " " + attr.Key {
		case "a href", "img src", "base href":
			u, err := o.base.Parse(strings.TrimSpace(attr.Val))
			if err == nil && (u.Scheme == "https" || u.Scheme == "http" || u.Scheme == "mailto" && token.DataAtom == atom.A) {
				kept = append(kept, html.Attribute{Key: attr.Key, Val: u.String()})
			}
		case "img alt", "ol start", "pre class":
			kept = append(kept, attr)
		}
	}
	return kept
}

// maxLine bounds a title or an excerpt.
const maxLine = 500

func oneLine(text string) string {
	return excerpt.Line(text, maxLine)
}
