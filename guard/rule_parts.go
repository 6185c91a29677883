package guard

import (
	"strings"

	"github.com/spool-runtime/spool/events"
)

// RuleParts is a rule taken apart, so that it can be put in another runtime's words.
type RuleParts struct {
	// Tools has Spool's names. One that ends in * stands for all that start so. A Network rule has none.
	Tools []string
	// Specifier is what narrows the rule, or empty if it covers every call.
	Specifier string
}

// SplitRule returns the parts of a rule.
func SplitRule(source events.Rule) (RuleParts, error) {
	r, err := parseRule(source, Place{})
	if err != nil {
		return RuleParts{}, err
	}
	var parts RuleParts
	switch {
	case r.prefix:
		parts.Tools = []string{r.tool + "*"}
	case r.tool != "":
		parts.Tools = []string{r.tool}
	case r.subject == reads:
		parts.Tools = []string{readTool, listTool, searchTool}
	case r.subject == edits:
		parts.Tools = []string{editTool, writeTool}
	}
	if _, rest, _ := strings.Cut(string(r.source), "("); !r.whole || r.background {
		parts.Specifier = strings.TrimSpace(strings.TrimSuffix(rest, ")"))
	}
	return parts, nil
}
