//go:build linux

package main

import (
	"fmt"
	"slices"
	"strings"
)

const chartStyle = `<style>
text { font: 12px system-ui, sans-serif; fill: #1b1c22 } .note { fill: #646876; font-size: 11px } .heading { font-weight: 600 }
.page { fill: #fff } .peer { fill: #b4b8c5 } .ours { fill: #4a51d6 }
@media (prefers-color-scheme: dark) { text { fill: #e6e7ec } .note { fill: #989dad } .page { fill: #121318 } .peer { fill: #555a6a } .ours { fill: #949bff } }
</style>`

// chart draws the medians as bars from zero, with a panel for each line.
func chart(results []result) string {
	const names, panel, longest, top, row = 160, 180, 120, 52, 24
	width, height := names+panel*len(headings), top+row*len(results)+8
	var out strings.Builder
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%[1]d" height="%[2]d" role="img">`+"\n", width, height)
	fmt.Fprintf(&out, "<title>Spool and its peers: medians of %d rounds</title>\n%s\n", len(results[0].samples), chartStyle)
	fmt.Fprintf(&out, `<rect class="page" width="%d" height="%d" rx="8"/>`+"\n", width, height)
	for i, r := range results {
		fmt.Fprintf(&out, `<text x="%d" y="%d" text-anchor="end">%s</text>`+"\n", names-10, top+row*i+12, r.name)
	}
	for l := range line(len(headings)) {
		x, better := names+panel*int(l), "less"
		if l == throughput {
			better = "more"
		}
		fmt.Fprintf(&out, `<text class="heading" x="%d" y="22">%s</text><text class="note" x="%[1]d" y="38">%[3]s is better</text>`+"\n", x, headings[l], better)
		var medians []float64
		for _, r := range results {
			medians = append(medians, median(r.values(l)))
		}
		for i, value := range medians {
			class, length := "peer", max(longest*value/slices.Max(medians), 1)
			if results[i].ours {
				class = "ours"
			}
			fmt.Fprintf(&out, `<rect class="%s" x="%d" y="%d" width="%.1f" height="16" rx="2"/><text x="%.1f" y="%d">%s</text>`+"\n",
				class, x, top+row*i, length, float64(x)+length+6, top+row*i+12, figure(value))
		}
	}
	return out.String() + "</svg>\n"
}
