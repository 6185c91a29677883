package guard

import (
	"strings"
	"unicode"
)

// nearMiss returns the kind of rule that a capitalised name is one slip of the
// keyboard away from, or "". Such a name would pass for a tool's, and match nothing.
func nearMiss(name string) string {
	if !capitalised(name) {
		return ""
	}
	for _, known := range []string{"Bash", "Read", "Edit", "Write", "WebFetch", "WebSearch", "Network", "Agent", "Task", "Shell", "Grep", "Glob"} {
		if oneSlipApart(strings.ToLower(name), strings.ToLower(known)) {
			return known
		}
	}
	return ""
}

func capitalised(name string) bool { return name != "" && unicode.IsUpper(rune(name[0])) }

// oneSlipApart reports whether a letter added, dropped, changed or swapped with the next makes a into b.
func oneSlipApart(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return max(len(a), len(b)) == 1 || len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
}
