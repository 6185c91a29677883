package tree_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/bench/mutate"
	"github.com/spool-runtime/spool/events/text"
	"github.com/spool-runtime/spool/events/text/tree"
)

func TestValuesAreWhole(t *testing.T) {
	t.Parallel()
	for written, want := range map[string]string{
		"Sorts imports. Use when: a file changes": "Sorts imports. Use when: a file changes",
		"Use when:":                        "Use when:",
		"It's \"this\": a\\n b":            "It's \"this\": a\\n b",
		"One\n  Use when: two\n  three":    "One Use when: two three",
		"Fixes bug #12 quickly":            "Fixes bug #12 quickly",
		"plain # note: a comment":          "plain",
		"[number] [priority]":              "[number] [priority]",
		"`go vet` and more":                "`go vet` and more",
		"**Always** use it":                "**Always** use it",
		`"quoted: \"text\""`:               `quoted: "text"`,
		"'quoted: it''s' # note":           "quoted: it's",
		">-\n  folded: one\n  two":         "folded: one two",
		"|\n  kept\n  ---\n  key: b: c":    "kept\n---\nkey: b: c",
		"\n  on the next line":             "on the next line",
		"see https://example.com/a#b, 1:2": "see https://example.com/a#b, 1:2",
		"1.10":                             "1.10",
	} {
		doc, err := tree.ParseFrontMatter("\n--- \nkey: " + written + "\nNext-Key: x\n---\nbody\n---\nmore")
		if err != nil || len(doc.Fields) != 2 {
			t.Errorf("%q: got %+v, %v", written, doc, err)
			continue
		}
		if got := doc.Fields[0].Text; got != want {
			t.Errorf("%q: got %q, want %q", written, got, want)
		}
		if next := doc.Fields[1]; next.Key != "next_key" || next.Line != 4+strings.Count(written, "\n") || doc.Body != "body\n---\nmore" {
			t.Errorf("%q: then got %+v and body %q", written, next, doc.Body)
		}
	}
}

func TestNoBreakSpacesLayOutLikeSpaces(t *testing.T) {
	t.Parallel()
	doc, err := tree.ParseFrontMatter("---\na:\n\u00A0\u00A0b:\u00A0c\u00A0d\n---")
	if err != nil || len(doc.Fields) != 1 || len(doc.Fields[0].Children) != 1 || doc.Fields[0].Children[0].Text != "c\u00A0d" {
		t.Errorf("got %+v, %v", doc, err)
	}
}

func TestFrontMatterIsOptional(t *testing.T) {
	t.Parallel()
	for source, body := range map[string]string{
		"": "", "a\n---\nb: c\n---": "a\n---\nb: c\n---", "---\n---\nb": "b", "---\n# note\n---": "",
	} {
		if doc, err := tree.ParseFrontMatter(source); err != nil || len(doc.Fields) != 0 || doc.Body != body {
			t.Errorf("%q: got %+v, %v", source, doc, err)
		}
	}
}

func TestFaultsHaveTheirLine(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		source string
		line   int
		want   string
	}{
		"no end":         {"\n---\na: b\n", 2, "no end"},
		"open quote":     {"---\na: b\nc: \"d\n---", 3, "key: value"},
		"open list":      {"---\na: b\nc: [d\n---", 3, "key: value"},
		"twice":          {"---\na-b: 1\nA_b: 2\n---", 3, "also set on line 2"},
		"not a map":      {"---\njust text\n---", 2, "not a key"},
		"indented key":   {"---\ndescription: a: b\n  tools: c\n---", 2, "key: value"},
		"tab":            {"---\na:\n\tb: c\n---", 3, "indent with spaces"},
		"title above":    {"# Title\n---\ntools: a\n---", 3, "outside the front matter"},
		"no first fence": {"name: a\nb: c\n---\nbody", 1, "outside the front matter"},
		"doubled fence":  {"---\n---\nname: a\n\n---", 3, "outside the front matter"},
		"escape code":    {"---\n\x1b[1ma\x1b[0m: b\n---", 2, "escape code"},
		"large":          {"---\na: " + strings.Repeat("x", 33<<10) + "\n---", 1, "over 32 KiB"},
		"deep lists":     {"---\na: " + strings.Repeat("[", 30000) + "\n---", 2, "simplify"},
		"deep maps":      {"---\na: " + strings.Repeat("{a: ", 7000) + "\n---", 2, "simplify"},
		"deep blocks":    {"---\na:\n" + strings.Repeat("- ", 15000) + "x\n---", 3, "simplify"},
	} {
		_, err := tree.ParseFrontMatter(c.source)
		if fault, ok := errors.AsType[*text.Error](err); !ok || fault.Line != c.line || !strings.Contains(fault.Message, c.want) {
			t.Errorf("%s: got %v, want line %d and %q", name, err, c.line, c.want)
		}
	}
}

func TestAliasesAreNotExpanded(t *testing.T) {
	t.Parallel()
	source := "---\nk0: &k0 [x, x]\n"
	for i := 1; i < 64; i++ {
		source += fmt.Sprintf("k%d: &k%[1]d [*k%d, *k%[2]d]\n", i, i-1)
	}
	doc, err := tree.ParseFrontMatter(source + "---")
	if err != nil {
		t.Fatal(err)
	}
	if items := doc.Fields[63].Children; len(items) != 2 || items[0].Kind != tree.Opaque {
		t.Errorf("got %+v", items)
	}
}

func FuzzParseFrontMatter(f *testing.F) {
	for _, seed := range mutate.Corpus([]string{"a: b: c\n  d", "a: >-\n  b\nc: [d, {e: f}]", "a: &x !!str b\n? c\n: *x\n<<: *x", "a:\n  - 'b'\n  - \"\\x41\"\n...\n%YAML 1.2"}, 1000) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, yaml string) {
		_, err := tree.ParseFrontMatter("---\n" + yaml + "\n---\n")
		if fault, ok := errors.AsType[*text.Error](err); err != nil && (!ok || fault.Line < 1 || strings.Contains(fault.Message, "\n")) {
			t.Errorf("got %#v", err)
		}
	})
}
