package guard

import (
	"errors"
	"path"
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
	for rest != "" {
		name, more, _ := strings.Cut(rest, "/")
		if strings.ContainsAny(name, globCharacters) {
			break
		}
		if rest = more; p.dir != "" {
			p.dir = path.Join(p.dir, name)
		}
	}
	if name, ok := strings.CutPrefix(rest, "**/"); ok && !strings.Contains(name, "/") {
		p.glob, p.anyDepth = name, true
	} else if rest != "*" && rest != "**" {
		p.glob = rest
	}
	return p, nil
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
