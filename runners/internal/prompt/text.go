package prompt

import (
	"strings"
	"unicode"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/events/text"
)

// maxFileSize bounds a file's text after decoding, so that the way in which
// it was saved does not decide whether it loads.
const maxFileSize = 256 << 10

// readText returns a file as UTF-8 with LF line ends and no byte order mark.
// Every line keeps its number.
func readText(file location) (string, error) { return readUpTo(file, maxFileSize) }

func readUpTo(file location, maxSize int) (string, error) {
	// That many line ends as CRLF in UTF-16, after a byte order mark.
	maxEncodedSize := 4*maxSize + 2
	data, err := file.read(int64(maxEncodedSize) + 1)
	if err != nil {
		return "", err
	}
	content := text.LF(string(text.Decode(data)))
	if len(data) > maxEncodedSize || len(content) > maxSize {
		return "", events.Invalidf("%s is over the limit of %d KiB: move the details to other files, and name those in it", file, maxSize>>10)
	}
	if err := text.Check(content); err != nil {
		return "", events.Invalidf("%s", text.InFile(file.String(), err))
	}
	return content, nil
}

// trimBlankLines keeps the first line's indentation, which has a meaning in Markdown.
func trimBlankLines(text string) string {
	text = strings.TrimRightFunc(text, unicode.IsSpace)
	blank := text[:len(text)-len(strings.TrimLeftFunc(text, unicode.IsSpace))]
	return text[strings.LastIndexByte(blank, '\n')+1:]
}
