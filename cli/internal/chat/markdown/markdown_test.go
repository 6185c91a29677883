package markdown

import (
	"io"
	"strings"
	"testing"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"github.com/spool-runtime/spool/cli/internal/screen"
)

func layOut(width int, pieces ...string) (rows []string) {
	s := screen.New(io.Discard)
	s.Width = width
	stream := NewStream(s)
	for _, piece := range pieces {
		rows = append(rows, stream.Write(piece)...)
	}
	return append(rows, stream.End()...)
}

const reply = "# Plan\n\nRun `go test`, then **fix** <b>it</b> &#27;[2J as [the docs](https://go.dev) say.\n\n" +
	"1. one\n2. two\n   - deep\n\n> quoted\n\n```go\nx := 1\n\ty := 2\nz := 3\n```\n\n| a | b |\n|---|--:|\n| 日本 | 2 |\n"

func TestAReplyIsLaidOutTheSameHoweverItArrives(t *testing.T) {
	whole := strings.Join(layOut(30, reply), "\n")
	for _, want := range []string{"Plan\n\nRun ", "<b>it</b>", `\x1b[2J`, "https://go.dev", "1. one\n2. two\n   • deep", "▎ quoted", "  x := 1\n      y := 2\n  z := 3", "日本"} {
		if !strings.Contains(whole, want) {
			t.Errorf("%q is not in:\n%s", want, whole)
		}
	}
	for size := 1; size < 40; size++ {
		var pieces []string
		for rest := reply; rest != ""; rest = rest[min(size, len(rest)):] {
			pieces = append(pieces, rest[:min(size, len(rest))])
		}
		if got := strings.Join(layOut(30, pieces...), "\n"); got != whole {
			t.Fatalf("in pieces of %d bytes:\n%s\nwant:\n%s", size, got, whole)
		}
	}
}

func TestRowsFitAndHaveNoControls(t *testing.T) {
	parts := strings.Split("#|- |1. |> |```|`|**|_|[a](|)|\n|\n\n|    |\t|word |日本語|&#27;|\x1b[2J|\r|---|~~|\xff|"+strings.Repeat("x", 50), "|")
	pieces := rapid.SliceOfN(rapid.SampledFrom(append(parts, "| a ", "|-|-|")), 0, 120)
	for seed := range 300 {
		text, width := pieces.Example(seed), 24+seed%60
		for _, row := range layOut(width, text...) {
			if ansi.StringWidth(row) >= width || strings.ContainsFunc(row, unicode.IsControl) {
				t.Fatalf("%q at width %d has the row %q", text, width, row)
			}
		}
	}
}
