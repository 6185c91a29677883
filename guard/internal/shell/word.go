package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A word is held as its value, without quotes. Neither of these occurs in a line that is clear, or in a pattern.
const (
	// hole stands for any text, of any number of words, that is known only when the line runs.
	hole = "\x00"
	// blank stands for a space within a word, once words are joined by spaces.
	blank = "\x01"
)

func certain(word string) bool { return !strings.Contains(word, hole) }

func words(nodes []*syntax.Word) []string {
	values := make([]string, len(nodes))
	for i, node := range nodes {
		values[i] = word(node)
	}
	return values
}

func word(node *syntax.Word) string {
	if node == nil {
		return ""
	}
	split := *node // SplitBraces would leave nodes in the tree that Walk does not know
	syntax.SplitBraces(&split)
	var value strings.Builder
	for i, part := range split.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			if !unquoted(&value, part.Value, i < len(split.Parts)-1) {
				return value.String()
			}
		case *syntax.SglQuoted:
			if part.Dollar && strings.Contains(part.Value, `\`) {
				value.WriteString(hole)
			} else {
				value.WriteString(part.Value)
			}
		case *syntax.DblQuoted:
			doubleQuoted(&value, part)
		default:
			value.WriteString(hole)
		}
	}
	return value.String()
}

// unquoted adds text outside quotes. It returns false at a bracket expression, which takes up the rest of the word.
func unquoted(value *strings.Builder, text string, continues bool) bool {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
			value.WriteByte(text[i])
		case c == '*' || c == '?':
			value.WriteString(hole)
		case c == '[' && (continues || strings.Contains(text[i:], "]")):
			value.WriteString(hole)
			return false
		default:
			value.WriteByte(c)
		}
	}
	return true
}

var inDoubleQuotes = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\$`, `$`, "\\`", "`", "\\\n", "")

func doubleQuoted(value *strings.Builder, quoted *syntax.DblQuoted) {
	for _, part := range quoted.Parts {
		if text, ok := part.(*syntax.Lit); ok {
			value.WriteString(inDoubleQuotes.Replace(text.Value))
		} else {
			value.WriteString(hole)
		}
	}
}

func assignments(nodes []*syntax.Assign) []string {
	values := make([]string, len(nodes))
	for i, node := range nodes {
		switch {
		case node.Name == nil:
			values[i] = word(node.Value)
		case node.Naked:
			values[i] = node.Name.Value
		case node.Append || node.Array != nil || node.Index != nil:
			values[i] = node.Name.Value + "=" + hole
		default:
			values[i] = node.Name.Value + "=" + word(node.Value)
		}
	}
	return values
}
