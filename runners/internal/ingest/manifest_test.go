package ingest

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
)

const sample = `sourceKey: advisories
title: Security advisories
fetch: { url: "https://example.com/a.json", headers: { Accept: application/json, X-Team: "7" } }
cadence: { kind: interval, expression: 15m }
changeDetection: { strategy: etag }
catalog: { targetIndex: advisories, provenanceTag: example-feed }
recordSelector: $.items[*]
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestSpellingsGiveOneManifest(t *testing.T) {
	t.Parallel()
	want := events.Manifest{
		Key: "advisories", Title: "Security advisories", Index: "advisories", Tag: "example-feed", Selector: "$.items[*]",
		Fetch:   events.Fetch{URL: "https://example.com/a.json", Method: "GET", Headers: []events.Header{{Name: "Accept", Value: "application/json"}, {Name: "X-Team", Value: "7"}}},
		Cadence: events.Cadence{Kind: events.CadenceInterval, Expression: "15m"}, Detection: events.DetectETag,
	}
	const asJSON = `{ // the feed
	"$schema": "x", "sourceKey": "advisories", "title": "Security\u0020advisories", "summary": null,
	"fetch": {"url": "https:\/\/example.com/a.json", "headers": {"X-Team": "7", "Accept": "application/json"}},
	"cadence": {"kind": "interval", "expression": "15m"}, "changeDetection": {"strategy": "etag"},
	"catalog": {"targetIndex": "advisories", "provenanceTag": "example-feed"}, "recordSelector": "$.items[*]",
} // end`
	for file, source := range map[string]string{
		"flow.yaml": sample, "a.JSON": asJSON, "json.txt": asJSON,
		"block.yml": "%YAML 1.2\n---\n# the feed\nsource_key: advisories # its key\n\nTitle: >\n  Security\n  advisories\nfetch:\n  url: https://example.com/a.json\n  method: get\n" +
			"  headers:\n    X-Team: '7'\n    Accept: application/json\ncadence:\n  kind: Interval\n  expression: 15m\nchange-detection:\n  strategy: ETag\n" +
			"catalog:\n  targetIndex: advisories\n  provenanceTag: example-feed\nrecordSelector: \"$.items[*]\"\n...\n",
	} {
		if got, err := Parse(file, source); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", file, got, err)
		}
	}
}

// with returns the sample as JSON, with the value at a dotted path replaced.
func with(path string, value any) string {
	root := map[string]any{
		"sourceKey": "k", "title": "t", "fetch": map[string]any{"url": "https://example.com/", "method": "POST", "credential": "KEY"},
		"cadence": map[string]any{"kind": "cron", "expression": "0 0 * * *"}, "changeDetection": map[string]any{"strategy": "etag"},
		"catalog": map[string]any{"targetIndex": "i", "provenanceTag": "p"},
	}
	if section, key, nested := strings.Cut(path, "."); nested {
		root[section].(map[string]any)[key] = value
	} else {
		root[path] = value
	}
	return string(must(json.Marshal(root)))
}

func faultyFields(source string) string {
	_, err := Parse("m.yaml", source)
	faults, _ := errors.AsType[events.Faults](err)
	if err != nil && (faults == nil || !errors.Is(err, events.ErrInvalid)) {
		return err.Error()
	}
	var fields []string
	for _, fault := range faults {
		fields = append(fields, fault.Field)
	}
	return strings.Join(fields, " ")
}

func TestLimitsAtTheirEdges(t *testing.T) {
	t.Parallel()
	fill := func(start, end string) func(int) any {
		return func(n int) any { return start + strings.Repeat("é", n-len(start+end)) + end }
	}
	token := func(n int) any { return strings.Repeat("a", n) }
	for _, limit := range []struct {
		path, field string
		most        int
		of          func(n int) any
	}{
		{path: "sourceKey", most: 200}, {path: "title", most: 200}, {path: "summary", most: 1000}, {path: "fetch.body", most: 16000, of: fill("", "")},
		{path: "catalog.targetIndex", most: 200}, {path: "catalog.provenanceTag", most: 200},
		{path: "fetch.url", most: 2000, of: fill("https://example.com/", "")}, {path: "recordSelector", most: 500, of: fill("$['", "']")},
		{path: "fetch.credential", most: 200, of: token}, {path: "fetch.credentialHeader", most: 200, of: token},
		{path: "cadence.expression", most: 200, of: func(n int) any { return "0 0 * *" + strings.Repeat(" ", n-8) + "*" }},
		{"fetch.headers", "fetch.headers.A", 200, func(n int) any { return map[string]any{"A": token(n)} }},
		{"fetch.headers", "fetch.headers." + token(40).(string), 200, func(n int) any { return map[string]string{token(n).(string): "v"} }},
		{path: "fetch.headers", most: 50, of: func(n int) any {
			headers := map[string]string{}
			for i := range n {
				headers[fmt.Sprint("H", i)] = "v"
			}
			return headers
		}},
	} {
		if limit.of == nil {
			limit.of = fill("", "")
			if got := faultyFields(with(limit.path, "")) + "," + faultyFields(with(limit.path, "x")); got != limit.path+"," {
				t.Errorf("%s with 0 and with 1 character: faults in %q", limit.path, got)
			}
		}
		if limit.field == "" {
			limit.field = limit.path
		}
		if at, over := faultyFields(with(limit.path, limit.of(limit.most))), faultyFields(with(limit.path, limit.of(limit.most+1))); at != "" || over != limit.field {
			t.Errorf("%s: faults in %q at %d, and in %q over it", limit.path, at, limit.most, over)
		}
	}
}

func TestEachFaultNamesItsField(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ source, want string }{
		{with("sourceKey", 12), "sourceKey"}, {with("title", "a\nb"), "title"}, {with("summary", true), "summary"},
		{with("provenance", map[string]any{}), "provenance"}, {with("catalog.provenance", "x"), "catalog.provenance"}, {with("fetch.uri", "x"), "fetch.uri"},
		{with("fetch", "https://example.com"), "fetch"}, {with("fetch.url", "/feed"), "fetch.url"}, {with("fetch.url", "file:///etc/hosts"), "fetch.url"},
		{with("fetch.url", "https://example.com:0/"), "fetch.url"}, {with("fetch.method", "PUT"), "fetch.method"},
		{with("fetch.headers", []string{"A: b"}), "fetch.headers"}, {with("fetch.headers", map[string]any{"A": 1}), "fetch.headers.A"},
		{with("fetch.headers", map[string]any{"A": "x\r\nB: y", "Host": "h", "a b": ""}), "fetch.headers.A fetch.headers.Host fetch.headers.a b"},
		{with("fetch.credential", "Bearer abc"), "fetch.credential"}, {with("cadence.kind", "daily"), "cadence.kind"},
		{with("cadence.expression", "15m"), "cadence.expression"}, {with("changeDetection.strategy", "mtime"), "changeDetection.strategy"},
		{with("recordSelector", "items"), "recordSelector"},
		{sample + "title: again\n", "title"}, {strings.Replace(sample, "headers:", "body: x, headers:", 1), "fetch.body"},
		{strings.Replace(sample, "Security advisories", "*alias", 1), "title"},
		{"title: t", "sourceKey fetch.url cadence.kind cadence.expression changeDetection.strategy catalog.targetIndex catalog.provenanceTag"},
	} {
		if got := faultyFields(test.source); got != test.want {
			t.Errorf("faults in %q, want %q, for %s", got, test.want, test.source)
		}
	}
	for source, want := range map[string]string{
		"": "no keys", "- a": "no keys", "a: [": "not valid YAML", sample + "---\n" + sample: "several documents",
		"a: " + strings.Repeat("[", maxTokens-1): "over 2000", "a: " + strings.Repeat("[", maxTokens-2): "not valid YAML",
	} {
		if got := faultyFields(source); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnInlineSecretIsRefusedAndNotShown(t *testing.T) {
	t.Parallel()
	for _, source := range []string{
		with("fetch.url", "https://ann:hunter2@example.com/"), with("fetch.headers", map[string]string{"authorization": "hunter2"}),
		with("fetch.headers", map[string]string{"Cookie": "hunter2"}), with("fetch.headers", map[string]string{"X-API-Key": "hunter2"}),
	} {
		if _, err := Parse("m.json", source); err == nil || !strings.Contains(err.Error(), "fetch.credential") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", source, err)
		}
	}
}
