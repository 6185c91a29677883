package web

import (
	"context"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// A page beyond these is given as plain text.
const (
	maxDepth       = 128
	maxWeight      = 8 << 20
	convertTimeout = 10 * time.Second
)

var blankLines = regexp.MustCompile(`\n\s*\n`)

// markdown converts the HTML that was found at address.
func markdown(ctx context.Context, source string, address *url.URL) page {
	o := newOutline(source, address)
	text, ok := convert(ctx, o.html.String())
	if !ok {
		text = strings.TrimSpace(blankLines.ReplaceAllString(o.plain.String(), "\n\n"))
	}
	if o.title != "" && text != "" {
		text = "Title: " + o.title + "\n\n" + text
	}
	return page{text, o.cut}
}

func convert(ctx context.Context, source string) (text string, ok bool) {
	ctx, cancel := context.WithTimeout(ctx, convertTimeout)
	defer cancel()
	doc, err := html.Parse(strings.NewReader(source))
	if err != nil || weigh(doc, 0, 1) > maxWeight {
		return "", false
	}
	dropMenus(doc)
	conv := converter.NewConverter(converter.WithPlugins(
		base.NewBasePlugin(),
		commonmark.NewCommonmarkPlugin(commonmark.WithListEndComment(false),
			commonmark.WithLinkEmptyHrefBehavior(commonmark.LinkBehaviorSkip), commonmark.WithLinkEmptyContentBehavior(commonmark.LinkBehaviorSkip)),
		table.NewTablePlugin(table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal), table.WithNewlineBehavior(table.NewlineBehaviorPreserve)),
	))
	// The converter never looks at its context, so these cut its two long loops short.
	conv.Register.Renderer(func(converter.Context, converter.Writer, *html.Node) converter.RenderStatus {
		if ctx.Err() != nil {
			return converter.RenderSuccess
		}
		return converter.RenderTryNext
	}, converter.PriorityEarly)
	conv.Register.UnEscaper(func([]byte, int) int {
		if ctx.Err() != nil {
			return 1
		}
		return -1
	}, converter.PriorityEarly)
	out, err := conv.ConvertNode(doc)
	return string(out), err == nil && ctx.Err() == nil
}

// weigh estimates the bytes that converting n writes. Each list item, quotation
// and cell writes its content once more, and a table's short rows are filled up.
func weigh(n *html.Node, depth, copies int) int {
	if depth > maxDepth {
		return maxWeight + 1
	}
	size := len(n.Data) + 8 + copies*strings.Count(n.Data, "\n")
	for _, attr := range n.Attr {
		size += len(attr.Val)
	}
	switch n.DataAtom {
	case atom.Li, atom.Blockquote, atom.Td, atom.Th:
		copies++
	case atom.Table:
		size += 8 * cells(n)
	}
	weight := size * copies
	for child := n.FirstChild; child != nil && weight <= maxWeight; child = child.NextSibling {
		weight += weigh(child, depth+1, copies)
	}
	return weight
}

func cells(table *html.Node) int {
	var rows, columns int
	for n := range table.Descendants() {
		if n.DataAtom == atom.Tr {
			rows, columns = rows+1, max(columns, len(slices.Collect(n.ChildNodes())))
		}
	}
	return rows * columns
}

// dropMenus removes the navigation outside a page's main content, if the page marks that.
// The menus of a large site could fill the result before the content starts.
func dropMenus(doc *html.Node) {
	var menus []*html.Node
	var hasMain bool
	var find func(*html.Node)
	find = func(n *html.Node) {
		switch n.DataAtom {
		case atom.Main:
			hasMain = true
		case atom.Nav:
			menus = append(menus, n)
		default:
			for child := range n.ChildNodes() {
				find(child)
			}
		}
	}
	find(doc)
	if hasMain {
		for _, menu := range menus {
			menu.Parent.RemoveChild(menu)
		}
	}
}
