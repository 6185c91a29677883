package shell

import (
	"regexp"
	"slices"
	"strings"
)

const (
	maxSuggestions    = 5
	maxSuggestionSize = 500
)

var (
	// readers change nothing, whatever their arguments.
	readers = strings.Fields("cat cd cut df diff du echo grep head ls pwd sleep stat tail tr wc which")
	// dispatchers do what their first argument says.
	dispatchers = strings.Fields("bun bundle cargo deno docker dotnet gh git go gradle just kubectl make mvn npm npx pip pnpm poetry uv yarn")
	// groups are first arguments that say little without the second.
	groups = strings.Fields("run exec x dlx tool mod compose container image pr issue repo api")

	subcommand = regexp.MustCompile(`^[a-z][\w:.-]*$`)
	plainWord  = regexp.MustCompile(`^[\w%+,./:=@~-]+$`)
	escapes    = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`", `*`, `\*`)
)

// Suggest returns narrow patterns that, with the given ones, allow the line. It returns none if it finds none.
func (l *Line) Suggest(allowed []Pattern) []string {
	if l.Unclear != "" {
		return nil
	}
	if found := l.suggestEach(slices.Clip(allowed)); len(found) > 0 && l.Extra == "" {
		return found
	}
	if p, err := Compile(l.source); err == nil && p.Is(l) && fits(l.source) {
		return []string{l.source}
	}
	return nil
}

func fits(pattern string) bool {
	return len(pattern) <= maxSuggestionSize && !strings.Contains(pattern, "\n")
}

func (l *Line) suggestEach(allowed []Pattern) (found []string) {
	for _, c := range l.Commands {
		if c.AllowedBy(allowed) >= 0 {
			continue
		}
		source := c.suggest()
		p, err := Compile(source)
		allowed = append(allowed, p)
		if err != nil || !fits(source) || c.AllowedBy(allowed) < 0 || len(found) == maxSuggestions {
			return nil
		}
		found = append(found, source)
	}
	return found
}

// suggest leaves open only the arguments of a subcommand, or of a program that changes nothing.
func (c *Command) suggest() string {
	if c.transparent {
		return c.inner[0].suggest()
	}
	kept, open := c.words, ""
	if n := c.stem(); n > 0 {
		kept, open = c.words[:n], " *"
	}
	quoted := slices.Concat(c.assignments, kept)
	for i, word := range quoted {
		if !plainWord.MatchString(word) {
			quoted[i] = `"` + escapes.Replace(word) + `"`
		}
	}
	return strings.Join(quoted, " ") + open
}

// stem returns how many words say what the command does, or 0 if all of them do.
func (c *Command) stem() int {
	isSubcommand := func(i int) bool { return i < len(c.words) && subcommand.MatchString(c.words[i]) }
	switch {
	case len(c.words) > 0 && slices.Contains(readers, c.words[0]):
		return 1
	case !isSubcommand(1) || !slices.Contains(dispatchers, c.words[0]):
		return 0
	case !slices.Contains(groups, c.words[1]):
		return 2
	case isSubcommand(2):
		return 3
	}
	return 0
}
