package merge_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"pgregory.net/rapid"

	"github.com/spool-runtime/spool/runners/internal/agentexport/merge"
)

var wanted = []merge.Setting{{Path: []string{"a", "list"}, Value: []byte(`"x"`), Item: true}, {Path: []string{"a", "k"}, Value: []byte(`{"n":1}`)}}

type opener func([]byte) (*merge.File, error)

func apply(open opener, text string, wanted, owned []merge.Setting) (string, []merge.Setting, error) {
	f, err := open([]byte(text))
	if err != nil {
		return "", nil, err
	}
	outcome, err := f.Apply(wanted, owned)
	return string(f.Bytes()), outcome.Owned, err
}

func TestAddAndTakeBack(t *testing.T) {
	t.Parallel()
	const added = "  list:\n    - \"x\"\n  k:\n    \"n\": 1\n"
	for _, c := range []struct {
		open                   opener
		before, after, removed string
	}{
		{merge.YAML, "", "a:\n" + added, "a:\n  list: []\n"},
		{merge.YAML, "# only", "# only\na:\n" + added, "# only\na:\n  list: []\n"},
		{merge.YAML, "a: ~ # c\nb: 1\n", "a: # c\n" + added + "b: 1\n", "a: # c\n  list: []\nb: 1\n"},
		{merge.YAML, "\uFEFFa:\r\n list:\r\n - y\r\n", "\uFEFFa:\r\n list:\r\n - y\r\n - \"x\"\r\n k:\r\n   \"n\": 1\r\n", "\uFEFFa:\r\n list:\r\n - y\r\n"},
		{merge.YAML, "a: {list: [\"é]\\n\"]} # ]\n", "a: {list: [\"é]\\n\", \"x\"], \"k\": {\"n\": 1}} # ]\n", "a: {list: [\"é]\\n\"]} # ]\n"},
		{merge.YAML, "a:\n  list: [\n    y, # c\n  ]\n  k: 2\n", "a:\n  list: [\n    y, # c\n  \"x\"]\n  k: 2\n", "a:\n  list: [\n    y, # c\n  ]\n  k: 2\n"},
		{merge.YAML, "b: >\n  one\n\n  two\n...\n", "b: >\n  one\n\n  two\na:\n" + added + "...\n", "b: >\n  one\n\n  two\na:\n  list: []\n...\n"},
		{merge.JSONC, "{\"a\": {\"k\": 2, \"list\": [\n  \"y\" // c\n]}}", "{\"a\": {\"k\": 2, \"list\": [\n  \"y\", // c\n  \"x\"\n]}}\n", "{\"a\": {\"k\": 2, \"list\": [\n  \"y\" // c\n]}}\n"},
		{merge.JSONC, "// only", "// only\n{\n  \"a\": {\n    \"list\": [\n      \"x\"\n    ],\n    \"k\": {\n      \"n\": 1\n    }\n  }\n}\n", "// only\n{\n  \"a\": {\n    \"list\": [\n    ]\n  }\n}\n"},
	} {
		after, owned, err := apply(c.open, c.before, wanted, nil)
		if err != nil || after != c.after {
			t.Errorf("%q became %q (%v), want %q", c.before, after, err, c.after)
			continue
		}
		if again, still, err := apply(c.open, after, wanted, owned); err != nil || again != after || !reflect.DeepEqual(still, owned) {
			t.Errorf("%q changed again, to %q (%v)", after, again, err)
		}
		if removed, _, err := apply(c.open, after, nil, owned); err != nil || removed != c.removed {
			t.Errorf("%q went back to %q (%v), want %q", after, removed, err, c.removed)
		}
	}
}

func TestCommentsInsideWhatIsRemovedStay(t *testing.T) {
	t.Parallel()
	for text, open := range map[string]opener{
		"a:\n  k: # one\n    # two\n    n: 1 # three\n":                 merge.YAML,
		"{\"a\": {\n// one\n\"k\": {/* two */ \"n\": 1 // three\n}}}\n": merge.JSONC,
	} {
		got, _, err := apply(open, text, nil, wanted)
		if err != nil || strings.Contains(got, "1") || !strings.Contains(got, "one") || !strings.Contains(got, "two") || !strings.Contains(got, "three") {
			t.Errorf("%q became %q (%v)", text, got, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		open       opener
		text, want string
	}{
		{merge.YAML, "a: &x\n  b: hush\nc: *x\n", "a has an anchor"},
		{merge.YAML, "b: &x\n  list: [hush]\na:\n  <<: *x\n", "without anchors"},
		{merge.YAML, "a: 1\n---\nb: hush\n", "several documents"},
		{merge.YAML, "b: 1\nb: hush\n", "line 2"},
		{merge.YAML, "- hush\n", "not a setting"},
		{merge.YAML, "a: " + strings.Repeat("[", 1000), "nested"},
		{merge.YAML, strings.Repeat("- ", 1000), "nested"},
		{merge.JSONC, `{"a":` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + "}", "nested"},
		{merge.JSONC, `["hush"]`, "not an object"},
		{merge.JSONC, `{"a": "hush"}`, "a does not hold keys"},
		{merge.JSONC, `{"a": hush`, "line 1"},
		{merge.JSONC, strings.Repeat(" ", 300<<10), "256 KiB"},
	} {
		if _, _, err := apply(c.open, c.text, wanted, nil); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%.40q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	t.Parallel()
	pieces := rapid.SampledFrom([]string{"\"", "'", "\\", "\n", "\r", "\t", ": ", " #", "---", "{", "]", "*a", "&a", "no", "1", " ", "\x1b", "\x7f", "\u0085", "\u2028", "\uFEFF", "é", "😀", "<<", `\u0041`})
	rapid.Check(t, func(t *rapid.T) {
		text := "k" + strings.Join(rapid.SliceOfN(pieces, 0, 6).Draw(t, "text"), "")
		for _, format := range []struct {
			open   opener
			decode func([]byte, any) error
		}{{merge.YAML, yaml.Unmarshal}, {merge.JSONC, json.Unmarshal}} {
			out, _, err := apply(format.open, "", []merge.Setting{{Path: []string{text}, Value: []byte(merge.Quote(text[1:]))}}, nil)
			var got map[string]string
			if err != nil || format.decode([]byte(out), &got) != nil || !reflect.DeepEqual(got, map[string]string{text: text[1:]}) {
				t.Fatalf("%q was written as %q, and read as %q (%v)", text, out, got, err)
			}
		}
	})
}

func TestBlock(t *testing.T) {
	t.Parallel()
	const block = "<!-- spool:begin a -->\nnew\n\\<!-- spool:end a -->\n<!-- spool:end a -->\n"
	for before, want := range map[string]string{
		"":                    block,
		"caf\xe9":             "caf\xe9\n\n" + block,
		"\xff\xfex\x00\n\x00": "x\n\n" + block,
		"x\r\n":               strings.ReplaceAll("x\n\n"+block, "\n", "\r\n"),
		"x\r\n\n<!-- spool:begin a -->\nold\n<!-- spool:end a -->\ny": "x\r\n\n" + block + "y",
	} {
		if got, err := merge.Block([]byte(before), "a", "new\n<!-- spool:end a -->"); err != nil || string(got) != want {
			t.Errorf("%q became %q (%v), want %q", before, got, err, want)
		}
	}
}
