package guard

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spool-runtime/spool/events"
)

// plainMatcher is a list of names. Claude Code takes any other matcher for a regular expression.
var plainMatcher = regexp.MustCompile(`^[\w|, -]*$`)

// matcherNames returns the names of a matcher, if it is a list of them.
func matcherNames(matcher string) (names []string, isList bool) {
	names = strings.FieldsFunc(matcher, func(r rune) bool { return r == '|' || r == ',' || r == ' ' })
	return names, len(names) > 0 && plainMatcher.MatchString(matcher)
}

func compileMatcher(matcher string) (*regexp.Regexp, error) {
	matcher = strings.TrimSpace(matcher)
	if matcher == "*" {
		matcher = ""
	}
	return regexp.Compile(matcher)
}

// checkMatcher says what is wrong with a hook's matcher, if anything.
func checkMatcher(matcher string) error {
	if _, err := compileMatcher(matcher); err != nil {
		return fmt.Errorf("matcher %.80q is not a regular expression that Spool can read, such as one with no lookaround: write names with | between them", matcher)
	}
	return nil
}

// Matches reports whether a hook's matcher takes a value. One that is not valid takes all, so that its hook runs.
func Matches(matcher, value string) bool {
	if names, isList := matcherNames(matcher); isList {
		return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, value) })
	}
	pattern, err := compileMatcher(matcher)
	return err != nil || pattern.MatchString(value)
}

// MatchesNoTool reports whether a matcher names only tools of Claude Code that Spool does not have.
func MatchesNoTool(matcher string) bool {
	names, isList := matcherNames(matcher)
	return isList && !slices.ContainsFunc(names, func(name string) bool { return !isForeignTool(name) })
}

// HookedName reports whether a hook is for a tool, and returns the name that the hook knows the tool by.
func HookedName(hook events.Hook, tool string) (name string, hooked bool) {
	if !hook.Tools.Allows(tool) {
		return "", false
	}
	if hook.Event == "" {
		return tool, true
	}
	names := claudeNames(tool)
	if i := slices.IndexFunc(names, func(name string) bool { return Matches(hook.Matcher, name) }); i >= 0 {
		return names[i], true
	}
	// A list can also have Spool's own names, and that of a server for all its tools.
	listed, isList := matcherNames(hook.Matcher)
	return names[0], isList && slices.ContainsFunc(listed, func(name string) bool {
		return events.Names(name).Allows(tool) || shortens(tool, name)
	})
}

// MayCover reports whether a rule covers a call, or may for all that is known of the call. So does one that is not valid.
func MayCover(source events.Rule, place Place, call Call) bool {
	p := Policy{place: place.clean()}
	list, err := newRules(Ask, []events.Rule{source}, p.place)
	q := p.request(call)
	return err != nil || list.find(q) != nil || list.firstPossible(q) != nil
}
