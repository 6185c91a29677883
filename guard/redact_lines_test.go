package guard_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spool-runtime/spool/guard"
)

const hidden = "[REDACTED:" + guard.HiddenName + "]"

func TestHiddenLines(t *testing.T) {
	t.Parallel()
	var long strings.Builder
	for i := range 100 {
		fmt.Fprint(&long, "v", i*i, "é;")
	}
	lines := guard.LinesOf("\uFEFF  the old word is hunter2\r\nswordfish\nid = 12\n------\nAPI_KEY=abc123def456\nreturn null;\n", "the new word is hunter2", long.String())
	r := guard.NewRedactor(map[string]string{"KEY": key}).WithLines(lines.Without(slices.Values([]string{"if (a) return null;"})))
	random := rand.New(rand.NewPCG(1, 2))
	for text, want := range map[string]string{
		"a:1:the old word is hunter2 # and more\r\n" + key:              "a:1:X # and more\r\n[REDACTED:KEY]",
		"\x1b[32m+\x1b[m\x1b[32mthe new word is hunter2\x1b[m\n":        "+X\n",
		"the new \x1b[01;31m\x1b[Kword\x1b[m\x1b[K is hunter2":          "X",
		"the new \x1b[31mword\x1b[m is hunter2":                         "X",
		"{+the new word is hunter2+}\n[-swordfish-]\n":                  "X\nX\n",
		"the [-old-]{+new+} word is hunter2":                            "X",
		"the \x1b[31mold\x1b[m\x1b[32mnew\x1b[m word is hunter2":        "X",
		"+swordfish\nwe eat swordfish\nid = 12\nid = 123\nvalid = 12\n": "+X\nwe eat swordfish\nX\nid = 123\nvalid = 12\n",
		"the key abc123def456 is wrong":                                 "the key X is wrong",
		"\x1b[1mreturn null;\x1b[m ------ [-a-]":                        "\x1b[1mreturn null;\x1b[m ------ [-a-]",
		"+" + long.String():                                             "+X",
	} {
		var streamed strings.Builder
		w := guard.NewWriter(&streamed, func() *guard.Redactor { return r })
		for piece := range slices.Chunk([]byte(text), 1+random.IntN(9)) {
			_, _ = w.Write(piece)
		}
		w.Flush()
		got := []string{r.Text(text), r.Text(r.Text(text)), r.KeepingLines(text), streamed.String()}
		if diff := cmp.Diff(slices.Repeat([]string{strings.ReplaceAll(want, "X", hidden)}, len(got)), got); diff != "" {
			t.Errorf("%q (-want +got):\n%s", text, diff)
		}
	}
}

func BenchmarkHiddenLines(b *testing.B) {
	var file, output strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&file, "\treturn hidden%d(a, b)\n", i)
		fmt.Fprintf(&output, "\treturn readable%d(a, b) // and a comment\n", i)
	}
	r := guard.NewRedactor(nil).WithLines(guard.LinesOf(file.String()))
	b.SetBytes(int64(output.Len()))
	for b.Loop() {
		r.Text(output.String())
	}
}
