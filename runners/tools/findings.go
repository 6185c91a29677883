package tools

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// noFiles answers a listing or search that met no file.
const noFiles = "No files found. Check path and glob; links and files ignored by .gitignore are left out."

// findings collects the bounded result of a listing or search, and what it missed.
type findings struct {
	limit int
	rows  int
	text  strings.Builder
	// full is set once a row did not fit.
	full bool

	missed    int
	firstMiss error
}

// add appends a row, unless the result is full.
func (f *findings) add(row string) {
	f.full = f.full || f.rows == f.limit || f.text.Len()+len(row) >= maxOutput
	if f.full {
		return
	}
	f.rows++
	f.text.WriteString(row + "\n")
}

// miss records a path that could not be read in full.
func (f *findings) miss(err error) {
	f.missed++
	if f.missed == 1 {
		f.firstMiss = err
	}
}

// report returns the rows, or ifEmpty, and then says what is not in them.
func (f *findings) report(ifEmpty, ifFull string) string {
	text := f.text.String()
	if f.rows == 0 {
		text = ifEmpty + "\n"
	}
	if f.full {
		text += fmt.Sprintf("[Stopped after %d; there are more. %s]\n", f.rows, ifFull)
	}
	if f.missed > 0 {
		text += fmt.Sprintf("[%s not read in full, such as %v]\n", quantity(f.missed, "path"), f.firstMiss)
	}
	return text
}

// displayPath quotes a path that would otherwise break its row.
func displayPath(path string) string {
	if strings.ContainsFunc(path, unicode.IsControl) {
		return strconv.Quote(path)
	}
	return path
}
