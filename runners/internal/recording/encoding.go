package recording

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/spool-runtime/spool/events/text"
	"github.com/spool-runtime/spool/events/text/excerpt"
)

// toUTF8 converts UTF-16 and refuses other encodings, whose letters the JSON
// decoder would replace without a word.
func toUTF8(data []byte) ([]byte, error) {
	data = text.Decode(data)
	if isText(data) {
		return data, nil
	}
	n := 0
	for line := range bytes.Lines(data) {
		n++
		// A write that stops inside a character is reported as a cut-off line.
		if !bytes.HasSuffix(line, []byte("\n")) && isText(excerpt.TrimPartialEnd(line)) {
			return data, nil
		}
		if !isText(line) {
			break
		}
	}
	return nil, fmt.Errorf("line %d is not UTF-8 text; unpack the file if it is compressed, or save it as UTF-8", n)
}

func isText(data []byte) bool { return utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 }

// nullNonFinite replaces with null the NaN and Infinity that Python writes for
// rewards and log probabilities, and says how many there were.
func nullNonFinite(data []byte) ([]byte, int) {
	var out []byte
	copied, count, inString := 0, 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case !inString && (c == 'N' || c == 'I' || c == '-'):
			for _, word := range []string{"NaN", "Infinity", "-Infinity"} {
				if bytes.HasPrefix(data[i:], []byte(word)) {
					out = append(append(out, data[copied:i]...), "null"...)
					copied = i + len(word)
					i = copied - 1
					count++
					break
				}
			}
		}
	}
	if count == 0 {
		return data, 0
	}
	return append(out, data[copied:]...), count
}
