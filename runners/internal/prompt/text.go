package prompt

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/spool-runtime/spool/events"
)

// maxFileSize bounds a file's text after decoding, so that the way in which
// it was saved does not decide whether it loads.
const maxFileSize = 256 << 10

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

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
	decoded, _, err := transform.Bytes(xunicode.BOMOverride(encoding.Nop.NewDecoder()), data)
	if err != nil {
		return "", file.unreadable(err)
	}
	text := lineEnds.Replace(strings.TrimLeft(string(decoded), "\uFEFF"))
	if len(data) > maxEncodedSize || len(text) > maxSize {
		return "", events.Invalidf("%s is over the limit of %d KiB: move the details to other files, and name those in it", file, maxSize>>10)
	}
	number := 0
	for line := range strings.Lines(text) {
		number++
		if strings.Contains(line, "\x00") {
			return "", file.errorAt(number, "this line has a NUL byte, so the file is not text: save it as UTF-8, or remove it")
		}
		if !utf8.ValidString(line) {
			return "", file.errorAt(number, "this line is not valid UTF-8: save the file as UTF-8")
		}
	}
	return text, nil
}

// trimBlankLines keeps the first line's indentation, which has a meaning in Markdown.
func trimBlankLines(text string) string {
	text = strings.TrimRightFunc(text, unicode.IsSpace)
	blank := text[:len(text)-len(strings.TrimLeftFunc(text, unicode.IsSpace))]
	return text[strings.LastIndexByte(blank, '\n')+1:]
}
