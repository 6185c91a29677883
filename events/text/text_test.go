package text_test

import (
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events/text"
)

func TestDecodeGoesByTheMarkAlone(t *testing.T) {
	for data, want := range map[string]string{
		"":                              "",
		"a":                             "a",
		"\xef\xbb\xbf":                  "",
		"\xef\xbb\xbfé\r\n":             "é\r\n",
		"\xef\xbb\xbf\xef\xbb\xbfa":     "a",
		"a\xef\xbb\xbf":                 "a\uFEFF",
		"\xef\xbb\xbfcaf\xe9":           "caf\xe9",
		"\xff\xfeh\x00\xe9\x00":         "hé",
		"\xfe\xff\x00h\xd8\x3d\xde\x00": "h😀",
		"\xff\xfeh\x00\xe9":             "h\uFFFD",
		"h\x00i\x00":                    "h\x00i\x00",
		"\xff\xfe" + strings.Repeat("\xac\x20", 5000): strings.Repeat("€", 5000),
	} {
		if got := text.Decode(data); got != want {
			t.Errorf("%.40q: got %.40q, want %.40q", data, got, want)
		}
	}
}

func TestCheckNamesTheLine(t *testing.T) {
	if err := text.Check("é\uFFFD\r\n"); err != nil {
		t.Error(err)
	}
	for s, want := range map[string]string{
		"a\ncaf\xe9": "f:2: this line is not valid UTF-8",
		"h\x00i\x00": "f:1: this line has a NUL byte",
	} {
		if got := text.InFile("f", text.Check(s)); !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %q, want %q", s, got, want)
		}
	}
}
