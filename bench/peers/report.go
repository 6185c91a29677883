//go:build linux

package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// line is one line of the comparison.
type line int

const (
	turnTime line = iota
	throughput
	turnBytes
	firstTurn
)

var headings = [...]string{turnTime: "ms a turn", throughput: "turns/s, 64 sessions", turnBytes: "bytes stored a turn", firstTurn: "ms to the first turn"}

// sample is what one round found of one system.
type sample [len(headings)]float64

func (s sample) String() string {
	var parts []string
	for l, value := range s {
		parts = append(parts, figure(value)+" "+headings[l])
	}
	return strings.Join(parts, "; ")
}

type result struct {
	system
	samples []sample
}

func (r result) values(l line) (all []float64) {
	for _, s := range r.samples {
		all = append(all, s[l])
	}
	return all
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// lead is how many times better ours is.
func (l line) lead(ours, theirs float64) float64 {
	if l == throughput {
		return ours / theirs
	}
	return theirs / ours
}

func figure(value float64) string {
	switch whole := strconv.FormatFloat(value, 'f', 0, 64); {
	case value < 10:
		return fmt.Sprintf("%.2f", value)
	case value < 100:
		return fmt.Sprintf("%.1f", value)
	case len(whole) > 3:
		return whole[:len(whole)-3] + "," + whole[len(whole)-3:]
	default:
		return whole
	}
}

func spread(values []float64) string {
	return fmt.Sprintf("%s (%s–%s)", figure(median(values)), figure(slices.Min(values)), figure(slices.Max(values)))
}

// table is Markdown. The first result is Spool's, and its leads are taken round by round.
func table(results []result) string {
	rows := [][]string{append([]string{"Median (least–most)"}, headings[:]...), slices.Repeat([]string{"---"}, len(headings)+1)}
	for _, r := range results {
		row := []string{r.name}
		for l := range line(len(headings)) {
			row = append(row, spread(r.values(l)))
		}
		rows = append(rows, row)
	}
	if peers := slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.ours }); len(peers) > 0 {
		leads, names := []string{"Spool's lead over the best peer"}, []string{"That peer"}
		for l := range line(len(headings)) {
			best := slices.MinFunc(peers, func(a, b result) int { return cmp.Compare(1, l.lead(median(a.values(l)), median(b.values(l)))) })
			var ratios []float64
			for round, s := range results[0].samples {
				ratios = append(ratios, l.lead(s[l], best.samples[round][l]))
			}
			leads, names = append(leads, spread(ratios)), append(names, best.name)
		}
		rows = append(rows, leads, names)
	}
	var out strings.Builder
	for _, row := range rows {
		fmt.Fprintf(&out, "| %s |\n", strings.Join(row, " | "))
	}
	return out.String()
}
