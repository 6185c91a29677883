package guard

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/spool-runtime/spool/events"
)

// RulePath returns the path of a rule for files, and a function that gives the same rule for another path.
func RulePath(source events.Rule) (pattern string, with func(pattern string) events.Rule, ok bool) {
	name, pattern := cutRule(source)
	s := kinds[strings.ToLower(name)].subject
	return pattern, func(pattern string) events.Rule { return joinRule(name, pattern) }, pattern != "" && (s == reads || s == edits)
}

// Anchored returns the rules that mean in a workspace what a rule means in a directory above it. below is
// the workspace's path from that directory. The rules stay relative, so they hold in a worktree too, and
// what the rule covers inside the workspace is spelled without "..", so that it holds in a portable copy.
func Anchored(source events.Rule, below string) []events.Rule {
	pattern, with, isPath := RulePath(source)
	if !isPath || below == "" || strings.HasPrefix(pattern, "//") || pattern == "~" || strings.HasPrefix(pattern, "~/") {
		return []events.Rule{source}
	}
	if name := strings.TrimSuffix(pattern, "/"); name != "" && name != "." && name != ".." && !strings.Contains(name, "/") {
		pattern = "**/" + name
	}
	glob, names := strings.Split(path.Clean("./"+pattern), "/"), strings.Split(below, "/")
	var anchored []events.Rule
	for _, rest := range remainders(glob, names) {
		if rule := with("./" + rest); !slices.Contains(anchored, rule) && CheckRule(rule) == nil {
			anchored = append(anchored, rule)
		}
	}
	if onlyInside := len(glob) >= len(names) && slices.Equal(glob[:len(names)], names); !onlyInside {
		anchored = append(anchored, with(strings.Repeat("../", len(names))+strings.Join(glob, "/")))
	}
	return anchored
}

// remainders returns what can be left of a glob once it has matched the names of a directory's path.
func remainders(glob, names []string) []string {
	switch {
	case len(glob) == 0 || glob[0] == ".":
		return []string{"**"}
	case len(names) == 0:
		return []string{strings.Join(glob, "/")}
	case glob[0] == "**":
		return append(remainders(glob, names[1:]), remainders(glob[1:], names)...)
	}
	if matched, _ := doublestar.Match(glob[0], names[0]); matched || glob[0] == names[0] {
		return remainders(glob[1:], names[1:])
	}
	return nil
}
