package witness

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func open(tb testing.TB, dir string) *Journal {
	journal, err := Open(dir)
	check(tb, err)
	tb.Cleanup(func() { journal.Close() })
	return journal
}

func commit(session int, seq uint64) Entry {
	return Of("SPOOL_LOG_0", seq, fmt.Sprint("spool.log.0.default.s", session), nil)
}

func TestHeadFollowsAnotherProcessThroughCompactions(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	writer, reader := open(t, dir), open(t, dir)
	want := map[string]Entry{}
	wantHead := func(subject string) {
		got, err := reader.Head(subject)
		check(t, err)
		if diff := cmp.Diff(want[subject], got); diff != "" {
			t.Fatalf("the head of %s (-want +got):\n%s", subject, diff)
		}
	}
	for seq := range uint64(300) {
		entry := commit(random.IntN(5), seq+1)
		// The reader may see a line before all of it is there.
		line := encode([]Entry{entry})
		half := random.IntN(len(line))
		_, err := writer.file.Write(line[:half])
		check(t, err)
		if random.IntN(3) == 0 {
			wantHead(entry.Subject)
		}
		_, err = writer.file.Write(line[half:])
		check(t, err)
		want[entry.Subject] = entry
		if random.IntN(20) == 0 {
			check(t, writer.Compact())
		}
	}
	for subject := range want {
		wantHead(subject)
	}
}

// BenchmarkHead is a process's first look at a journal of 10,000 sessions, and a later one after a write.
func BenchmarkHead(b *testing.B) {
	dir := b.TempDir()
	journal := open(b, dir)
	for session := range 10_000 {
		check(b, journal.Append(commit(session, uint64(session+1))))
	}
	check(b, journal.Compact())
	entry := commit(0, 20_000)
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			journal.read = progress{summary: NewSummary()}
			_, err := journal.Head(entry.Subject)
			check(b, err)
		}
	})
	b.Run("later", func(b *testing.B) {
		for b.Loop() {
			check(b, journal.Append(entry))
			_, err := journal.Head(entry.Subject)
			check(b, err)
		}
	})
}
