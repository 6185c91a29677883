package patch

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

func TestCompareRebuildsTheNewLines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		distinct := rapid.SampledFrom([]int{2, 5, 50, 1000}).Draw(t, "distinct")
		lines := func() []string {
			out := make([]string, random.IntN(600))
			for i := range out {
				out[i] = strconv.Itoa(random.IntN(distinct))
			}
			return out
		}
		before, after := lines(), lines()
		var got []string
		at := 0
		for _, e := range compare(before, after) {
			got = append(got, before[at:e.Start]...)
			if len(got) != e.ReplStart {
				t.Fatalf("%+v comes after %d new lines", e, len(got))
			}
			got, at = append(got, after[e.ReplStart:e.ReplEnd]...), e.End
		}
		got = append(got, before[at:]...)
		if !slices.Equal(got, after) {
			t.Fatalf("got %q, want %q", got, after)
		}
	})
}

func TestCompareKeepsScatteredEditsSmall(t *testing.T) {
	for name, c := range map[string]struct{ lines, distinct int }{"unique lines": {30_000, 30_000}, "repeated lines": {3000, 97}} {
		before := make([]string, c.lines)
		for i := range before {
			before[i] = strconv.Itoa(i % c.distinct)
		}
		after := slices.Clone(before)
		for i := 0; i < len(after); i += 10 {
			after[i] = "new"
		}
		if got, want := cost(compare(before, after)...), c.lines/5; got > want+want/10 {
			t.Errorf("%s: %d lines added and removed, want about %d", name, got, want)
		}
	}
}
