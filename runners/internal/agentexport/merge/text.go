package merge

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/spool-runtime/spool/events/text"
)

// style is how a file was saved. UTF-16 is not kept, since other runtimes do not read it.
type style struct {
	marked  bool
	lineEnd string
}

func decode(content []byte) (string, style, error) {
	decoded := string(text.Decode(content))
	if strings.ContainsRune(decoded, 0) {
		return "", style{}, errors.New("it is not text: save it as UTF-8")
	}
	s := style{marked: bytes.HasPrefix(content, []byte(text.BOM)), lineEnd: "\n"}
	switch feeds := strings.Count(decoded, "\n"); {
	case feeds > 0 && strings.Count(decoded, "\r\n") == feeds:
		s.lineEnd = "\r\n"
	case feeds == 0 && strings.Contains(decoded, "\r"):
		s.lineEnd = "\r"
	}
	return strings.ReplaceAll(decoded, s.lineEnd, "\n"), s, nil
}

func (s style) encode(content string) []byte {
	if s.marked {
		content = text.BOM + content
	}
	return []byte(strings.ReplaceAll(content, "\n", s.lineEnd))
}

// Quote returns text as a string on one line that JSON and YAML read alike.
func Quote(text string) string {
	var b strings.Builder
	b.WriteByte('"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			b.WriteString(`\` + string(r))
		case r == '\n':
			b.WriteString(`\n`)
		case r <= 0xFFFF && !unicode.IsPrint(r):
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteRune(r)
		}
	}
	return b.String() + `"`
}

// markerLike is a line of the block that would pass for one of its ends.
var markerLike = regexp.MustCompile(`(?m)^([ \t]*)(<!-- spool:)`)

// Block returns a Markdown file with body between the markers of a name, which are added at the end if it has none.
func Block(content []byte, name, body string) ([]byte, error) {
	text, style, err := decode(content)
	if err != nil {
		return nil, err
	}
	begin, end := "<!-- spool:begin "+name+" -->", "<!-- spool:end "+name+" -->"
	block := begin + "\n" + markerLike.ReplaceAllString(body, `$1\$2`) + "\n" + end + "\n"
	lines := slices.Collect(strings.Lines(text))
	var begins, ends []int
	for i, line := range lines {
		switch strings.TrimSpace(line) {
		case begin:
			begins = append(begins, i)
		case end:
			ends = append(ends, i)
		}
	}
	switch {
	case len(begins) == 1 && len(ends) == 1 && begins[0] < ends[0]:
		text = strings.Join(slices.Replace(lines, begins[0], ends[0]+1, block), "")
	case len(begins)+len(ends) > 0:
		return nil, fmt.Errorf("line %d: the markers do not pair up: keep one line %s and, below it, one line %s", slices.Min(append(begins, ends...))+1, begin, end)
	case text == "":
		text = block
	default:
		text = strings.TrimSuffix(text, "\n") + "\n\n" + block
	}
	return style.encode(text), nil
}
