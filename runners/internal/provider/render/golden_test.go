package render

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/projections"
	"github.com/spool-runtime/spool/runners/model"
)

// There is no flag to overwrite a file: a difference means that old sessions no longer replay.
var add = flag.Bool("add", false, "write the golden files that do not exist yet")

var (
	wireVersions = []events.Renderer{
		AnthropicV1, ChatV1, CompatibleV1, ResponsesV1, ResponsesV2,
		AnthropicV2, ResponsesV3, ChatV2, CompatibleV2, DeepSeekV1, OpenRouterV1,
	}
	versions = append([]events.Renderer{PlainV1}, wireVersions...)
)

func TestMain(m *testing.M) {
	// Runs repeat unless the command line gives another seed.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

const self events.ModelRef = "p/m"

func user(s events.Text) projections.Message {
	return projections.Message{Role: projections.RoleUser, Content: s}
}

func reply(from events.ModelRef, blocks ...events.Block) projections.Message {
	return projections.Message{Role: projections.RoleAssistant, Model: from, Blocks: blocks}
}

func output(id string, outcome events.Outcome, s events.Text) projections.Message {
	return projections.Message{Role: projections.RoleTool, CallID: id, Outcome: outcome, Content: s}
}

func withParts(m projections.Message, parts ...events.Part) projections.Message {
	m.Parts = parts
	return m
}

func say(s events.Text) events.Block { return events.Block{Kind: events.BlockText, Text: s} }

func think(s events.Text, opaque events.JSON) events.Block {
	return events.Block{Kind: events.BlockThinking, Text: s, Opaque: opaque}
}

func call(id, tool string, arguments events.JSON) events.Block {
	return events.Block{Kind: events.BlockCall, ID: id, Tool: tool, Arguments: arguments}
}

func with(b events.Block, opaque events.JSON) events.Block {
	b.Opaque = opaque
	return b
}

// sealed is thinking that every version can send back.
const sealed = `{"signature":"SIG","field":"reasoning_content","id":"rs_1","encrypted_content":"ENC"}`

func goldenRequests() map[string]model.Request {
	steered := []projections.Message{
		user("one"), user("two"),
		reply("other/m", call("toolu_1", "x", "{}"), call("Abc123xyz", "x", "{}")),
		output("toolu_1", events.OutcomeOK, "1"), output("Abc123xyz", events.OutcomeOK, "2"), user("three"),
	}
	added := call("b", "added", `{"n":1}`)
	added.Relayed = `{"name":"added","arguments":"{\"n\":1}"}`
	restarted := []projections.Message{
		user("one"), reply(self, think("older", sealed), with(say("hi"), `{"id":"msg_1","phase":"commentary"}`), added), output("b", events.OutcomeOK, "1"),
		reply(self, think("newer", sealed), with(added, `{"id":"fc_1"}`)), output("b", events.OutcomeOK, "2"),
	}
	for i := range restarted {
		restarted[i].Seq = uint64(i + 1)
	}
	picture := events.Part{MediaType: events.MediaPNG, Name: "a.png", Blob: events.Hash{1}}
	paper := events.Part{MediaType: events.MediaPDF, Name: "docs/b.pdf", Blob: events.Hash{2}}
	unnamed := events.Part{MediaType: events.MediaPDF, Blob: events.Hash{2}}
	content := model.Content{picture.Blob: []byte("picture"), paper.Blob: []byte("paper")}
	attached := []projections.Message{
		withParts(user("Compare."), picture, paper), reply(self, call("a", "x", "{}"), call("b", "x", "{}"), call("c", "x", "{}")),
		withParts(output("a", events.OutcomeOK, "both"), picture, unnamed), withParts(output("b", events.OutcomeError, "failed"), picture),
		output("c", events.OutcomeOK, "text"), withParts(user(""), picture),
	}
	return map[string]model.Request{
		"parts":       {Model: self, Messages: attached, Content: content},
		"gemma-parts": {Model: "p/gemma3:4b", Messages: attached, Content: content},
		"plain": {
			Model: self, System: "Rules.", Dynamic: "Directory: /w", Memory: "[WORKING MEMORY]\nnote", MaxTokens: 1000,
			Tools: []events.ToolSpec{{Name: "read_file", Description: "Reads.", Schema: `{"type":"object","properties":{"path":{"type":"string"}}}`}},
			Messages: []projections.Message{
				user("Read a and b."),
				reply(self, say("Reading."), call("c1", "read_file", `{"path": "a"}`), call("c2", "read_file", `{"path":"b"}`)),
				output("c2", events.OutcomeUnknown, "outcome unknown"), output("c1", events.OutcomeOK, "A"),
				reply(self, say("Done.")), user("Thanks."),
			},
		},
		"thinking": {Model: self, Messages: []projections.Message{
			user("whole"),
			reply(self, think(" a<b \n", sealed), with(say("hi"), `{"id":"msg_1","phase":"commentary"}`),
				with(call("a", "x", "{}"), `{"id":"fc_1","extra_content":{"google":{"thought_signature":"G"}}}`)),
			output("a", events.OutcomeOK, "each provider's own kind"),
			reply(self, think("", `{"redacted":"RED","reasoning_details":[{"data":"D"}],"extra_content":{"k":1}}`), with(say("hi"), `{"id":"msg_2","phase":"final_answer"}`)),
			user("only thinking"), reply(self, think("hm", `{"signature":"SIG","field":"reasoning","id":"rs_2","summary":[{"type":"summary_text","text":"hm"}],"encrypted_content":"ENC"}`)),
			user("ends in thinking"), reply(self, think("first", sealed), say("hi"), think("last", sealed)),
			user("unsigned"), reply(self, think("hm", `{"signature":`), say("hi")),
			user("another's"), reply("other/m", think("hm", sealed), with(say("hi"), `{"phase":"commentary"}`)),
		}},
		"awkward": {
			Model: self, Memory: "[WORKING MEMORY]", MaxTokens: 1,
			Tools: []events.ToolSpec{{Name: "a.b"}, {Name: strings.Repeat("n", 65), Schema: ` {"required":[]}`}, {Name: "c", Schema: `{"type":"object"}`}},
			Messages: []projections.Message{
				reply(self), user(" \n\u00a0"), user("bad \xff\xc3 \x00\x1b\x7f\t\r <&> \u2028 \"\\ é🧵"),
				reply(self, say(" "), call("functions.x:0", "a.b", `{"cut":"of`), call("call00002", "", `[1]`), call("", "c", "")),
				output("functions.x:0", events.OutcomeError, ""), output("call00002", events.OutcomeOK, "\n"), output("stray", events.OutcomeOK, "no call"),
				reply(self, call("functions.x:0", "c", "{\"s\":\"\xff \\ud83e \\ud83e\\uddf5 \\\\ud83e\"}"), call(strings.Repeat("i", 41), "c", "{}")),
				output("functions.x:0", events.OutcomeRefused, "no"), output(strings.Repeat("i", 41), events.OutcomeOK, "yes"), user("steer"),
				reply(self, say("a"), say("b")), reply(self, say("c")),
			},
		},
		"prefix":     {Model: self, PrefixAt: 3, CacheKey: "key", Reasoning: events.Reasoning{Effort: events.EffortHigh, Visible: true}, Messages: restarted},
		"budget":     {Model: self, MaxTokens: 9000, Reasoning: events.Reasoning{Budget: 2048}},
		"gemini":     {Model: "p/gemini-3", Messages: steered},
		"claude":     {Model: "p/anthropic/claude-sonnet-5.6"},
		"mistral":    {Model: "p/Devstral-Small", Messages: steered},
		"gemma":      {Model: "p/gemma3:4b", Messages: steered},
		"qwen":       {Model: "p/Qwen3:8b", System: "Rules.", Dynamic: "Directory: /w", Memory: "[WORKING MEMORY]\nnote"},
		"gpt-4":      {Model: "p/gpt-4o"},
		"claude-3":   {Model: "p/claude-3-haiku-20240307"},
		"claude-3-5": {Model: "p/claude-3-5-haiku-latest"},
	}
}

func TestGolden(t *testing.T) {
	only := map[string]events.Renderer{
		"mistral": CompatibleV1, "gemma": CompatibleV1, "qwen": CompatibleV1, "gpt-4": ResponsesV1, "claude-3": AnthropicV1, "claude-3-5": AnthropicV1,
		"budget": AnthropicV2, "gemini": CompatibleV2, "gemma-parts": CompatibleV2, "claude": OpenRouterV1,
	}
	for _, version := range versions {
		for name, req := range goldenRequests() {
			isRecent := req.PrefixAt != 0 || req.Content != nil && version != PlainV1
			if v, ok := only[name]; ok && v != version || isRecent && slices.Index(versions, version) < slices.Index(versions, AnthropicV2) {
				continue
			}
			path := filepath.Join("testdata", string(version), name+".json")
			if version == PlainV1 {
				path += "l"
			}
			got := mustRender(t, version, req)
			want, err := os.ReadFile(path)
			if *add && errors.Is(err, fs.ErrNotExist) {
				want, err = got, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, got, 0o644))
			}
			if err != nil || string(got) != string(want) {
				t.Errorf("%s: error %v\ngot  %s\nwant %s", path, err, got, want)
			}
		}
	}
}

func TestUnknownVersion(t *testing.T) {
	if _, err := Body("anthropic/0", model.Request{}); !errors.Is(err, events.ErrNewerFormat) {
		t.Errorf("got %v", err)
	}
}

func mustRender(t interface{ Fatal(...any) }, version events.Renderer, req model.Request) []byte {
	body, err := Body(version, req)
	if err != nil {
		t.Fatal(err)
	}
	return body
}

func BenchmarkBody(b *testing.B) {
	req := model.Request{Model: self, Messages: []projections.Message{user("Go.")}}
	signature := events.JSON(`{"signature":"` + strings.Repeat("s", 500) + `"}`)
	for range 500 {
		req.Messages = append(req.Messages,
			reply(self, think("", signature), say("Next."), call("a", "read_file", `{"path":"main.go"}`)),
			output("a", events.OutcomeOK, events.Text(strings.Repeat("\tfmt.Println(\"a line of a source file\")\n", 40))))
	}
	for _, version := range versions {
		b.Run(string(version), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				b.SetBytes(int64(len(mustRender(b, version, req))))
			}
		})
	}
}
