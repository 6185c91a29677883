package markdown

import (
	"slices"
	"strings"

	extended "github.com/yuin/goldmark/extension/ast"

	"github.com/spool-runtime/spool/cli/internal/screen"
)

const (
	gutter = 2
	// minColumn is the least that a column is squeezed to. A table that still does not fit is shown record by record.
	minColumn = 8
)

func (l layout) table(table *extended.Table, width int) []string {
	var records [][]cells
	widths, style := make([]int, len(table.Alignments)), screen.Bold
	for row := table.FirstChild(); row != nil; row, style = row.NextSibling(), screen.Plain {
		record := make([]cells, len(widths))
		for i, n := 0, row.FirstChild(); n != nil && i < len(widths); i, n = i+1, n.NextSibling() {
			record[i] = l.inline(n, style)
			widths[i] = max(widths[i], min(record[i].width(), width), 1)
		}
		records = append(records, record)
	}
	over := gutter*(len(widths)-1) - width
	for _, w := range widths {
		over += w
	}
	for ; over > 0; over-- {
		widest := slices.Max(widths)
		if widest <= minColumn {
			return l.paint(listed(records, width))
		}
		widths[slices.Index(widths, widest)]--
	}
	rule := make([]cells, len(widths))
	for i, w := range widths {
		rule[i] = cells{}.add(screen.Dim, strings.Repeat("─", w))
	}
	var rows []cells
	for _, record := range slices.Insert(records, 1, rule) {
		rows = append(rows, columns(record, widths, table.Alignments)...)
	}
	return l.paint(rows)
}

// columns returns the rows of one record.
func columns(record []cells, widths []int, alignments []extended.Alignment) (rows []cells) {
	start := 0
	for i, field := range record {
		for y, line := range wrap(field, widths[i]) {
			if y == len(rows) {
				rows = append(rows, nil)
			}
			lead := start - rows[y].width()
			switch spare := widths[i] - line.width(); alignments[i] {
			case extended.AlignRight:
				lead += spare
			case extended.AlignCenter:
				lead += spare / 2
			}
			rows[y] = append(rows[y].add(screen.Plain, strings.Repeat(" ", max(lead, 0))), line...)
		}
		start += widths[i] + gutter
	}
	return rows
}

// listed gives each field a row, behind its heading.
func listed(records [][]cells, width int) (rows []cells) {
	headings := records[0]
	if len(records) == 1 {
		records = append(records, make([]cells, len(headings)))
	}
	for n, record := range records[1:] {
		if n > 0 {
			rows = append(rows, nil)
		}
		for i, field := range record {
			rows = append(rows, wrap(append(slices.Clone(headings[i]).add(screen.Plain, ": "), field...), width)...)
		}
	}
	return rows
}
