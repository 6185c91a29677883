package markdown

import (
	"strings"

	"github.com/yuin/goldmark/ast"
	extended "github.com/yuin/goldmark/extension/ast"

	"github.com/spool-runtime/spool/cli/internal/prose"
	"github.com/spool-runtime/spool/cli/internal/screen"
)

// The styles are among the terminal's own, so they suit its theme with no need to ask for it.
const (
	italic     screen.Style = "3"
	underlined screen.Style = "4"
	struck     screen.Style = "9"
	magenta    screen.Style = "35"
)

func with(style, more screen.Style) screen.Style {
	switch {
	case style == screen.Plain:
		return more
	case strings.Contains(";"+string(style)+";", ";"+string(more)+";"):
		return style
	default:
		return style + ";" + more
	}
}

func (l layout) inline(parent ast.Node, style screen.Style) cells { return l.spans(nil, parent, style) }

func (l layout) spans(out cells, parent ast.Node, style screen.Style) cells {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		switch n := n.(type) {
		case *ast.Text:
			out = out.add(style, strings.ReplaceAll(prose.Text(n, l.bytes), "\n", " "))
			if n.SoftLineBreak() || n.HardLineBreak() {
				out = out.add(style, "\n")
			}
		case *ast.CodeSpan:
			out = l.marked(out, n, with(style, screen.Cyan), "`")
		case *ast.Emphasis:
			if n.Level == 1 {
				out = l.spans(out, n, with(style, italic))
			} else {
				out = l.spans(out, n, with(style, screen.Bold))
			}
		case *extended.Strikethrough:
			out = l.marked(out, n, with(style, struck), "~~")
		case *ast.Link:
			out = l.link(out, n, style, string(n.Destination))
		case *ast.Image:
			out = l.link(out, n, style, string(n.Destination))
		default:
			out = l.spans(out, n, style)
		}
	}
	return out
}

// marked keeps the marks where there is no style to carry their meaning.
func (l layout) marked(out cells, n ast.Node, style screen.Style, mark string) cells {
	if l.screen.Redraws() {
		mark = ""
	}
	return l.spans(out.add(style, mark), n, style).add(style, mark)
}

// link shows where it leads, so that its text cannot mislead.
func (l layout) link(out cells, n ast.Node, style screen.Style, destination string) cells {
	start := len(out)
	out = l.spans(out, n, with(style, underlined))
	if destination == "" || out[start:].text() == destination {
		return out
	}
	return out.add(screen.Plain, " ").add(screen.Dim, "("+destination+")")
}
