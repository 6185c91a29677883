package script

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/spool-runtime/spool/events/text/excerpt"
)

const maxLiteralDepth = 64

// token matches blanks and comments, and then captures one token: a string, a
// template, a number, a word, or any other character. It is built on first use,
// since only a child needs it.
var token = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)^(?:[\s\v\pZ\x{FEFF}]|//[^\n\x{2028}\x{2029}]*|/\*.*?\*/)*(` +
		`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`(?:[^`\\\\]|\\\\.)*`|" +
		`0[xXoObB][\da-fA-F_]+|(?:\d[\d_]*\.?[\d_]*|\.\d[\d_]*)(?:[eE][+-]?[\d_]+)?|` +
		`[\pL_$][\pL\pN\pM_$]*|\+\+|--|!=|.|$)`)
})

// literal proves that a piece of a script is constant data. The engine has
// parsed the script already, so a literal need only tell data from other code.
type literal struct {
	source     *source
	token      string
	start, end int            // of the token
	offsets    map[string]int // of each value, by a path such as meta.phases[0].title
}

// metaLiteral steps over "export const meta =" at an offset, if that is what is there.
func metaLiteral(s *source, offset int) (*literal, bool) {
	l := &literal{source: s, end: offset, offsets: map[string]int{}}
	l.next()
	return l, l.accept("export") && l.accept("const") && l.accept("meta") && l.accept("=")
}

func (l *literal) next() {
	match := token().FindStringSubmatchIndex(l.source.text[l.end:])
	l.start, l.end = l.end+match[2], l.end+match[3]
	l.token = l.source.text[l.start:l.end]
}

func (l *literal) accept(token string) bool {
	if l.token != token {
		return false
	}
	l.next()
	return true
}

// read returns the text of the whole initializer.
func (l *literal) read() (string, error) {
	start := l.start
	if err := l.value("meta", 0); err != nil {
		return "", err
	}
	// With no semicolon, these continue the expression even from another line.
	if len(l.token) == 1 && strings.ContainsAny(l.token, ".([+-*/%&|^?<>=") || strings.HasPrefix(l.token, "`") ||
		l.token == "!=" || l.token == "in" || l.token == "instanceof" {
		return "", l.source.placeOf(l.start).errorf(KindMeta, "this makes meta a computed value; end the literal with a semicolon")
	}
	return l.source.text[start:l.start], nil
}

func (l *literal) value(path string, depth int) error {
	l.offsets[path] = l.start
	switch {
	case depth > maxLiteralDepth:
		return l.source.placeOf(l.start).errorf(KindMeta, "meta is nested over %d deep", maxLiteralDepth)
	case l.accept("{"):
		return l.list("}", func(int) (string, error) { return l.member(path, depth) })
	case l.accept("["):
		return l.list("]", func(i int) (string, error) {
			item := fmt.Sprintf("%s[%d]", path, i)
			return item, l.value(item, depth+1)
		})
	case l.accept("true"), l.accept("false"), l.accept("null"):
		return nil
	case l.accept("-"), l.accept("+"):
		if !isNumber(l.token) {
			return l.computed(path)
		}
	case !isNumber(l.token) && !isString(l.token):
		return l.computed(path)
	}
	l.next()
	return nil
}

// list reads elements up to the closing bracket. element returns the path of what it read.
func (l *literal) list(closing string, element func(int) (string, error)) error {
	for i := 0; !l.accept(closing); i++ {
		path, err := element(i)
		if err != nil {
			return err
		}
		if !l.accept(",") && l.token != closing {
			return l.computed(path)
		}
	}
	return nil
}

func (l *literal) member(path string, depth int) (string, error) {
	key, start := l.token, l.start
	if l.next(); !l.accept(":") {
		l.start = start
		return "", l.computed(path)
	}
	path += "." + excerpt.Within(strings.Trim(key, `"'`), 64)
	return path, l.value(path, depth+1)
}

func (l *literal) computed(path string) error {
	return l.source.placeOf(l.start).errorf(KindMeta, "%s must be a literal, since meta is read without running the script; "+
		"write it with no variables, calls, operators, spreads or ${}", path)
}

func isNumber(token string) bool {
	token = strings.TrimPrefix(token, ".")
	return token != "" && '0' <= token[0] && token[0] <= '9'
}

func isString(token string) bool {
	if strings.HasPrefix(token, "`") {
		return !strings.Contains(strings.NewReplacer(`\\`, "_", `\$`, "_", `\{`, "_").Replace(token), "${")
	}
	return strings.HasPrefix(token, `"`) || strings.HasPrefix(token, "'")
}
