package guard

import (
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
)

const globCharacters = `*?[]{}\`

// A pathPattern matches files as a line of a .gitignore does: with a directory, all that is in it.
type pathPattern struct {
	// dir is absolute and literal, or "" if the place lacks it. glob is matched
	// below it. Without one, the pattern is dir itself.
	dir, glob string
	// anyDepth says that glob is one name, which may stand anywhere below dir.
	anyDepth bool
}

// parsePath reads //absolute, ~/in-home, /in-workspace, ./in-workspace, a/b in the workspace, or a name at any depth in it.
func parsePath(source string, place Place) (pathPattern, error) {
	switch {
	case strings.HasPrefix(source, "!"):
		return pathPattern{}, errors.New("a path cannot be negated: name the paths that the rule is for")
	case strings.ContainsFunc(source, unicode.IsControl):
		return pathPattern{}, errors.New("it holds a control character: take that out")
	case !doublestar.ValidatePattern(source):
		return pathPattern{}, errors.New("its glob is not complete: close each [ and {, or escape it with a backslash")
	}
	p, rest := pathPattern{dir: place.Workspace}, source
	switch name := strings.TrimSuffix(source, "/"); {
	case strings.HasPrefix(source, "//"):
		p.dir = "/"
	case source == "~" || strings.HasPrefix(source, "~/"):
		p.dir, rest = place.Home, source[1:]
	case name != "" && name != "." && name != ".." && !strings.Contains(name, "/"):
		rest = "**/" + name
	}
	rest = path.Clean("./" + rest)
	for _, all := range []string{"/**/*", "/**", "/*"} {
		rest = strings.TrimSuffix(rest, all)
	}
	return patternBelow(p.dir, rest), nil
}

// patternBelow moves the names at the start of a glob that are no patterns into the directory.
func patternBelow(dir, rest string) pathPattern {
	p := pathPattern{dir: dir}
	for rest != "" {
		name, more, _ := strings.Cut(rest, "/")
		if strings.ContainsAny(escapedCharacter.ReplaceAllString(name, ""), globCharacters) {
			break
		}
		rest = more
		if p.dir != "" {
			p.dir = path.Join(p.dir, escapedCharacter.ReplaceAllString(name, "$1"))
		}
	}
	if name, ok := strings.CutPrefix(rest, "**/"); ok && !strings.Contains(name, "/") {
		p.glob, p.anyDepth = name, true
	} else if rest != "*" && rest != "**" {
		p.glob = rest
	}
	return p
}

var (
	escapedCharacter = regexp.MustCompile(`\\(.)`)
	// These leave what is escaped already as it is.
	escapeBrackets = strings.NewReplacer(`\\`, `\\`, `\[`, `\[`, `\]`, `\]`, "[", `\[`, "]", `\]`)
	escapeBraces   = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`)
)

// maxReadings bounds the mixed readings of one pattern.
const maxReadings = 64

// readings returns the pattern, and the others that its author may have meant: brackets and
// braces are common in the names of files, as in app/[id]/page.tsx or {{project}}/setup.py.
func (p pathPattern) readings() []pathPattern {
	if !strings.ContainsAny(p.glob, "[{") {
		return []pathPattern{p}
	}
	glob := p.glob
	if p.anyDepth {
		glob = "**/" + glob
	}
	spellings := func(text string) []string {
		all := []string{text, escapeBrackets.Replace(text), escapeBraces.Replace(text), escapeBraces.Replace(escapeBrackets.Replace(text))}
		slices.Sort(all)
		return slices.Compact(all)
	}
	mixed := []string{""}
	for name := range strings.SplitSeq(glob, "/") {
		var longer []string
		for _, start := range mixed {
			for _, spelling := range spellings(name) {
				longer = append(longer, path.Join(start, spelling))
			}
		}
		mixed = longer[:min(len(longer), maxReadings)]
	}
	all := []pathPattern{p}
	for _, text := range append(spellings(glob), mixed...) {
		if reading := patternBelow(p.dir, text); doublestar.ValidatePattern(text) && !slices.Contains(all, reading) {
			all = append(all, reading)
		}
	}
	return all
}

func (p pathPattern) folded() pathPattern {
	return pathPattern{fold(p.dir), fold(p.glob), p.anyDepth}
}

// depth is how far below dir the topmost match can lie.
func (p pathPattern) depth() int {
	if p.anyDepth || strings.Contains(p.glob, "**") {
		return AnyDepth
	}
	return strings.Count(p.glob, "/") + 1
}

func (p pathPattern) matches(abs string) bool {
	rel, ok := relative(p.dir, abs)
	if !ok || p.glob == "" {
		return ok
	}
	for rel != "" {
		parent, name := path.Split(rel)
		if !p.anyDepth {
			name = rel
		}
		if doublestar.MatchUnvalidated(p.glob, name) {
			return true
		}
		rel = strings.TrimSuffix(parent, "/")
	}
	return false
}

// literalPath spells a path in the workspace as a pattern that matches no other.
func literalPath(rel string) string {
	var pattern strings.Builder
	for _, c := range "./" + rel {
		if strings.ContainsRune(globCharacters+"()", c) {
			pattern.WriteByte('\\')
		}
		pattern.WriteRune(c)
	}
	return pattern.String()
}
