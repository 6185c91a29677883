package catalog

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/spool-runtime/spool/events"
)

func priced(ref events.ModelRef, window, maxOutput int, input, output, read, write float64) events.Profile {
	return events.Profile{Model: ref, Window: window, MaxOutput: maxOutput, Priced: true, Input: input, Output: output, CacheRead: read, CacheWrite: write}
}

func TestAModelIsFoundUnderEachOfItsNames(t *testing.T) {
	for _, want := range []events.Profile{
		priced("anthropic/claude-sonnet-5-6", 1_000_000, 128_000, 2, 10, 0.1, 2.5),
		priced("anthropic/claude-sonnet-5-6-20261221", 1_000_000, 128_000, 2, 10, 0.1, 2.5),
		priced("openrouter/anthropic/claude-sonnet-5.6", 1_000_000, 128_000, 2, 10, 0.1, 2.5),
		priced("bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0", 200_000, 64_000, 3, 15, 0.3, 3.75),
		priced("vertex/claude-haiku-4-5@20251001", 200_000, 64_000, 1, 5, 0.1, 1.25),
		priced("openai/gpt-5-mini", 272_000, 128_000, 0.25, 2, 0.025, 0.25),
		priced("azure/gpt-5", 272_000, 128_000, 1.25, 10, 0.125, 1.25),
		priced("openai-responses/gpt-4o-2024-05-13", 128_000, 4096, 5, 15, 5, 5),
		priced("ollama/gpt-5", 0, 0, 0, 0, 0, 0),
		priced("recorded/runs/a.json", 0, 0, 0, 0, 0, 0),
	} {
		if diff := cmp.Diff(want, Profile(want.Model, nil)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestUnknown(t *testing.T) {
	own := []events.Profile{{Model: "openai/empty"}, priced("openai-responses/mine", 1, 0, 1, 1, 0, 0)}
	for _, ref := range []events.ModelRef{
		"", "gpt-5", "openai/", "openai/gpt-5.9", "openai/gpt-5-giant", "openai/gpt-5-2025", "local/deepseek-r1", "openai/gpt-oss-20b",
		"openai/gpt-5-2025-08-07-mini", "anthropic/claude-opus-4-99", "openai/empty", "openai/mine",
	} {
		if got := Profile(ref, own); !got.IsZero() {
			t.Errorf("%q: got %+v", ref, got)
		}
	}
}

func TestOwnEntries(t *testing.T) {
	type entries = []events.Profile
	const chat, responses, dated = "openai/gpt-5", "openai-responses/gpt-5", "openai/gpt-5-2025-08-07"
	const tiered, out = "openai/gpt-6.2-sol", 128_000
	for name, tc := range map[string]struct {
		own  entries
		want events.Profile
	}{
		"window only":      {entries{{Model: chat, Window: 9}}, priced(chat, 9, out, 1.25, 10, 0.125, 1.25)},
		"output only":      {entries{{Model: chat, MaxOutput: 9}}, priced(chat, 272_000, 9, 1.25, 10, 0.125, 1.25)},
		"prices only":      {entries{priced(chat, 0, 0, 2, 3, 0, 0)}, priced(chat, 272_000, out, 2, 3, 2, 2)},
		"free":             {entries{priced(tiered, 0, 0, 0, 0, 0, 0)}, priced(tiered, 922_000, out, 0, 0, 0, 0)},
		"new and unpriced": {entries{{Model: "openai/qwen3:8b", Window: 9}}, events.Profile{Model: "openai/qwen3:8b", Window: 9}},
		"recorded":         {entries{{Model: "recorded/a", Window: 9}}, priced("recorded/a", 9, 0, 0, 0, 0, 0)},
		"the later wins":   {entries{priced(chat, 8, 0, 1, 1, 1, 1), priced(chat, 0, 0, 2, 3, 4, 5)}, priced(chat, 8, out, 2, 3, 4, 5)},
		"both APIs":        {entries{{Model: responses, Window: 9}, priced(chat, 8, 0, 2, 3, 4, 5)}, priced(responses, 9, out, 2, 3, 4, 5)},
		"snapshot":         {entries{{Model: dated, Window: 9}, priced(chat, 8, 0, 2, 3, 4, 5)}, priced(dated, 9, out, 2, 3, 4, 5)},
	} {
		if diff := cmp.Diff(tc.want, Profile(tc.want.Model, tc.own)); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestALongRequestPaysItsTierForAllItsTokens(t *testing.T) {
	for _, tc := range []struct {
		ref   events.ModelRef
		usage events.Usage
		want  float64
	}{
		{"anthropic/claude-haiku-5-5", events.Usage{InputTokens: 100_000, OutputTokens: 1000}, 0.0105},
		{"anthropic/claude-haiku-5-5", events.Usage{InputTokens: 200_000, CacheReadTokens: 150_000, OutputTokens: 1000}, 0.035},
		{"openai/gpt-6.2-sol", events.Usage{InputTokens: 272_000}, 0.544},
		{"openai/gpt-6.2-sol", events.Usage{InputTokens: 300_000, OutputTokens: 1000}, 1.215},
	} {
		if diff := cmp.Diff(tc.want, Profile(tc.ref, nil).Cost(tc.usage), cmpopts.EquateApprox(1e-9, 0)); diff != "" {
			t.Errorf("%s with %+v:\n%s", tc.ref, tc.usage, diff)
		}
	}
}

func TestEntriesArePlausible(t *testing.T) {
	for _, ref := range Models() {
		p := Profile(ref, nil)
		cheaperWhenLong := !p.Long.IsZero() && (p.Long.Prices.Input < p.Input || p.Long.Prices.Output < p.Output)
		if p.Validate() != nil || p.Window < 4096 || p.MaxOutput < 1024 || p.CacheRead > p.Input || p.Input > p.CacheWrite || cheaperWhenLong {
			t.Errorf("implausible: %+v", p)
		}
	}
}

// It reads today's date on purpose: when it fails, generate the catalog again and change the examples.
func TestLong_NoExampleIsRetired(t *testing.T) {
	example := regexp.MustCompile(`\b(anthropic|openai|openai-responses|gemini|deepseek|openrouter)/(\w+/)?(claude|gpt|gemini|deepseek)-[\w.-]*\w`)
	root, found := filepath.Join("..", "..", "..", ".."), 0
	check := func(where string, ref events.ModelRef) {
		found++
		if entry, known := Find(ref); !known || entry.Retired(time.Now()) {
			t.Errorf("%s names %s, which is retired or not in the catalog", where, ref)
		}
	}
	for provider, ref := range load().Examples {
		check("the example of "+provider, ref)
	}
	err := filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && (d.Name() == "testdata" || d.Name() == ".git" || d.Name() == "node_modules"):
			return fs.SkipDir
		case d.IsDir(), d.Name() == "models.json", d.Name() == "generate.py", strings.HasSuffix(path, "_test.go") && d.Name() != "example_test.go":
			return nil
		}
		text, err := os.ReadFile(path)
		for _, ref := range example.FindAll(text, -1) {
			check(path, events.ModelRef(ref))
		}
		return err
	})
	if err != nil || found < 10 {
		t.Errorf("found %d examples, and the error %v", found, err)
	}
}
