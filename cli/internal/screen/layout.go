package screen

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/spool-runtime/spool/events/text/excerpt"
)

// bytesPerColumn bounds the length of a line whose characters take no room, such as combining marks.
const bytesPerColumn = 8

func columns(text string) int { return ansi.StringWidth(text) }

// Clip returns text as one safe line of at most limit columns.
func Clip(text string, limit int) string {
	limit = max(limit, 8)
	return excerpt.Columns(Safe(excerpt.Line(text, bytesPerColumn*limit)), limit)
}

// Table writes rows in columns under a heading. The last column is cut to fit.
func (s *Screen) Table(heading []string, rows [][]string) {
	last := len(heading) - 1
	rows = append([][]string{heading}, rows...)
	widths := make([]int, last)
	for _, row := range rows {
		for i := range widths {
			row[i] = Clip(row[i], defaultWidth)
			widths[i] = max(widths[i], columns(row[i]))
		}
	}
	style := Dim
	for _, row := range rows {
		var line string
		for i, widest := range widths {
			line += row[i] + strings.Repeat(" ", widest-columns(row[i])+2)
		}
		s.Line(style, "%s", strings.TrimRight(line+Clip(row[last], s.Width-columns(line)), " "))
		style = Plain
	}
}
