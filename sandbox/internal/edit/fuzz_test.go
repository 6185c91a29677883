package edit

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spool-runtime/spool/bench/mutate"
)

// An edit changes what it was asked to, give or take blanks and the style of quotes, and nothing else.
func FuzzApply(f *testing.F) {
	const sep = "\x1f"
	for _, c := range mutate.Corpus([]string{
		"\xef\xbb\xbfn=1\nt=caf\xc3\xa9\n" + sep + "n=1" + sep + "n=2",
		"all:\n\tcc a.c\n" + sep + "    cc a.c" + sep + "    cc a.c\n    strip a.out",
		"if a {\r\n  b()  \r\n}\r\n\r\nsay(‘c’)" + sep + "if a {\n  b()\n}" + sep + "$& $1\n",
		"x\nsay(“c”, ‘d’)\ny\n" + sep + `say("c", 'd')` + sep + "",
	}, 2000) {
		if parts := strings.Split(c, sep); len(parts) == 3 {
			f.Add(parts[0], parts[1], parts[2])
		}
	}
	essence := strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "", "‘", "'", "’", "'", "‚", "'", "‛", "'", "“", `"`, "”", `"`, "„", `"`, "‟", `"`).Replace
	f.Fuzz(func(t *testing.T, text, old, replacement string) {
		got, err := Apply(t.Context(), text, Edit{OldText: old, NewText: replacement})
		if err != nil {
			if got != (Result{}) || len(err.Error()) > 8<<10 {
				t.Fatalf("got %#v with %v", got, err)
			}
			return
		}
		if got.Replacements != 1 {
			t.Fatalf("got %#v", got)
		}
		if !strings.Contains(text+old+replacement, "\r") && strings.Count(text, old) == 1 && got.Text != strings.Replace(text, old, replacement, 1) {
			t.Fatalf("an exact match gave %#v", got)
		}
		if !utf8.ValidString(text + " " + old + " " + replacement) {
			return // half a quote has no essence
		}
		text, old, replacement = essence(text), essence(old), essence(replacement)
		for i := range len(text) + 1 {
			if rest, found := strings.CutPrefix(text[i:], old); found && essence(got.Text) == text[:i]+replacement+rest {
				return
			}
		}
		t.Fatalf("got %#v", got)
	})
}
