package guard_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard"
)

const key = "sk-12345678"

var redactor = guard.NewRedactor(map[string]string{"KEY": key + "\n", "LONG": key + "90", "SHORT": "1234567"}).
	With(map[string]string{"ODD": `p/a"s s<w>rd`, "PIN": "87654321", "WORD": "REDACTED"})

func TestText(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		key + " " + key + "90" + key: "[REDACTED:KEY] [REDACTED:LONG][REDACTED:KEY]",
		"1234567 \xff":               "1234567 \xff",
		"REDACTED":                   "[REDACTED:WORD]",
		`p/a"s s<w>rd p/a\"s s<w>rd p/a\"s s\u003cw\u003erd p%2Fa%22s+s%3Cw%3Erd p%2Fa%22s%20s%3Cw%3Erd`: strings.TrimSpace(strings.Repeat("[REDACTED:ODD] ", 5)),
	} {
		if got := redactor.Text(text); got != want || redactor.Text(got) != got {
			t.Errorf("%q: got %q, then %q", text, got, redactor.Text(got))
		}
	}
	if got, _ := redactor.Placeholder("a [REDACTED:OTHER] [REDACTED:KEY]"); got != "[REDACTED:KEY]" {
		t.Errorf("got the placeholder %q", got)
	}
	var none *guard.Redactor
	if _, found := none.Placeholder("[REDACTED:KEY]"); found || none.Text(key) != key || none.Stream().Next(key) != key || none.Command(events.Command{Text: key}).Text != key {
		t.Error("a nil redactor redacts")
	}
}

func TestArgumentsStayValidJSON(t *testing.T) {
	t.Parallel()
	for arguments, want := range map[events.JSON]events.JSON{
		`{ "a" : "x\u0020` + key + `", "b":"\u0041" }`:     `{ "a" : "x [REDACTED:KEY]", "b":"\u0041" }`,
		`["\u0073k-12345678",{"` + key + `":187654321.0}]`: `["[REDACTED:KEY]",{"[REDACTED:KEY]":"1[REDACTED:PIN].0"}]`,
		`{"a":"{\"b\":\"p/a\\\"s s<w>rd\"}"}`:              `{"a":"{\"b\":\"[REDACTED:ODD]\"}"}`,
		`{"cut":"` + key:                                   `{"cut":"[REDACTED:KEY]`,
	} {
		if got := redactor.Payload(events.ApprovalRequested{Arguments: arguments}); !reflect.DeepEqual(got, events.ApprovalRequested{Arguments: want}) {
			t.Errorf("%s: got %v", arguments, got)
		}
	}
}

func TestSignedBlocks(t *testing.T) {
	t.Parallel()
	got := redactor.Payload(events.AssistantMessage{Blocks: events.Blocks{
		{Kind: events.BlockThinking, Text: key, Opaque: `"s"`},
		{Kind: events.BlockThinking, Opaque: `"` + key + `"`},
		{Kind: events.BlockThinking, Text: "clean", Opaque: `"s"`},
		{Kind: events.BlockText, Text: key},
		{Kind: events.BlockCall, ID: "1", Arguments: `"` + key + `"`, Opaque: `"s"`},
	}})
	if want := (events.AssistantMessage{Blocks: events.Blocks{
		{Kind: events.BlockThinking, Text: "clean", Opaque: `"s"`},
		{Kind: events.BlockText, Text: "[REDACTED:KEY]"},
		{Kind: events.BlockCall, ID: "1", Arguments: `"[REDACTED:KEY]"`},
	}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

type foreign struct{ events.UserMessage }

func TestPayload(t *testing.T) {
	t.Parallel()
	// Each pair of payloads differs just in the texts that are to be redacted.
	payloads := func(text events.Text) []events.Payload {
		change := events.Change{Path: key, After: events.FileState{Target: key}}
		return []events.Payload{
			events.SessionStarted{Workspace: key, Roots: []events.Text{key}, Settings: events.Settings{System: text, WorkingMemory: key}, Import: &events.Import{Patches: []events.Text{text}}},
			events.UserMessage{Text: text},
			events.PromptBuilt{System: text, Dynamic: text, Tools: []events.ToolSpec{{}, {Description: text, Schema: events.JSON(`"` + text + `"`)}}},
			events.ToolFinished{Output: text, Diff: &events.Diff{Files: []events.FileDiff{{Path: key, Patch: text}}}},
			events.RunFinished{Error: &events.Failure{Message: text}},
			events.HookFinished{Runs: []events.HookResult{{Output: text}}},
			events.ApprovalIgnored{Reason: text},
			events.CompactionCompleted{Summary: text, Shortened: []events.Shortened{{Content: text}}},
			events.WorkspaceBound{Repository: key, Prefix: key, Changes: []events.Change{change}},
			events.CheckpointFailed{Error: events.Failure{Message: text}, Left: []events.Path{key}},
			events.RewindApplied{Note: text, Skipped: []events.Path{key}},
			foreign{events.UserMessage{Text: key}},
			nil,
		}
	}
	given, want := payloads(key), payloads("[REDACTED:KEY]")
	for i, p := range given {
		if got := redactor.Payload(p); !reflect.DeepEqual(got, want[i]) || !reflect.DeepEqual(redactor.Payload(got), got) {
			t.Errorf("%T: got %+v", p, got)
		}
	}
	if !reflect.DeepEqual(given, payloads(key)) {
		t.Error("a payload was modified")
	}
	command, _ := json.Marshal(redactor.Command(events.Command{Text: key, Workspace: key, Answer: &events.ApprovalDecided{Reason: key}}))
	if strings.Count(string(command), key) != 1 || !strings.Contains(string(command), `"workspace":"`+key) {
		t.Errorf("got %s", command)
	}
}

func TestAStreamGivesTheTextHoweverItIsCut(t *testing.T) {
	t.Parallel()
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		letters := func(n int) string {
			text := make([]byte, n)
			for i := range text {
				text[i] = "aab"[random.IntN(3)]
			}
			return string(text)
		}
		// With so few letters, the secrets overlap each other and themselves.
		a := letters(8)
		secrets := map[string]string{"A": a, "B": a + letters(3), "C": a[4:] + letters(5)}
		parts := []string{a, secrets["B"], secrets["C"], letters(3), letters(9), "[REDACTED:A]", "[RED", "é"}
		var text string
		for range 12 {
			text += parts[random.IntN(len(parts))]
		}
		r := guard.NewRedactor(secrets)
		want, got, stream := r.Text(text), "", r.Stream()
		for rest := text; rest != ""; {
			n := 1 + random.IntN(min(len(rest), 14))
			got, rest = got+stream.Next(rest[:n]), rest[n:]
			if !strings.HasPrefix(want, got) {
				t.Fatalf("seed %d: %q does not start %q", seed, got, want)
			}
		}
		got, want = got+stream.Next("."), want+"."
		if got != want || r.Text(got) != got || strings.Contains(got, a) || strings.Contains(got, secrets["C"]) {
			t.Fatalf("seed %d: got %q, want %q", seed, got, want)
		}
	}
}

func TestSecrets(t *testing.T) {
	t.Parallel()
	env := map[string]string{
		"OPENAI_API_KEY": "k", "MINE": "m", "BRAVE": "b", "OTHER": "o", "OPENAI_BASE_URL": "http://host/a@b",
		"ANTHROPIC_BASE_URL": "https://u:p%40ss@host/", "NATS_URL": "nats://token@a:4222, u:50%@b, nats://c",
	}
	got := guard.Secrets(func(name string) string { return env[name] }, events.Settings{Secrets: []string{"MINE", "UNSET"}, Web: events.Web{Search: events.Search{KeyEnv: "BRAVE"}}})
	if want := (map[string]string{
		"OPENAI_API_KEY": "k", "MINE": "m", "BRAVE": "b", "ANTHROPIC_BASE_URL_PASSWORD": "p@ss", "ANTHROPIC_BASE_URL_PASSWORD_2": "p%40ss",
		"NATS_URL_PASSWORD": "token", "NATS_URL_PASSWORD_2": "50%",
	}); !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func BenchmarkPayloadWithoutSecrets(b *testing.B) {
	r := guard.NewRedactor(map[string]string{"A": key, "B": "another-secret"})
	for _, size := range []int{100, 32 << 10} {
		var p events.Payload = events.ToolFinished{Output: events.Text(strings.Repeat("some plain text ", size/16))}
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				r.Payload(p)
			}
		})
	}
}
