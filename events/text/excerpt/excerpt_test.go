package excerpt

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestNoCharacterIsSplit(t *testing.T) {
	for n, want := range [][3]string{
		{"", "", "…"}, {"a", "b", "a…"}, {"a", "b", "a…"}, {"a", "b", "a…"}, {"a€", "€b", "a€…"}, {"a€b", "a€b", "a€b"},
	} {
		if got := [3]string{Head("a€b", n), Tail("a€b", n), Marked("a€b", n)}; got != want {
			t.Errorf("%d bytes: got %q, want %q", n, got, want)
		}
	}
}

func TestBytesThatAreNotUTF8AreKept(t *testing.T) {
	const stray = "\x80\x80\x80\x80\x80\x80\x80\x80"
	if head, tail := Head(stray, 6), Tail(stray, 6); len(head) != 6 || len(tail) != 3 {
		t.Errorf("got %q and %q", head, tail)
	}
}

func TestEachKindOfLimit(t *testing.T) {
	got := []string{
		Within("abc€", 6), Within("a€€b", 6), Ends("a€b", 5, "~"), Ends("ab€€cd", 7, "~"), Runes("é€", 2), Runes("é€b", 2),
		Line(" a \n\tb ", 3), Line("a\nb€ c", 4), Columns("日本語", 6), Columns("日本語", 5),
		TrimPartialEnd("a€"), TrimPartialEnd("a€"[:3]), TrimPartialStart("€a"[1:]),
	}
	want := []string{
		"abc€", "a…", "a€b", "ab~cd", "é€", "é€…",
		"a b", "a b…", "日本語", "日本…",
		"a€", "a", "a",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
