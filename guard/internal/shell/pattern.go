package shell

import (
	"errors"
	"slices"
	"strings"
)

// Pattern is what stands in a rule such as Bash(go test *).
//
// A * matches any text, and \* a star. A final " *" or ":*" also matches no
// arguments at all. Quotes group words as in the shell. A pattern with an
// operator such as | or > is held against the source of the line.
type Pattern struct {
	source string
	// strict keeps words apart, for allowing. loose does not, and written keeps the quotes too.
	strict, loose, written []glob
	compound               bool
}

// A glob is the literal texts between the stars of a pattern.
type glob []string

// Compile reads a pattern.
func Compile(source string) (Pattern, error) {
	p := Pattern{source: strings.TrimSpace(source)}
	if strings.ContainsFunc(source, isControl) {
		return p, errors.New("it holds a control character: take that out")
	}
	text, compound, err := unquote(p.source)
	if err != nil {
		return p, err
	}
	if text == "" || text == ":"+hole {
		return p, errors.New("it names no command: write one, as in Bash(go test *)")
	}
	p.compound, p.strict = compound, globs(text)
	p.loose, p.written = p.strict, p.strict
	if strings.ContainsAny(p.source, "'\"\\\n") {
		p.loose = globs(strings.ReplaceAll(text, blank, " "))
		p.written = globs(stars.Replace(squeeze(p.source)))
	}
	return p, nil
}

const noBreakSpace = "\u00a0"

var stars = strings.NewReplacer(`\*`, "*", "*", hole)

// unquote spells a pattern as the text of a command, with a hole for each star.
func unquote(source string) (text string, compound bool, err error) {
	var out strings.Builder
	var quote byte
	for i := 0; i < len(source); i++ {
		c, quoted := source[i], quote != 0
		switch {
		case c == '\\' && i+1 < len(source) && (!quoted || source[i+1] == '*' || quote == '"' && strings.IndexByte("\\\"$`", source[i+1]) >= 0):
			i++
			out.WriteString(strings.ReplaceAll(source[i:i+1], " ", blank))
		case c == '*':
			out.WriteString(hole)
		case quoted && c == quote:
			quote = 0
		case quoted:
			out.WriteString(strings.ReplaceAll(source[i:i+1], " ", blank))
		case c == '\'' || c == '"':
			quote = c
		case c == ' ' || c == '\t':
			if !strings.HasSuffix(out.String(), " ") {
				out.WriteByte(' ')
			}
		case strings.HasPrefix(source[i:], noBreakSpace): // a rule that was copied from a web page can have one
			i += len(noBreakSpace) - 1
			if !strings.HasSuffix(out.String(), " ") {
				out.WriteByte(' ')
			}
		default:
			compound = compound || strings.IndexByte("|&;<>()`\n", c) >= 0
			out.WriteByte(c)
		}
	}
	if quote != 0 {
		return "", false, errors.New("a quote is not closed: close it, or put a backslash before it")
	}
	return out.String(), compound, nil
}

func globs(text string) []glob {
	all := []glob{strings.Split(text, hole)}
	if bare, ok := strings.CutSuffix(text, ":"+hole); ok {
		return append(all, strings.Split(bare+" "+hole, hole), strings.Split(bare, hole))
	}
	if bare, ok := strings.CutSuffix(text, " "+hole); ok {
		return append(all, strings.Split(bare, hole))
	}
	return all
}

func (p *Pattern) exact() bool { return len(p.strict[0]) == 1 }

// CanAllow reports whether the pattern could ever allow a line. One with both an operator and a star cannot.
func (p *Pattern) CanAllow() bool { return !p.compound || p.exact() }

// matches reports whether the glob matches a text, whatever fills its holes.
func (g glob) matches(text string) bool {
	rest, ok := strings.CutPrefix(text, g[0])
	if !ok || len(g) == 1 {
		return ok && rest == ""
	}
	for _, part := range g[1 : len(g)-1] {
		if _, rest, ok = strings.Cut(rest, part); !ok {
			return false
		}
	}
	return strings.HasSuffix(rest, g[len(g)-1])
}

// mayMatch reports whether a text has holes that can be filled so that the glob matches.
func (g glob) mayMatch(text string) bool {
	head, _, ok := strings.Cut(text, hole)
	if !ok || !strings.HasPrefix(head, g[0]) && !strings.HasPrefix(g[0], strings.TrimSuffix(head, " ")) {
		return false
	}
	if len(g) == 1 {
		// A word that expands to nothing takes its space with it.
		return glob(strings.Split(strings.ReplaceAll(text, " "+hole, hole), hole)).matches(g[0])
	}
	// Between the two ends, a hole and a star can take up whatever the other side has.
	tail, end := text[strings.LastIndex(text, hole)+1:], g[len(g)-1]
	return strings.HasSuffix(tail, end) || strings.HasSuffix(end, tail)
}

func anyMatch(globs []glob, texts []string, match func(glob, string) bool) bool {
	return slices.ContainsFunc(globs, func(g glob) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return match(g, text) })
	})
}

// Catches reports whether the line is certain to hold a command that matches,
// however it is quoted, wrapped or given a path.
func (p *Pattern) Catches(l *Line) bool {
	if p.compound {
		return anyMatch(p.written, l.compound, glob.matches) || anyMatch(p.written, l.simple, glob.matches)
	}
	return anyMatch(p.loose, l.simple, glob.matches) || &p.written[0] != &p.loose[0] && anyMatch(p.written, l.simple, glob.matches)
}

// MayCatch reports whether what is not known of the line could be a command that matches.
func (p *Pattern) MayCatch(l *Line) bool {
	return l.Unclear != "" || !p.compound && anyMatch(p.loose, l.simple, glob.mayMatch)
}

// Is reports whether the pattern spells out the whole line.
func (p *Pattern) Is(l *Line) bool { return p.exact() && p.source == l.source }

// AllowedBy returns the index of a pattern that allows the command, or -1.
//
// What the command runs in its turn must be allowed too, unless the pattern
// names it: sudo apt * allows apt, and find * does not allow -exec rm.
func (c *Command) AllowedBy(patterns []Pattern) int {
	var unmet []Command
	for _, inner := range c.inner {
		i := inner.AllowedBy(patterns)
		if i < 0 {
			unmet = append(unmet, inner)
		} else if c.transparent {
			return i
		}
	}
	for i := range patterns {
		p := &patterns[i]
		if !p.compound && anyMatch(p.strict, []string{c.text}, glob.matches) &&
			(p.exact() || !slices.ContainsFunc(unmet, func(inner Command) bool { return !p.names(inner) })) {
			return i
		}
	}
	return -1
}

// names reports whether the pattern has the command's program, and those of the commands that it runs, after its own.
func (p *Pattern) names(c Command) bool {
	words := strings.Fields(strings.TrimSuffix(strings.Join(p.loose[0], hole), ":"+hole))
	return len(c.words) > 0 && len(words) > 0 && slices.Contains(words[1:], c.words[0]) &&
		!slices.ContainsFunc(c.inner, func(inner Command) bool { return !p.names(inner) })
}
