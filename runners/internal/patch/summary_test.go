package patch

import (
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
)

func TestSummary(t *testing.T) {
	got := Summary(between(
		tree{"binary": file("\x00"), "edit": file("1\n2\n3\n4\n5\n6\n7\n8\n9\n"), "gone": file("x\n"), "mode": file("x")},
		tree{"d/link": link("x"), "edit": file("1\n2\n3\n4\né\n6\n7\n8\n9\n"), "lost": {data: "?", lost: true}, "mode": script("x")},
	))
	want := &events.Diff{Omitted: 2, Files: []events.FileDiff{
		{Path: "d/link", Kind: events.DiffCreate, Added: 1, Patch: "@@ -0,0 +1 @@\n+x\n\\ No newline at end of file\n"},
		{Path: "edit", Kind: events.DiffEdit, Added: 1, Removed: 1, Patch: "@@ -2,7 +2,7 @@\n 2\n 3\n 4\n-5\n+é\n 6\n 7\n 8\n"},
		{Path: "gone", Kind: events.DiffDelete, Removed: 1, Patch: "@@ -1 +0,0 @@\n-x\n"},
		{Path: "mode", Kind: events.DiffEdit},
	}}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v\nwant %+v", got, want)
	}
	if got := Summary([]events.Change{{Path: "d", After: events.FileState{Kind: events.FileDir}}}, nil); got != nil {
		t.Fatalf("a directory alone gave %+v", got)
	}
}

func TestSummaryLimitsFiles(t *testing.T) {
	for name, c := range map[string]struct {
		count         int
		data          string
		listed, reads int
	}{
		"16 files":      {16, "x", 16, 16},
		"17 files":      {17, "x", 16, 16},
		"128 KiB":       {1, strings.Repeat("x", 128<<10), 1, 1},
		"a byte more":   {1, strings.Repeat("x", 128<<10+1), 0, 0},
		"many binaries": {1000, "\x00", 0, maxTries},
	} {
		after := tree{}
		for i := range c.count {
			after[fmt.Sprint(i)] = file(c.data)
		}
		changes, content := between(nil, after)
		reads := 0
		got := Summary(changes, func(image events.FileState) ([]byte, error) {
			reads++
			return content(image)
		})
		if len(got.Files) != c.listed || got.Omitted != c.count-c.listed || reads != c.reads {
			t.Errorf("%s: %d listed, %d omitted, %d read", name, len(got.Files), got.Omitted, reads)
		}
	}
}

func TestSummaryLimitsCharacters(t *testing.T) {
	const start = "@@ -0,0 +1,2 @@\n+x\n"
	full := strings.Repeat("é", 24_000-len(start+"+\n")) + "\n"
	for name, c := range map[string]struct {
		after     tree
		patches   string
		added     int
		truncated bool
	}{
		"exactly full":     {tree{"a": file("x\n" + full)}, start + "+" + full, 2, false},
		"a character more": {tree{"a": file("x\né" + full)}, start, 2, true},
		"a file more":      {tree{"a": file("x\n" + full), "b": file("y\n")}, start + "+" + full, 3, true},
		"one long line":    {tree{"a": file(strings.Repeat("x", 24_000))}, "", 1, true},
	} {
		got := Summary(between(nil, c.after))
		patches, added := "", 0
		for _, f := range got.Files {
			patches, added = patches+string(f.Patch), added+f.Added
		}
		if patches != c.patches || added != c.added || got.Truncated != c.truncated {
			t.Errorf("%s: %d bytes of patch, %d added, truncated %v", name, len(patches), added, got.Truncated)
		}
	}
}

func TestSummaryOmitsWhatCannotBeRead(t *testing.T) {
	changes, _ := between(nil, tree{"a": file("x"), "b": link("x")})
	for name, content := range map[string]Content{
		"error": func(events.FileState) ([]byte, error) { return nil, io.ErrNoProgress },
		"panic": func(events.FileState) ([]byte, error) { panic("broken") },
	} {
		if got := Summary(changes, content); len(got.Files) != 1 || got.Omitted != 1 {
			t.Errorf("%s: %+v", name, got)
		}
	}
}
