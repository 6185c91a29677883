package markdown

import (
	"regexp"
	"strings"
	"sync"

	"github.com/yuin/goldmark/ast"
	extended "github.com/yuin/goldmark/extension/ast"

	"github.com/spool-runtime/spool/cli/internal/screen"
)

const (
	// minWidth is the room below which nesting is no longer indented.
	minWidth = 16
	// ruleWidth is short, so that a rule is still one row in a window that has become narrower.
	ruleWidth = 40
)

var number = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d+[.)]`) })

// layout turns the tree of one source into rows.
type layout struct {
	screen *screen.Screen
	source string
	bytes  []byte
}

func (l layout) blocks(parent ast.Node, width int) (rows []string) {
	// Lists are as tight as they are written: whether a whole list is loose is known only at its end.
	asWritten := parent.Kind() == ast.KindList || parent.Kind() == ast.KindListItem
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		block := l.block(n, width)
		if len(rows) > 0 && len(block) > 0 && (!asWritten || blankBefore(l.source, lineOf(l.source, n.Pos()))) {
			rows = append(rows, "")
		}
		rows = append(rows, block...)
	}
	return rows
}

func (l layout) block(n ast.Node, width int) []string {
	switch n := n.(type) {
	case *ast.Heading:
		style := screen.Bold
		if n.Level <= 2 {
			style = with(style, magenta)
		}
		return l.paint(wrap(l.inline(n, style), width))
	case *ast.ThematicBreak:
		return []string{l.screen.Styled(screen.Dim, strings.Repeat("─", min(width, ruleWidth)))}
	case *ast.FencedCodeBlock:
		return l.code(n, string(n.Language(l.bytes)), width)
	case *ast.CodeBlock:
		return l.code(n, "", width)
	case *ast.Blockquote:
		bar := l.screen.Styled(screen.Dim, "▎") + " "
		return l.nested(n, bar, bar, 2, width)
	case *ast.List:
		return l.blocks(n, width)
	case *ast.ListItem:
		marker, room := "• ", 2
		if list, ok := n.Parent().(*ast.List); ok && list.IsOrdered() {
			marker = number().FindString(l.source[max(n.Pos(), 0):]) + " "
			room = len(marker)
		}
		return l.nested(n, marker, strings.Repeat(" ", room), room, width)
	case *extended.Table:
		return l.table(n, width)
	default:
		return l.paint(wrap(l.inline(n, screen.Plain), width))
	}
}

// nested lays out the blocks in n behind a margin, which takes room columns.
func (l layout) nested(n ast.Node, first, rest string, room, width int) []string {
	if width-room < minWidth {
		return l.blocks(n, width)
	}
	rows := l.blocks(n, width-room)
	if len(rows) == 0 {
		rows = []string{""}
	}
	for i, row := range rows {
		rows[i], first = strings.TrimRight(first+row, " "), rest
	}
	return rows
}

// code has no frame, so that it can be copied from the terminal.
func (l layout) code(n ast.Node, language string, width int) (rows []string) {
	syntax := syntaxOf(language)
	for i := range n.Lines().Len() {
		line := n.Lines().At(i)
		for _, row := range l.paint(fold(syntax.colour(strings.TrimRight(string(line.Value(l.bytes)), " \t\n")), width-2)) {
			rows = append(rows, strings.TrimRight("  "+row, " "))
		}
	}
	return rows
}
