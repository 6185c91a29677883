package guard

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/spool-runtime/spool/events"
)

var (
	// mainArgument is the name of the argument that a rule's parentheses stand for anyway.
	mainArgument = regexp.MustCompile(`^(file_path|path|url|subagent_type)\s*:\s*`)
	// absentArgument starts a rule for an argument that Spool's tools do not have, so that no call matches it.
	absentArgument = regexp.MustCompile(`^(model|isolation|dangerouslyDisableSandbox)\s*:`)
	// secondRule finds two rules in one text, which must not pass for one with stray parentheses.
	secondRule    = regexp.MustCompile(`\)[\s,|]*[A-Z]\w*\(`)
	escapeQuoting = strings.NewReplacer(`\\`, `\\`, `\(`, `\(`, `\)`, `\)`, `\'`, `\'`, `\"`, `\"`, "(", `\(`, ")", `\)`, "'", `\'`, `"`, `\"`)
)

// ClaudeRestriction returns the rules that refuse, or ask about, at least the calls that a deny or
// ask rule of Claude Code does. There are none for a tool or an argument that Spool does not have.
func ClaudeRestriction(source events.Rule) ([]events.Rule, error) {
	name, specifier := cutRule(source)
	k, known := kinds[strings.ToLower(name)]
	isMCP := strings.HasPrefix(strings.ToLower(name), "mcp__")
	switch {
	case specifier == "" && !isMCP && toolName.MatchString(strings.ReplaceAll(name, "*", "x")) && strings.Contains(name, "*"):
		return toolsMatching(name), nil
	case !known && !isMCP && isForeignTool(name) && specifier != "":
		return nil, nil
	case !known && builtInTool(name) != "" && specifier == "":
		source = events.Rule(builtInTool(name))
	case specifier == "" || specifier == "*" && !known:
		source = events.Rule(name)
	case (k.subject == commands || k.subject == agents) && absentArgument.MatchString(specifier):
		return nil, nil
	case k.subject == agents && strings.HasPrefix(specifier, "run_in_background"):
		return nil, nil
	case (k.subject == reads || k.subject == edits) && strings.HasPrefix(specifier, "!"):
		return nil, nil // an exception to another rule, which is stricter without it
	case known:
		source = joinRule(name, claudeSpecifier(name, k.subject, specifier))
	}
	return []events.Rule{source}, CheckRule(source)
}

// claudeSpecifier spells what stands in a rule's parentheses as Spool reads it.
func claudeSpecifier(name string, s subject, specifier string) string {
	if s != commands {
		specifier = mainArgument.ReplaceAllString(specifier, "")
	}
	switch {
	case s == pages && !strings.HasPrefix(strings.ToLower(specifier), "domain:") && specifier != "*":
		address, err := url.Parse(specifier)
		if err == nil && address.Host != "" {
			specifier = address.Host
		}
		return "domain:" + specifier
	case (s == reads || s == edits) && !doublestar.ValidatePattern(specifier):
		specifier = escapeBraces.Replace(escapeBrackets.Replace(specifier))
	}
	// Claude Code takes a quote or a parenthesis that is not closed as it stands.
	if CheckRule(joinRule(name, specifier)) != nil && !secondRule.MatchString(specifier) {
		return escapeQuoting.Replace(specifier)
	}
	return specifier
}

// isForeignTool reports whether a name is that of a tool which only Claude Code has, such as NotebookEdit.
func isForeignTool(name string) bool {
	return toolName.MatchString(name) && capitalised(name) && nearMiss(name) == "" && builtInTool(name) == ""
}

// toolsMatching returns a rule for each tool whose name in Claude Code matches a pattern.
func toolsMatching(pattern string) (matching []events.Rule) {
	for _, tool := range slices.Sorted(maps.Keys(claudeTools)) {
		if slices.ContainsFunc(claudeNames(tool), func(name string) bool { return matchesWildcard(pattern, name) }) {
			matching = append(matching, events.Rule(tool))
		}
	}
	if strings.HasPrefix(pattern, "*") {
		matching = append(matching, events.Rule("mcp__"+pattern))
	}
	return matching
}

// cutRule returns a rule's name and what its parentheses hold. If those do not end the rule, all of it is the name.
func cutRule(source events.Rule) (name, specifier string) {
	text := strings.TrimSpace(string(source))
	name, rest, _ := strings.Cut(text, "(")
	specifier, closed := strings.CutSuffix(rest, ")")
	if !closed {
		return text, ""
	}
	return strings.TrimSpace(name), strings.TrimSpace(specifier)
}

func joinRule(name, specifier string) events.Rule { return events.Rule(name + "(" + specifier + ")") }
