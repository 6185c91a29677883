package ingest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
)

func records(t *testing.T, body, contentType string, selector events.Text) string {
	found, err := recordsOf(t.Context(), []byte(body), contentType, must(parseSelector(selector)))
	if err != nil {
		return "error: " + err.Error()
	}
	return fmt.Sprint(found)
}

func TestRecords(t *testing.T) {
	t.Parallel()
	const feed = `{"items": [{"z": 12345678901234567890, "a": "<\n>"}, [1, 2]], "none": null, "empty": []}`
	const both = `[{"z":12345678901234567890,"a":"<\n>"} [1,2]]`
	deep := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	for _, test := range []struct{ body, contentType, selector, want string }{
		{feed, "", "$.items", both}, {feed, "", "$.items[*]", both}, {"\ufeff" + feed + "\r\n", "", "$['items']", both},
		{feed, "", "$.none", "[]"}, {feed, "", "$.empty[*]", "[]"}, {feed, "", "$.items[?@.z<0]", "[]"},
		{feed, "", "$.rows[*]", "error: the response has nothing at $[\"rows\"]"},
		{`[1, 2]`, "", "", "[[1,2]]"}, {`[1, 2]`, "", "$", "[1 2]"},
		{"<p>a & b\n", "text/html", "", `["<p>a & b\n"]`}, {"caf\xe9", "text/plain; charset=latin1", "", `["café"]`},
		{"\xff\xfe[\x001\x00]\x00", "", "$", "[1]"}, {"caf\xe9", "", "", "error: the response is not text"}, {" ", "", "", "error: the response is empty"},
		{`{"a":`, "text/plain", "", "error: the response is not valid JSON"}, {"oops", "application/ld+json", "", "error: the response is not valid JSON"},
		{"<html>", "text/html", "$.a", "error: the response is not valid JSON"},
		{deep(maxDepth), "", "", "[[["}, {deep(maxDepth + 1), "", "", "error: the response nests more than 128"},
	} {
		if got := records(t, test.body, test.contentType, events.Text(test.selector)); !strings.HasPrefix(got, test.want) {
			t.Errorf("%.40q at %s: got %s, want %s", test.body, test.selector, got, test.want)
		}
	}
}

// The library works on a tree, and is the reference for what is selected from the text.
func TestSelectorsAgreeWithTheLibrary(t *testing.T) {
	t.Parallel()
	const document raw = `{"min":2,"a\"":{"id":"]},:\\"},"\u0069tems":[{"id":1,"tags":["x",{"id":[]}]},{},{"id":3,"tags":[]},4,"",null,[{"id":5}]]}`
	for _, selector := range []events.Text{
		"$.*", "$..*", "$..id", "$.items[*].tags[*]", "$.items[1:5:2]", "$.items[::-1]", "$.items[0,-1,0]", `$['a"','min']`, "$.items[?@.id]",
		"$.items[?@.id>$.min].id", "$..[?@.id==5]", "$.items[?length(@.tags)>0]", "$..[0]", "$.min.*", "$[?@.id]",
	} {
		query := must(parseSelector(selector))
		var got, want []string
		for _, record := range must(selectRecords(t.Context(), query, document)) {
			got = append(got, fmt.Sprintf("%#v", record.decoded()))
		}
		for _, value := range query.Select(nil, document.decoded()) {
			want = append(want, fmt.Sprintf("%#v", value))
		}
		slices.Sort(got) // the library takes an object's members in no order
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", selector, got, want)
		}
	}
}

func TestLimitsOfASelection(t *testing.T) {
	t.Parallel()
	step := selection{ctx: t.Context(), found: make([]raw, maxRecords-1, maxRecords+1)}
	all := func(_, _ raw) bool { return true }
	if at, over := step.keep("[1]", all), step.keep("[1]", all); at != nil || over == nil {
		t.Errorf("at the limit: %v; over it: %v", at, over)
	}
	const size = maxSelected >> 10
	body := `[["` + strings.Repeat("a", size-2) + `",1]]`
	times := "$[" + strings.Repeat("0,", 31) + "0][" + strings.Repeat("0,", 31) + "0"
	for selector, fits := range map[string]bool{times + "]": true, times + ",1]": false} {
		if _, err := recordsOf(t.Context(), []byte(body), "", must(parseSelector(events.Text(selector)))); (err == nil) != fits {
			t.Errorf("fits: %t, but got %v", fits, err)
		}
	}
}

func TestANewRecordLeavesMostBlobsAlone(t *testing.T) {
	t.Parallel()
	all := make([]raw, 1500)
	for i := range all {
		all[i] = raw(fmt.Sprintf(`"%d%s"`, i, strings.Repeat(" ", 4000)))
	}
	lines := 0
	put := func(blob []byte) (events.Hash, error) {
		lines += strings.Count(string(blob), "\n")
		return events.Sum(blob), nil
	}
	before, after := must(pack(all[1:], nil, put)), must(pack(all, nil, put))
	if lines != 2*len(all)-1 || len(before) < 3 || !slices.Equal(before[1:], after[1:]) {
		t.Errorf("%d lines, in %v and then %v", lines, before, after)
	}
}
