package recording_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"pgregory.net/rapid"

	"github.com/spool-runtime/spool/bench/mutate"
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/runners/internal/recording"
)

// fixture is a file of testdata: a recording, and how [describe] shows it.
type fixture struct {
	name, want string
	file       []byte
}

func fixtures(t testing.TB) []fixture {
	paths, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no fixtures: %v", err)
	}
	var all []fixture
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, fixture{filepath.Base(path), string(archive.Files[1].Data), archive.Files[0].Data})
	}
	return all
}

func describe(rec *recording.Recording) string {
	var out strings.Builder
	line := func(format string, args ...any) {
		out.WriteString(strings.TrimRight(fmt.Sprintf(format, args...), " ") + "\n")
	}
	line("%s %s", rec.Format, rec.Model)
	if rec.System != "" {
		line("system %q", rec.System)
	}
	for _, tool := range rec.Tools {
		line("tool %s %s %s", tool.Name, tool.Schema, tool.Description)
	}
	for i, turn := range rec.Turns {
		line("turn %d", i+1)
		for _, input := range turn.Inputs {
			line("  user %q", input)
		}
		results := turn.Results
		for _, b := range turn.Reply.Blocks {
			if b.Kind != events.BlockCall {
				line("  %s %q", b.Kind, b.Text)
				continue
			}
			line("  call %s %s %s -> %s %q", b.ID, b.Tool, b.Arguments, results[0].Outcome, results[0].Output)
			results = results[1:]
		}
		if u := turn.Reply.Usage; !u.IsZero() {
			line("  usage in=%d out=%d read=%d write=%d", u.InputTokens, u.OutputTokens, u.CacheReadTokens, u.CacheWriteTokens)
		}
	}
	for _, text := range rec.Trailing {
		line("trailing %q", text)
	}
	for _, patch := range rec.Patches {
		line("patch %s", patch)
	}
	return out.String()
}

// failer is what *testing.T and *rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// mustParse parses data and checks the promises of [recording.Recording].
func mustParse(t failer, data []byte) *recording.Recording {
	t.Helper()
	rec, err := recording.Parse(data)
	if err != nil {
		t.Fatalf("Parse: %v", err)
	}
	checkPromises(t, rec)
	return rec
}

func checkPromises(t failer, rec *recording.Recording) {
	t.Helper()
	if rec.Format == "" || len(rec.Turns) == 0 || len(rec.Turns[0].Inputs) == 0 {
		t.Fatalf("no format, turn or prompt: %+v", rec)
	}
	defined := map[string]bool{}
	for _, tool := range rec.Tools {
		if defined[tool.Name] || tool.Name == "" || tool.Effect != events.EffectRead || !json.Valid([]byte(tool.Schema)) {
			t.Fatalf("tool is repeated or malformed: %+v", tool)
		}
		defined[tool.Name] = true
	}
	for i, turn := range rec.Turns {
		calls := turn.Reply.Blocks.Calls()
		if len(turn.Reply.Blocks) == 0 || turn.Reply.Stop != "" || len(calls) != len(turn.Results) {
			t.Fatalf("turn %d is malformed: %+v", i+1, turn)
		}
		for j, call := range calls {
			if !defined[call.Tool] || turn.Results[j].Outcome == "" {
				t.Fatalf("turn %d: call %+v has no tool or no outcome", i+1, call)
			}
		}
		if slices.ContainsFunc(turn.Inputs, func(text events.Text) bool { return strings.TrimSpace(string(text)) == "" }) {
			t.Fatalf("turn %d has a blank input", i+1)
		}
	}
	for _, patch := range rec.Patches {
		if !strings.HasSuffix(patch, ".") || strings.Contains(patch, "%") {
			t.Fatalf("patch %q is not a sentence", patch)
		}
	}
}

func TestFixtures(t *testing.T) {
	for _, f := range fixtures(t) {
		t.Run(f.name, func(t *testing.T) {
			if got := describe(mustParse(t, f.file)); got != f.want {
				t.Errorf("got:\n%s\nwant:\n%s", got, f.want)
			}
		})
	}
}

// In any order of messages, with ids that collide or are missing, each text
// comes out exactly once, and no call gets a result that names another call.
func TestNothingIsLost(t *testing.T) {
	ids := rapid.SampledFrom([]string{"", "a", "b", "c"})
	rapid.Check(t, func(t *rapid.T) {
		var file bytes.Buffer
		var marks []string
		mark := func() string {
			marks = append(marks, fmt.Sprintf("<%d>", len(marks)))
			return marks[len(marks)-1]
		}
		resultIDs := map[events.Text]string{}
		roles := rapid.SliceOf(rapid.SampledFrom([]string{"system", "user", "assistant", "tool", "tool"})).Draw(t, "roles")
		roles = slices.Insert(roles, rapid.IntRange(0, len(roles)).Draw(t, "reply"), "assistant")
		for _, role := range roles {
			text, id := mark(), ids.Draw(t, "id")
			resultIDs[events.Text(text)] = id
			var calls []string
			if role == "assistant" {
				for _, id := range rapid.SliceOfN(ids, 0, 3).Draw(t, "calls") {
					calls = append(calls, fmt.Sprintf(`{"id":%q,"name":"t","arguments":%q}`, id, mark()))
				}
			}
			fmt.Fprintf(&file, `{"role":%q,"content":%q,"tool_call_id":%q,"tool_calls":[%s]}`+"\n", role, text, id, strings.Join(calls, ","))
		}
		rec := mustParse(t, file.Bytes())
		shown := describe(rec)
		for _, m := range marks {
			if n := strings.Count(shown, m); n != 1 {
				t.Fatalf("%s occurs %d times in:\n%s", m, n, shown)
			}
		}
		for _, turn := range rec.Turns {
			for i, call := range turn.Reply.Blocks.Calls() {
				if id := resultIDs[turn.Results[i].Output]; id != "" && call.ID != "" && id != call.ID {
					t.Fatalf("call %q has the result of %q in:\n%s", call.ID, id, shown)
				}
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	var files [][]byte
	for _, fixture := range fixtures(f) {
		files = append(files, fixture.file)
	}
	for _, file := range mutate.Corpus(files, 500) {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		rec, err := recording.Parse(data)
		if err == nil {
			checkPromises(t, rec)
		} else if !errors.Is(err, events.ErrInvalid) || strings.ContainsAny(err.Error(), "\r\n") {
			t.Fatalf("not a one-line ErrInvalid: %q", err)
		}
	})
}
