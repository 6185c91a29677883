package script

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheManualsExamplesRun(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../../docs/reference/scripts.md")
	equal(t, err, nil)
	var got []string
	for _, example := range regexp.MustCompile("(?s)```js\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		// The harness adds a meta of its own.
		source := strings.Replace(example[1], "export const meta", "const declared", 1)
		steps, err := run(t, Setup{Source: source + "\nreturn typeof Intl + typeof setTimeout", Args: `{"files": ["a"]}`})
		equal(t, err, nil)
		got = append(got, outline(steps...))
	}
	equal(t, strings.Join(got, "\n"), `phase(Review) Review a|phase(Merge) Merge these findings:
|=null
Is the fix complete?|log(more to do) ="undefinedundefined"
Find a bug in a|="undefinedundefined"`)
}
