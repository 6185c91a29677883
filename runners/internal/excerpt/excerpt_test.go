package excerpt

import "testing"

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
